"""The stock layout model."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np

from emlrp.errors import InputError, Refused
from emlrp.families.base.family import Family, Found, refuse_rules, valid_number
from emlrp.families.base.goals import minimise
from emlrp.families.base.saved import Reader
from emlrp.families.layout.formulation import Formulation
from emlrp.families.layout.plan import LayoutPlan, plan_in
from emlrp.families.layout.regret import ScenarioOptima
from emlrp.families.layout.review import LayoutReview
from emlrp.families.layout.solving import by_program, by_search, is_large, quiet
from emlrp.families.layout.terms import TOTALS, Terms, sizes_of, states_of
from emlrp.instance import Instance
from emlrp.instance.features import Feature
from emlrp.instance.parts import Floats
from emlrp.instance.planning import planning
from emlrp.instance.problems import Problems
from emlrp.objective import spelt, weights_in
from emlrp.program import Program
from emlrp.solvers import registry
from emlrp.solvers.mip_driver.stages import held
from emlrp.solvers.protocol import Solver
from emlrp.solvers.run import Run
from emlrp.solvers.shares import share_of
from emlrp.uncertainty import Budget, Expected, Spec

if TYPE_CHECKING:
    from emlrp.families.layout.front import LayoutFront

_ASSUMED = (
    "Shipments are direct, may be fractions, and pay for their share of a full load one way. "
    "Fleet size, fixed vehicle costs and shifts play no part."
)
_UNPROVED_OPTIMA = (
    "Regret is measured against the best layout found for each scenario alone. There was no time "
    "to prove those optimal, so the true regret may be higher."
)


class Layout(Family):
    """Choose depots, their sizes and their stock now, and ship directly once a scenario is known.

    `objective` is cost, time or unmet, or a weighted sum, and `at_most` limits any of the three.
    `stock` is "best" (any amounts, within each item's `supply`), "today" (the stock table as it
    stands) or "moved" (today's totals in the best places, compared with today's).
    """

    kind = "layout"
    features = Family.features - {Feature.EARLIEST}
    plan_type = LayoutPlan
    ga_defaults: ClassVar = {"population": 40, "crossover": 0.6, "mutation": 0.8}

    def __init__(
        self,
        instance: Instance,
        objective: str | Mapping[str, float] = "cost",
        uncertainty: Spec = None,
        *,
        stock: Literal["best", "today", "moved"] = "best",
        response_time: float | None = None,
        at_most: Mapping[str, float | None] | None = None,
    ) -> None:
        weights = weights_in(objective, TOTALS)
        super().__init__(
            instance,
            objective=spelt(weights),
            uncertainty=uncertainty,
            stock=stock,
            response_time=response_time,
            at_most=at_most,
        )
        _vet(instance, stock, response_time, at_most or {})
        planned, attitude, _ = planning(instance, uncertainty)
        if isinstance(attitude.demand, Budget):
            raise Refused(
                f"the layout model cannot take {attitude.demand}. Use box, fuzzy or grey."
            )
        problems, held, supply = Problems(), instance.depots.stock, _supply(instance)
        sizes = sizes_of(instance, problems)
        self.terms = Terms(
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
        self.notes.append(_ASSUMED)
        if stock == "best" and np.isfinite(held).all():
            self.notes.append("Today's stock is no limit here. --stock moved keeps its totals.")
        self._optima = ScenarioOptima(self.terms)
        self._today: LayoutReview | None = None

    def formulate(self) -> Formulation:
        return Formulation(self.terms, self.optima)

    def program(self) -> Program:
        """Its objective is the model's. Shortage that comes first is held at its least."""
        formulation = self.formulate()
        goals, program = dict(formulation.goals), formulation.program
        before = list(goals)[: list(goals).index("objective")]
        least = minimise(registry.create("auto"), program, {n: goals[n] for n in before}, Run())
        if least.values is not None:
            for name in before:
                program = held(program, name, goals[name], goals[name].value(least.values)[0])
        return replace(program, offset=program.offset - self.optima[:, 1].max())

    def review(self, plan: LayoutPlan) -> LayoutReview:
        return LayoutReview(self.terms, plan, self.optima, self._today)

    def plan_from(self, record: Any, reader: Reader) -> LayoutPlan:
        return plan_in(record, reader)

    def front(
        self,
        objectives: Sequence[str] = ("cost", "time"),
        points: int = 8,
        solver: Any = "auto",
        **options: Any,
    ) -> "LayoutFront":
        """Layouts that no other beats on two or all three of cost, time and unmet."""
        from emlrp.families.layout.front import trace_front

        return trace_front(self, objectives, points, solver, options)

    def like(self, **changes: Any) -> "Layout":
        return Layout(self.instance, **(self.options | changes))

    @property
    def optima(self) -> Floats:
        """Under regret, each scenario's own least unmet weight and objective. Otherwise zeros.

        They are proved, unless a solve with a time limit has left the best that it found.
        """
        if not self._optima.known.all():
            self._optima.improve(Run())
        return self._optima.values.copy()

    def search(self, method: Solver, run: Run, start: LayoutPlan | None) -> Found:
        if not self._optima.proved.all():
            self._optima.improve(run)
            self._today = None
        if not self._optima.known.all():
            note = "Regret needs each scenario's own optimum, and there was no time to find them."
            return Found(
                status="unknown", stopped_by=run.must_stop() or "time_limit", notes=(note,)
            )
        notes, proved = self._price_today(run), bool(self._optima.proved.all())
        if registry.name_of(method) == "auto" and is_large(self.terms):
            found = by_search(self.terms, self.optima, run, proved)
        else:
            found = by_program(self.terms, self.optima, method, run)
        if found.plan is not None and not proved:
            found = replace(found, status="feasible", bound=None, stopped_by="time_limit")
            notes += (_UNPROVED_OPTIMA,)
        return replace(found, notes=(*found.notes, *notes))

    def _price_today(self, run: Run) -> tuple[str, ...]:
        """With `moved`, plan the shipments from today's stock. Returns a note if that fails."""
        if self.options["stock"] != "moved" or self._today is not None:
            return ()
        fixed = replace(self.terms, fixed=self.instance.depots.stock)
        today = by_program(fixed, self.optima, registry.create("auto"), quiet(share_of(run, 0.4)))
        if today.status == "optimal":
            self._today = LayoutReview(fixed, today.plan, self.optima)
            return ()
        broken = today.status == "infeasible"
        why = "break a limit of the case" if broken else "could not be priced in time"
        return (f"Today's positions {why}, so they are not compared.",)


def _supply(instance: Instance) -> Floats:
    rows = instance.tables["items"]
    return rows["supply"] if len(rows) else np.full(len(instance.items), np.inf)


def _vet(instance: Instance, stock: str, response_time: Any, at_most: Mapping[str, Any]) -> None:
    valid_number("response_time", response_time)
    for name, most in at_most.items():
        if name not in TOTALS:
            raise InputError(f"at_most limits {', '.join(TOTALS)}, not {name!r}")
        valid_number(f"at_most {name}", most)
    if stock not in ("best", "today", "moved"):
        raise InputError(f"stock must be best, today or moved, not {stock!r}")
    if stock != "best" and not np.isfinite(instance.depots.stock).all():
        raise InputError(f"{instance.name}: stock {stock!r} needs a stock table of finite amounts")
    hubs = instance.tables["depots"]["echelon"] == "upper"
    refuse_rules("layout", {"hubs": hubs})
