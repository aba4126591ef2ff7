"""What every kind of learning returns: the present rows with new columns, and the evidence."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from emlrp.instance.parts import Floats
from emlrp.learn.dataset import Dataset
from emlrp.learn.method import Trial, Validation
from emlrp.learn.tables import Columns, as_records, row_ids, with_columns

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True, eq=False, repr=False)
class Prediction:
    dataset: Dataset
    validation: Validation

    @property
    def added(self) -> Columns:
        """The columns that were learned."""
        raise NotImplementedError

    @property
    def ids(self) -> list[str]:
        return row_ids(self.dataset.now)

    @property
    def learner(self) -> str:
        return self.validation.chosen.learner

    @property
    def trials(self) -> list[Trial]:
        return self.validation.trials

    @property
    def beats_mean(self) -> bool:
        return self.validation.beats_mean

    @property
    def notes(self) -> tuple[str, ...]:
        return self.dataset.notes

    def records(self) -> list[dict[str, Any]]:
        """Return the present rows with the learned columns, for `instance.with_tables`."""
        return as_records(with_columns(self.dataset.rows, self.added))

    def frame(self) -> "DataFrame":
        from pandas import DataFrame

        return DataFrame(self.records())

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": 1,
            "target": self.dataset.target,
            "features": [feature.name for feature in self.dataset.features],
            "learner": self.learner,
            "parameters": dict(self.validation.parameters),
            "beats_mean": self.beats_mean,
            "trials": [trial.to_dict() for trial in self.trials],
            "notes": list(self.notes),
            "rows": self.records(),
        }

    def save(self, path: str | Path) -> None:
        """Write the rows as .csv, the report as .html, or both as .json."""
        from emlrp.learn.report import save

        save(self, Path(path))

    def __repr__(self) -> str:
        from emlrp.learn.report import text

        return text(self)


@dataclass(frozen=True, eq=False, repr=False)
class Levels(Prediction):
    support: Floats  # row x class; the class with the largest value is predicted

    @property
    def level(self) -> list[str]:
        return [self.dataset.examples.classes[k] for k in self.support.argmax(axis=1)]

    @property
    def added(self) -> Columns:
        return {"level": self.level}
