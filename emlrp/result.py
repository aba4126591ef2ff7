"""What a solve returns."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from emlrp.checker import BaseVerdict, ScenarioVerdict, Verdict
from emlrp.checker.shortage import Advice
from emlrp.errors import InputError
from emlrp.instance import Instance
from emlrp.instance.parts import Floats
from emlrp.instance.rows import unknown
from emlrp.plan import Route, Unmet
from emlrp.wording import number, plain

if TYPE_CHECKING:
    import typing_extensions
    from deap.tools import Logbook
    from matplotlib.axes import Axes
    from pandas import DataFrame

    from emlrp.program import Program
    from emlrp.replanning.changes import Change

    V = typing_extensions.TypeVar("V", bound=BaseVerdict, default=Verdict, covariant=True)
else:
    V = TypeVar("V")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result(Generic[V]):
    """A checked plan, or a program's checked values, with what is proved about it.

    Every model gives this class. A total that a model lacks, or that needs a plan when there is
    none, is None. The totals that are particular to a model are in `verdict`.
    """

    solver: str
    status: str  # optimal, feasible, infeasible or unknown
    stopped_by: str
    seconds: float
    objective: float | None = None
    bound: float | None = None
    deprivation_bound: float | None = None  # no plan has less deprivation; set if need goes unmet
    instance: Instance | None = None
    family: str = "routing"  # the name of the model
    verdict: V | None = None
    program: "Program | None" = None
    values: Floats | None = None
    options: dict[str, Any] = field(default_factory=dict)
    stats: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    trace: tuple[tuple[float, float | None, float | None], ...] = ()  # seconds, objective, bound
    advice: tuple[Advice, ...] | None = None  # if remedies were tried; see `would_help`

    @staticmethod
    def of(verdict: BaseVerdict) -> "Result[Any]":
        """Return the result for any checked plan, so that it can be saved or drawn.

        Raises:
            InputError: The plan breaks a rule. It lists each violation.
        """
        if not verdict.ok:
            raise InputError(*map(str, verdict.violations))
        return Result(
            solver="given",
            status="feasible",
            stopped_by="checked",
            seconds=0.0,
            objective=verdict.objective,
            instance=verdict.instance,
            family=verdict.family,
            verdict=verdict,
            options=dict(verdict.options),
            notes=verdict.notes,
        )

    @property
    def name(self) -> str:
        problem = self.instance or self.program
        return problem.name if problem else ""

    @property
    def logbook(self) -> "Logbook | None":
        """DEAP's logbook, with a record for each generation, if `ga` ran. It is not saved."""
        return self.stats.get("logbook")

    @property
    def checked(self) -> V:
        """The verdict. Raises `InputError` if there is no plan."""
        if self.verdict is None:
            raise InputError(f"this result holds no plan: its status is {self.status}")
        return self.verdict

    @property
    def plan(self) -> Any:
        return self.verdict.plan if self.verdict is not None else None

    @property
    def cost(self) -> float | None:
        return self.verdict.cost if self.verdict is not None else None

    @property
    def total_arrival(self) -> float | None:
        return getattr(self.verdict, "total_arrival", None)

    @property
    def latest(self) -> float | None:
        return getattr(self.verdict, "latest", None)

    @property
    def deprivation(self) -> float | None:
        """The weighted mean loss over all needs: 0 if all are met, and 1 if none is."""
        return getattr(self.verdict, "deprivation", None)

    @property
    def sites_with_nothing(self) -> float | None:
        """The number of sites that need something and get nothing."""
        return getattr(self.verdict, "sites_with_nothing", None)

    @property
    def people_with_nothing(self) -> float | None:
        """The people at sites that get nothing, or None if the sites have no `people`."""
        return getattr(self.verdict, "people_with_nothing", None)

    @property
    def open(self) -> tuple[str, ...]:
        return self.plan.open if self.plan else ()

    @property
    def routes(self) -> tuple[Route, ...]:
        return getattr(self.plan, "routes", ())

    @property
    def unmet(self) -> tuple[Unmet, ...]:
        return getattr(self.verdict, "unmet", ())

    @property
    def would_help(self) -> tuple[Advice, ...]:
        """Remedies for the shortage, best first. Only those that were tried have a `share`."""
        if not isinstance(self.verdict, Verdict) or isinstance(self.verdict, ScenarioVerdict):
            return ()
        return self.verdict.shortage.remedies() if self.advice is None else self.advice

    @property
    def changes(self) -> tuple["Change", ...]:
        """What the plan's last replan changed."""
        from emlrp.report.replanned import changes_of

        return changes_of(self.verdict.ledger) if isinstance(self.verdict, Verdict) else ()

    @property
    def scenarios(self) -> dict[str, "Result"]:
        """A result for each scenario of a routing plan, by id."""
        ids = self.verdict.scenarios if isinstance(self.verdict, ScenarioVerdict) else ()
        return {name: self.in_scenario(name) for name in ids}

    def in_scenario(self, scenario: str | None = None) -> "Result":
        """Return one scenario's routes and totals, by default the likeliest's, as a result.

        Raises:
            InputError: The result is not of a routing case with that scenario.
        """
        verdict = self.checked
        if not isinstance(verdict, ScenarioVerdict):
            raise InputError(f"the plan for {self.name} has no scenarios")
        name = verdict.likeliest if scenario is None else str(scenario)
        if name not in verdict.scenarios:
            raise InputError(unknown(name, "scenarios", verdict.case.scenarios.index))
        own = Result.of(verdict.scenarios[name])
        titled = replace(verdict.scenarios[name].instance, name=f"{self.name}, {name}")
        return replace(own, instance=titled, options=own.options | {"scenario": name})

    def value(self, expression: Any) -> float:
        """Return the value in this plan of an expression, such as `model.distance["van"]`.

        Raises:
            InputError: The result holds no plan of location-routing.
        """
        if not isinstance(verdict := self.checked, Verdict):
            raise InputError(f"expressions are for location-routing, not for {self.family}")
        return verdict.value(expression)

    @property
    def gap(self) -> float | None:
        """The objective's distance from the bound, as a share of the bound."""
        if self.objective is None or self.bound is None:
            return None
        if self.objective == self.bound:
            return 0.0
        alike = self.objective * self.bound > 0
        return abs(self.objective - self.bound) / abs(self.bound) if alike else None

    @property
    def named_values(self) -> dict[str, float] | None:
        """A bare program's variables that are not zero."""
        if self.program is None or self.values is None:
            return None
        pairs = zip(self.program.variable_names(), self.values)
        return {name: plain(value) for name, value in pairs if value}

    def save(self: "Result[Any]", path: str | Path, **options: Any) -> None:
        """Write the file whole, or not at all.

        Args:
            path: Ends in .json, .html, .xlsx, .csv, .geojson, .png, .svg or .pdf, or for a routing
                plan also in .gpx, .kml or .txt.
            options: The format's own, such as `table` for .csv, or `scenario`.

        Raises:
            InputError: The ending is unknown, the format needs a plan or coordinates that are
                missing, or the file is an input or cannot be written.
        """
        from emlrp.report.formats import save

        save(self, path, **options)

    def to_dict(self: "Result[Any]") -> dict[str, Any]:
        """Return the record that a .json file holds."""
        from emlrp.report.outputs import result_record

        return result_record(self)

    def to_json(self) -> str:
        """Return the text of a .json file."""
        from emlrp.report.record import dumps

        return dumps(self.to_dict())

    def frames(self) -> dict[str, "DataFrame"]:
        """Return the plan's tables by name. Raises `InputError` if there is no plan."""
        from emlrp.report.outputs import frames

        return frames(self.checked)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the plan's map on `ax` or a new figure. Raises `InputError` without coordinates."""
        from emlrp.report.outputs import plot

        shown = self.in_scenario() if isinstance(self.verdict, ScenarioVerdict) else self
        return plot(shown.checked, ax)

    def _repr_html_(self: "Result[Any]") -> str:
        from emlrp.report.brief import notebook_view

        return str(notebook_view(self))

    def __str__(self: "Result[Any]") -> str:
        from emlrp.report.outputs import result_summary

        return result_summary(self)

    def __repr__(self) -> str:
        figure = "" if self.objective is None else f", objective {number(self.objective)}"
        return f"<Result of {self.solver} on {self.name}: {self.status}{figure}>"
