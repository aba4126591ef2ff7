"""The price of robustness, and the values of the stochastic solution and of foresight."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from emlrp.checker import ScenarioVerdict
from emlrp.errors import InputError
from emlrp.instance import Instance
from emlrp.instance.needs import for_demand
from emlrp.instance.planning import has_intervals, holding_costs
from emlrp.instance.scenarios import NO_SCENARIOS
from emlrp.model import Model
from emlrp.model.model import routing_model
from emlrp.plan import Standing
from emlrp.result import Result
from emlrp.solvers.limits import interruptible
from emlrp.solvers.scenarios import NOTHING, foreseen, improved_optima, with_depots, with_stock
from emlrp.studies.series import Series
from emlrp.studies.sweep import solve_variants, variants_of
from emlrp.uncertainty import Expected

LEVELS = {
    "budget": (0, 1, 2, 3, 5),
    "fuzzy": (0.5, 0.6, 0.7, 0.8, 0.9, 1),
    "grey": (0, 0.25, 0.5, 0.75, 1),
    "cvar": (0, 0.5, 0.8, 0.9, 0.95),
}


@dataclass(frozen=True, eq=False, repr=False)
class ProtectionPrice:
    """A plan for each level of one attitude, from the least protected to the most."""

    attitude: str
    results: dict[float, Result]

    @property
    def prices(self) -> dict[float, float | None]:
        """Each level's increase of the objective, as a share of the first level's."""
        base = next(iter(self.results.values())).objective
        return {
            level: result.objective / base - 1 if base and result.objective is not None else None
            for level, result in self.results.items()
        }

    def to_dict(self) -> dict[str, Any]:
        """Return the study as JSON values."""
        from emlrp.report.uncertainty_value import price_record

        return price_record(self)

    def __repr__(self) -> str:
        from emlrp.report.uncertainty_value import price_summary

        return price_summary(self)


@dataclass(frozen=True, eq=False, repr=False)
class InformationValue:
    """Three ways to choose depots, each with its mean figures over the scenarios."""

    result: Result  # planning for all the scenarios
    on_average: Result  # the depots that suit the mean demand, routed anew in each scenario
    average_open: tuple[str, ...]
    foreseen: Standing | None  # each scenario's own optimum
    proved: bool

    @property
    def vss(self) -> float | None:
        """The value of the stochastic solution. None if `on_average` has more shortage."""
        return _gain(_standing(self.on_average), _standing(self.result))

    @property
    def evpi(self) -> float | None:
        """The expected value of perfect information. None if foresight has less shortage."""
        return _gain(_standing(self.result), self.foreseen)

    @property
    def vss_in_shortage(self) -> float | None:
        """The mean deprivation, or unmet weight, that planning for all the scenarios removes."""
        return _relief(_standing(self.on_average), _standing(self.result))

    @property
    def evpi_in_shortage(self) -> float | None:
        """The mean deprivation, or unmet weight, that foresight would remove."""
        return _relief(_standing(self.result), self.foreseen)

    def to_dict(self) -> dict[str, Any]:
        """Return the study as JSON values."""
        from emlrp.report.uncertainty_value import value_record

        return value_record(self)

    def __repr__(self) -> str:
        from emlrp.report.uncertainty_value import value_summary

        return value_summary(self)


def _standing(result: Result) -> Standing | None:
    return result.verdict.standing if result.verdict else None


def _gain(worse: Standing | None, better: Standing | None) -> float | None:
    if worse is None or better is None or better.before_objective.precedes(worse.before_objective):
        return None
    return max(0.0, round(worse.objective - better.objective, 9))


def _relief(worse: Standing | None, better: Standing | None) -> float | None:
    return None if worse is None or better is None else round(worse.shortage - better.shortage, 12)


def protection_price(
    case: Model | Instance,
    attitude: str = "budget",
    levels: Sequence[float] | None = None,
    solver: str = "auto",
    **options: Any,
) -> ProtectionPrice:
    """Solve a case at each level of an attitude to uncertainty.

    Args:
        case: A routing case or model.
        attitude: `budget`, `fuzzy`, `grey` or `cvar`.
        levels: The attitude's numbers. By default, those in `LEVELS`.
        solver: The method.
        options: Those of `emlrp.solvers.solve`. The time limit is for all the levels.

    Raises:
        InputError: The attitude has no levels, or the case has nothing to protect against.
        Refused: The case is of another family.
    """
    model, series = routing_model(case, "protection_price"), Series(solver, options)
    if attitude not in LEVELS:
        raise InputError(f"attitude {attitude!r} has no levels. Choose from {', '.join(LEVELS)}")
    if attitude != "cvar" and not has_intervals(model.case):
        raise InputError(f"{model.case.name} has no low or high demand to protect against")
    name = f"uncertainty.{attitude}"
    levels = sorted(LEVELS[attitude] if levels is None or not len(levels) else levels)
    with interruptible(series.interrupt):
        results = solve_variants(series, name, variants_of(model, name, levels, solver))
    return ProtectionPrice(attitude, results)


def information_value(
    case: Model | Instance, solver: str = "auto", **options: Any
) -> InformationValue:
    """Return the VSS and the EVPI of a case with scenarios.

    Args:
        case: A routing case or model.
        solver: The method.
        options: Those of `emlrp.solvers.solve`. The time limit is for all the solves.

    Raises:
        InputError: The case has no scenarios, or the attitude to them is not `expected`.
        Refused: The case is of another family.
    """
    model, series = routing_model(case, "information_value"), Series(solver, options)
    if model.uncertainty.scenarios not in (None, Expected()):
        raise InputError(
            f"the VSS and the EVPI compare means: leave out {model.uncertainty.scenarios}"
        )
    model = model.under(replace(model.uncertainty, scenarios=Expected()))
    count, chances = len(model.instance.scenarios), model.instance.scenarios.probability
    with interruptible(series.interrupt):
        average = on_average = series.solve(_on_average(model), 0.1)
        if average.verdict:
            on_average = series.solve(_held_to(model, average), 0.25)
        result = series.solve(model, 0.5, on_average.plan)
        own = [series.solve(foreseen(model, k), 1 / (count - k)) for k in range(count)]
    optima = [(_standing(each) or NOTHING, each.status == "optimal") for each in own]
    with_foresight = None
    if isinstance(result.verdict, ScenarioVerdict):
        best = np.array([each for each, _ in improved_optima(model, result.verdict.plan, optima)])
        with_foresight = Standing(*(chances @ best).tolist())
    proved = all(r.status in ("optimal", "infeasible") for r in (average, on_average, result, *own))
    return InformationValue(result, on_average, average.open, with_foresight, proved)


def _on_average(model: Model) -> Model:
    """Return the model of the mean demand, with nothing failed or closed."""
    instance, chances = model.instance, model.instance.scenarios.probability
    mean: dict[str, Any] = {
        name: np.tensordot(chances, [getattr(w.sites, name) for w in instance.in_scenarios], 1)
        for name in ("demand", "demand_low", "demand_high")
    }
    mean = {name: need.round(9) for name, need in mean.items()}
    sites, items = replace(instance.sites, **mean), for_demand(instance.items, mean["demand"])
    return model.like(replace(instance, sites=sites, items=items, scenarios=NO_SCENARIOS))


def _held_to(model: Model, average: Result) -> Model:
    """Return the model with its depots and placed stock fixed to those of a result."""
    ledger, held = average.checked.ledger, holding_costs(model.instance) > 0
    placed = np.ceil(ledger.shipped + ledger.reserved[:, 1:] - 1e-9)
    return with_depots(with_stock(model, placed, held), ledger.open, ~ledger.open)
