"""The stock layout model."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np

from emlrp.errors import InputError, Refused
from emlrp.families.layout.data import TOTALS, LayoutData, LayoutPlan, plan_in, sizes_of, states_of
from emlrp.families.layout.formulation import LayoutFormulation
from emlrp.families.layout.solving import ScenarioOptima, by_program, by_search, is_large, quiet
from emlrp.families.layout.verdict import LayoutVerdict
from emlrp.families.model import FamilyModel, require_number
from emlrp.families.programs import minimise
from emlrp.families.rules import refuse_rules
from emlrp.instance import Instance
from emlrp.instance.features import Feature
from emlrp.instance.parts import Floats
from emlrp.instance.planning import planning
from emlrp.instance.problems import Problems
from emlrp.objective import spelt, weights_in
from emlrp.program import Program
from emlrp.report.reading.from_json import RecordReader
from emlrp.solvers.auto import Auto
from emlrp.solvers.exact import Exact
from emlrp.solvers.ga import Genetic
from emlrp.solvers.heuristics import BinaryGenetic
from emlrp.solvers.mip_driver.stages import held
from emlrp.solvers.protocol import ModelOutcome, Solver
from emlrp.solvers.run import Run, share_of
from emlrp.uncertainty import Budget, Expected, Spec

if TYPE_CHECKING:
    from emlrp.families.layout.front import LayoutFront

_GA_DEFAULTS = {"population": 40, "crossover": 0.6, "mutation": 0.8}
_ASSUMED = (
    "Shipments are direct, may be fractions, and pay for their share of a full load one way. "
    "Fleet size, fixed vehicle costs and shifts play no part."
)
_UNPROVED_OPTIMA = (
    "Regret is measured against the best layout found for each scenario alone. There was no time "
    "to prove those optimal, so the true regret may be higher."
)


class Layout(FamilyModel):
    """Choose depots, their sizes and their stock now, and ship directly once a scenario is known.

    Args:
        instance: The case.
        objective: `cost`, `time`, `unmet` or a weighted sum of them.
        uncertainty: Any attitude but `budget:G`.
        formulation: Unused. It lets `Model` make this class, and is refused if set.
        stock: `best` for any amounts within each item's `supply`, `today` for the stock table as
            it stands, or `moved` for today's totals in the best places, compared with today's.
        response_time: Minutes, for the sites that have no `latest`.
        at_most: Limits on `cost`, `time` and `unmet`.

    Raises:
        InputError: An argument or one of the layout's tables is invalid.
        Refused: The case or the attitude has a rule that the model lacks.
    """

    family = "layout"
    features_taken = FamilyModel.features_taken - {Feature.EARLIEST}
    plan_type = LayoutPlan
    parameter_defaults: ClassVar = {Genetic: _GA_DEFAULTS}

    def __init__(
        self,
        instance: Instance,
        objective: str | Mapping[str, float] = "cost",
        uncertainty: Spec = None,
        formulation: None = None,
        *,
        stock: Literal["best", "today", "moved"] = "best",
        response_time: float | None = None,
        at_most: Mapping[str, float | None] | None = None,
    ) -> None:
        weights = weights_in(objective, TOTALS)
        super().__init__(
            instance,
            formulation,
            objective=spelt(weights),
            uncertainty=uncertainty,
            stock=stock,
            response_time=response_time,
            at_most=at_most,
        )
        self.objective = self.choices["objective"]
        _validate(instance, stock, response_time, at_most or {})
        planned, attitude, _ = planning(instance, uncertainty)
        if isinstance(attitude.demand, Budget):
            raise Refused(
                f"the layout model cannot take {attitude.demand}. Use box, fuzzy or grey."
            )
        problems, held, supply = Problems(), instance.depots.stock, _supply(instance)
        sizes = sizes_of(instance, problems)
        self.data = LayoutData(
            instance,
            states_of(instance, planned, response_time, problems),
            instance.scenarios.probability if len(instance.scenarios) else np.ones(1),
            attitude.scenarios or Expected(),
            sizes,
            supply if stock == "best" else held.sum(axis=0),
            held if stock == "today" else None,
            weights,
            {name: math.inf if most is None else most for name, most in (at_most or {}).items()},
        )
        self.assumptions.append(_ASSUMED)
        if stock == "best" and np.isfinite(held).all():
            self.assumptions.append(
                "Today's stock is no limit here. --stock moved keeps its totals."
            )
        self._optima = ScenarioOptima(self.data)
        self._today: LayoutVerdict | None = None

    def _program(self) -> Program:
        """Return the extensive form. Goals before the objective are held at their optima."""
        formulation = LayoutFormulation(self.data, self.optima)
        goals, program = dict(formulation.goals), formulation.program
        before = list(goals)[: list(goals).index("objective")]
        least = minimise(None, program, {n: goals[n] for n in before}, Run())
        if least.values is not None:
            for name in before:
                program = held(program, name, goals[name], goals[name].value(least.values)[0])
        program = replace(program, offset=program.offset - self.optima[:, 1].max())
        return self._decodable(program, formulation.decode)

    def _verdict(self, plan: LayoutPlan) -> LayoutVerdict:
        return LayoutVerdict(self.data, plan, self.optima, self._today)

    def _plan_in(self, record: Any, reader: RecordReader) -> LayoutPlan:
        return plan_in(record, reader)

    def front(
        self,
        objectives: Sequence[str] = ("cost", "time"),
        points: int = 8,
        solver: Any = "auto",
        **options: Any,
    ) -> "LayoutFront":
        """Return the layouts that no other dominates.

        Args:
            objectives: Two or all three of `cost`, `time` and `unmet`.
            points: About how many layouts to solve for.
            solver: The method for each of them.
            options: Those of `solve`. The time limit is for the whole front.

        Raises:
            InputError: An objective is unknown, or `points` is not from 2 to 1,000.
        """
        from emlrp.families.layout.front import trace_front

        return trace_front(self, objectives, points, solver, options)

    @property
    def optima(self) -> Floats:
        """Under regret, each scenario's own least unmet weight and objective. Otherwise zeros.

        They are proved, unless a solve with a time limit has left the best that it found.
        """
        if not self._optima.known.all():
            self._optima.improve(Run())
        return self._optima.values.copy()

    def apply(self, solver: Solver, run: Run, start: LayoutPlan | None) -> ModelOutcome:
        if not self._optima.proved.all():
            self._optima.improve(run)
            self._today = None
        if not self._optima.known.all():
            note = "Regret needs each scenario's own optimum, and there was no time to find them."
            return ModelOutcome(
                status="unknown", stopped_by=run.must_stop() or "time_limit", notes=(note,)
            )
        notes, proved = self._price_today(run), bool(self._optima.proved.all())
        match solver:
            case Auto() if is_large(self.data):
                found = by_search(self.data, self.optima, run, proved)
            case Auto() | Exact():
                found = by_program(self.data, self.optima, None, run)
            case Genetic():  # a layout has no routes, so its chromosome is the 0-1 variables
                binary = BinaryGenetic(**{name: getattr(solver, name) for name in _GA_DEFAULTS})
                found = by_program(self.data, self.optima, binary, run)
            case _:
                found = by_program(self.data, self.optima, solver, run)
        if found.plan is not None and not proved:
            found = replace(found, status="feasible", bound=None, stopped_by="time_limit")
            notes += (_UNPROVED_OPTIMA,)
        return replace(found, notes=(*found.notes, *notes))

    def _price_today(self, run: Run) -> tuple[str, ...]:
        """With `moved`, plan the shipments from today's stock. Returns a note if that fails."""
        if self.choices["stock"] != "moved" or self._today is not None:
            return ()
        fixed = replace(self.data, fixed=self.instance.depots.stock)
        today = by_program(fixed, self.optima, None, quiet(share_of(run, 0.4)))
        if today.status == "optimal":
            self._today = LayoutVerdict(fixed, today.plan, self.optima)
            return ()
        broken = today.status == "infeasible"
        why = "break a limit of the case" if broken else "could not be priced in time"
        return (f"Today's positions {why}, so they are not compared.",)


def _supply(instance: Instance) -> Floats:
    rows = instance.tables["items"]
    return rows["supply"] if len(rows) else np.full(len(instance.items), np.inf)


def _validate(
    instance: Instance, stock: str, response_time: Any, at_most: Mapping[str, Any]
) -> None:
    require_number("response_time", response_time)
    for name, most in at_most.items():
        if name not in TOTALS:
            raise InputError(f"at_most limits {', '.join(TOTALS)}, not {name!r}")
        require_number(f"at_most {name}", most)
    if stock not in ("best", "today", "moved"):
        raise InputError(f"stock must be best, today or moved, not {stock!r}")
    if stock != "best" and not np.isfinite(instance.depots.stock).all():
        raise InputError(f"{instance.name}: stock {stock!r} needs a stock table of finite amounts")
    hubs = instance.tables["depots"]["echelon"] == "upper"
    refuse_rules("layout", {"hubs": hubs})
