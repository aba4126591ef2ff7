"""What solving a family's model returns."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from emlrp.errors import InputError
from emlrp.families.base.review import Review
from emlrp.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Answer(Result):
    """A result whose plan is a family's own. `review` has its totals and tables."""

    family: str
    review: Review | None = None

    @property
    def reviewed(self) -> Review:
        if self.review is None:
            raise InputError(f"this result holds no plan: its status is {self.status}")
        return self.review

    @property
    def plan(self) -> Any:
        return None if self.review is None else self.review.plan

    @property
    def open(self) -> tuple[str, ...]:
        return () if self.review is None else self.review.open

    @property
    def cost(self) -> float | None:
        return None if self.review is None else self.review.cost

    @property
    def total_arrival(self) -> float | None:
        return getattr(self.review, "total_arrival", None)

    @property
    def latest(self) -> float | None:
        return getattr(self.review, "latest", None)

    @property
    def routes(self) -> Any:
        return getattr(self.plan, "routes", ())

    @property
    def unmet(self) -> Any:
        return getattr(self.review, "unmet", ())

    def save(self, path: str | Path, **options: Any) -> None:
        from emlrp.families.base.outputs import save

        save(self, Path(path), **options)

    def to_dict(self) -> dict[str, Any]:
        from emlrp.families.base.outputs import answer_record

        return answer_record(self)

    def frames(self) -> dict[str, "DataFrame"]:
        from pandas import DataFrame

        tables = self.reviewed.tables().items()
        return {name: DataFrame(table.rows, columns=table.header) for name, table in tables}

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        from emlrp.report.maps.figure import draw

        review = self.reviewed
        label, value, _ = review.facts()[0]
        return draw(review.picture().scene(), self.name, f"{label.lower()} {value}", ax)

    def _repr_html_(self) -> str:
        from emlrp.families.base.outputs import notebook_view

        return notebook_view(self)

    def __str__(self) -> str:
        from emlrp.families.base.outputs import answer_summary

        return answer_summary(self)
