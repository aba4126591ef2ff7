"""What a solve returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from emlrp.checker import ScenarioVerdict, Verdict
from emlrp.checker.shortage import Advice
from emlrp.constraint import Constraint
from emlrp.errors import InputError
from emlrp.instance import Instance
from emlrp.instance.parts import Floats
from emlrp.instance.rows import unknown
from emlrp.objective import Objective
from emlrp.plan import Plan, Route, Unmet
from emlrp.uncertainty import Uncertainty
from emlrp.wording import number, plain

if TYPE_CHECKING:
    from deap.tools import Logbook
    from matplotlib.axes import Axes
    from pandas import DataFrame

    from emlrp.program import Program
    from emlrp.replanning.changes import Change


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result:
    """A checked plan, or a program's checked values, with what is proved about it."""

    solver: str
    status: str  # optimal, feasible, infeasible or unknown
    stopped_by: str
    seconds: float
    objective: float | None = None
    bound: float | None = None
    instance: Instance | None = None
    verdict: Verdict | None = None
    program: "Program | None" = None
    values: Floats | None = None
    options: dict[str, Any] = field(default_factory=dict)
    stats: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    trace: tuple[tuple[float, float | None, float | None], ...] = ()  # seconds, objective, bound
    advice: tuple[Advice, ...] | None = None  # if remedies were tried; see `would_help`

    @staticmethod
    def of(verdict: Verdict) -> "Result":
        """A plan that passes the check, whoever made it, ready to be saved or drawn."""
        if not verdict.ok:
            raise InputError(*map(str, verdict.violations))
        return Result(
            solver="given",
            status="feasible",
            stopped_by="checked",
            seconds=0.0,
            objective=verdict.objective,
            instance=verdict.instance,
            verdict=verdict,
            options=case_options(
                verdict.instance, verdict.goal, verdict.constraints.all, verdict.uncertainty
            ),
            notes=verdict.instance.notes,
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
    def checked(self) -> Verdict:
        """The verdict, for what cannot be done without a plan."""
        if self.verdict is None:
            raise InputError(f"this result holds no plan: its status is {self.status}")
        return self.verdict

    @property
    def plan(self) -> Plan | None:
        return self.verdict.plan if self.verdict is not None else None

    @property
    def cost(self) -> float | None:
        return self.verdict.cost if self.verdict is not None else None

    @property
    def total_arrival(self) -> float | None:
        return self.verdict.total_arrival if self.verdict is not None else None

    @property
    def latest(self) -> float | None:
        return self.verdict.latest if self.verdict is not None else None

    @property
    def deprivation(self) -> float | None:
        """The weighted mean loss over all needs: 0 if all are met, and 1 if none is."""
        return self.verdict.deprivation if self.verdict is not None else None

    @property
    def sites_with_nothing(self) -> float | None:
        """The number of sites that need something and get nothing."""
        return self.verdict.sites_with_nothing if self.verdict is not None else None

    @property
    def people_with_nothing(self) -> float | None:
        """The people at sites that get nothing, or None if the sites have no `people`."""
        return self.verdict.people_with_nothing if self.verdict is not None else None

    @property
    def open(self) -> tuple[str, ...]:
        return self.plan.open if self.plan else ()

    @property
    def routes(self) -> tuple[Route, ...]:
        return self.plan.routes if self.plan else ()

    @property
    def unmet(self) -> tuple[Unmet, ...]:
        return self.plan.unmet if self.plan else ()

    @property
    def would_help(self) -> tuple[Advice, ...]:
        """Remedies for the shortage, best first. Only those that were tried have a `share`."""
        if self.verdict is None or isinstance(self.verdict, ScenarioVerdict):
            return ()
        return self.verdict.shortage.remedies() if self.advice is None else self.advice

    @property
    def changes(self) -> tuple["Change", ...]:
        """What the plan's last replan changed."""
        from emlrp.report.replanned import changes_of

        return changes_of(self.verdict.ledger) if self.verdict is not None else ()

    @property
    def scenarios(self) -> dict[str, "Result"]:
        """What is done in each scenario, by id."""
        ids = self.verdict.scenarios if isinstance(self.verdict, ScenarioVerdict) else ()
        return {name: self.in_scenario(name) for name in ids}

    def in_scenario(self, scenario: str | None = None) -> "Result":
        """One scenario's routes and totals, by default the likeliest's, as a plan of its own."""
        verdict = self.checked
        if not isinstance(verdict, ScenarioVerdict):
            raise InputError(f"the plan for {self.name} has no scenarios")
        name = verdict.likeliest if scenario is None else str(scenario)
        if name not in verdict.scenarios:
            raise InputError(unknown(name, "scenarios", verdict.case.scenarios.index))
        own = Result.of(verdict.scenarios[name])
        titled = replace(verdict.scenarios[name].instance, name=f"{self.name}, {name}")
        return replace(own, instance=titled, options=own.options | {"scenario": name})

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

    def save(self, path: str | Path, **options: Any) -> None:
        """Write the format that the name asks for: whole, or not at all.

        It ends in .json, .html, .xlsx, .csv, .geojson, .gpx, .kml, .txt, .png, .svg or .pdf.
        """
        from emlrp.report.formats import save

        save(self, path, **options)

    def to_dict(self) -> dict[str, Any]:
        from emlrp.report.record import result_record

        return result_record(self)

    def to_json(self) -> str:
        from emlrp.report.record import dumps

        return dumps(self.to_dict())

    def frames(self) -> dict[str, "DataFrame"]:
        """`stops`, `trips`, `depots` and `shortages`."""
        from emlrp.report.tables import frames

        return frames(self.checked)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the plan's map with Matplotlib."""
        from emlrp.report.maps.figure import plot

        shown = self.in_scenario() if isinstance(self.verdict, ScenarioVerdict) else self
        return plot(shown.checked, ax)

    def _repr_html_(self) -> str:
        from emlrp.report.brief import notebook_view

        return str(notebook_view(self))

    def __str__(self) -> str:
        from emlrp.report.summary import result_summary

        return result_summary(self)

    def __repr__(self) -> str:
        figure = "" if self.objective is None else f", objective {number(self.objective)}"
        return f"<Result of {self.solver} on {self.name}: {self.status}{figure}>"


def case_options(
    instance: Instance,
    objective: Objective,
    constraints: Sequence[Constraint],
    attitude: Uncertainty,
) -> dict[str, Any]:
    """What a saved plan needs beside its case to be priced in the same way again."""
    names = {"constraints": [constraint.name for constraint in constraints]} if constraints else {}
    uncertainty = {"uncertainty": str(attitude)} if attitude else {}
    return {"objective": str(objective), **uncertainty, **instance.limits, **names}
