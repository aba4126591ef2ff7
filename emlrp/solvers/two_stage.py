"""Any programs, one for each scenario, as a two-stage model under any attitude."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from emlrp import clock
from emlrp.errors import InputError
from emlrp.program import Program
from emlrp.program.expression import Linear
from emlrp.program.merging import Merged, first_stage_columns
from emlrp.program.program import Floats
from emlrp.result import Result
from emlrp.solvers.solving import solve
from emlrp.tolerances import FEASIBILITY, agree
from emlrp.uncertainty import (
    ESTIMATED_REGRET,
    Expected,
    Regret,
    ScenarioAttitude,
    Spec,
    Uncertainty,
    Worst,
    sum_to_one,
)


@dataclass(frozen=True, eq=False)
class TwoStageResult:
    status: str
    objective: float | None = None  # as the programs' author writes it; a regret is a loss
    bound: float | None = None
    first_stage: Mapping[str, Floats] | None = None  # by block
    values: Mapping[str, Floats] | None = None  # by scenario, in that program's own variables
    totals: Mapping[str, float] | None = None  # by scenario
    optima: Mapping[str, float] | None = None  # under regret
    seconds: float = 0.0
    notes: tuple[str, ...] = ()


class TwoStage:
    """The blocks in `first_stage` are decided now, and all else once the scenario is known.

    Each program is a scenario's whole problem, first-stage costs and rows included. By default
    the blocks are those that the programs mark, and the scenarios are equally likely.
    """

    def __init__(
        self,
        programs: Mapping[str, Program] | Sequence[Program],
        probabilities: ArrayLike | None = None,
        uncertainty: Spec = None,
        first_stage: Sequence[str] | str | None = None,
    ) -> None:
        named = programs.items() if isinstance(programs, Mapping) else enumerate(programs, 1)
        self.programs = {str(name): program for name, program in named}
        if len({program.maximise for program in self.programs.values()}) != 1:
            raise InputError("give one program or more, which all minimise or all maximise")
        self._lead = next(iter(self.programs.values()))
        blocks = self._lead.first_stage if first_stage is None else first_stage
        self.first_stage = (blocks,) if isinstance(blocks, str) else tuple(blocks)
        self._first = dict(zip(self.programs, first_stage_columns(self.programs, self.first_stage)))
        self.probability = _probabilities(probabilities, len(self.programs))
        attitudes = Uncertainty.parse(uncertainty)
        if attitudes.demand:
            raise InputError(f"uncertainty {attitudes.demand} is for a case's demand, not programs")
        self.attitude: ScenarioAttitude = attitudes.scenarios or Expected()

    def program(self, optima: Mapping[str, float] | None = None) -> Program:
        """Return the extensive form. Regret needs each scenario's own optimum in `optima`."""
        if isinstance(self.attitude, Regret) and optima is None:
            raise InputError("the program of regret needs each scenario's own optimum: give optima")
        offsets = {name: self._lead.as_written(value) for name, value in (optima or {}).items()}
        return self._extensive(list(self.programs), offsets)[0]

    def solve(self, solver: str = "auto", **options: Any) -> TwoStageResult:
        """Solve by any method that takes programs, with the options of `emlrp.solvers.solve`.

        Every scenario, binding or not, ends as well as the first stage allows.
        """
        options.setdefault("started", clock.now())
        found = _Solving(self, solver, options).result()
        return replace(found, seconds=clock.now() - options["started"])

    def fixed(self, scenario: str, first: Floats) -> Program:
        """Return one scenario's program, with the first stage decided."""
        program, columns = self.programs[scenario], self._first[scenario]
        lower, upper = program.lower.copy(), program.upper.copy()
        lower[columns] = upper[columns] = first
        return replace(program, lower=lower, upper=upper)

    def _extensive(self, names: list[str], offsets: Mapping[str, float]) -> tuple[Program, Merged]:
        parts = {name: self.programs[name] for name in names}
        merged = Merged.of(parts, self.first_stage)
        totals = [
            merged.lifted(k, Linear(sparse.csr_array(part.cost[None]), np.array([part.offset])))
            for k, part in enumerate(parts.values())
        ]
        excess = Linear.join(totals) - [offsets.get(name, 0.0) for name in names]
        chances = self.probability if len(names) == len(self.programs) else np.ones(len(names))
        goal = merged.aggregate("total", excess, self.attitude, chances)
        program = merged.builder.build(goal, self._lead.name)
        maximise = self._lead.maximise and not isinstance(self.attitude, Regret)
        return replace(program, first_stage=self.first_stage, maximise=maximise), merged


def _probabilities(given: ArrayLike | None, count: int) -> Floats:
    chances = np.full(count, 1 / count) if given is None else np.asarray(given, float)
    if chances.shape != (count,) or not (chances >= 0).all():
        raise InputError(f"give {count} probabilities, none of them negative")
    if not sum_to_one(chances):
        raise InputError(f"probabilities sum to {chances.sum():.6g}, not 1")
    return chances / chances.sum()


class _Solving:
    """Scenario relaxation: solve on a few scenarios, add the one that fares worst, and repeat."""

    def __init__(self, model: TwoStage, solver: str, options: dict[str, Any]) -> None:
        self.model, self.solver, self.options = model, solver, options
        self.names, self.optima = list(model.programs), dict[str, float]()
        self.best: tuple[float, dict[str, Floats]] = (math.inf, {})
        self.bound, self.exact, self.stopped = -math.inf, True, False

    def result(self) -> TwoStageResult:
        model, attitude = self.model, self.model.attitude
        for name in self.names if isinstance(attitude, Regret) else ():
            own = self._solve(model.programs[name], 0.4 / len(self.names))
            if own.values is None:
                return TwoStageResult(own.status, notes=(f"Scenario {name} has no solution.",))
            self.optima[name] = model.programs[name].value(own.values)
            self.exact &= own.status == "optimal"
        relax = isinstance(attitude, Worst) and attitude.relax
        chosen = [self.names[model.probability.argmax()]] if relax else self.names
        while True:
            program, merged = model._extensive(chosen, self.optima)
            master = self._solve(program, 1 if isinstance(attitude, Expected) else 0.7)
            if master.values is None:
                return self._report() if self.best[1] else self._failure(master, chosen)
            if master.bound is not None:
                self.bound = max(self.bound, program.as_written(master.bound))
            values = {name: master.values[own] for name, own in zip(chosen, merged.columns)}
            worst = self._complete(values, master.status == "optimal")
            if worst in chosen or self._proved or self.stopped:
                return self._report() if self.best[1] else TwoStageResult("unknown")
            chosen = [*chosen, worst]

    @property
    def _proved(self) -> bool:
        return agree(self.best[0], self.bound, max(map(abs, self.optima.values()), default=1e-3))

    def _solve(self, program: Program, share: float) -> Result:
        options = dict(self.options)
        if (limit := options.get("time_limit")) is not None and limit > 0:
            spent = clock.now() - options["started"]
            options["time_limit"] = min(limit, spent + max(share * (limit - spent), 0.2))
            self.stopped |= spent >= limit
        result = solve(program, self.solver, **options)
        self.stopped |= result.stopped_by == "interrupt"
        return result

    def _complete(self, values: dict[str, Floats], optimal: bool) -> str:
        """Solve each scenario given the first stage, and return the name of the worst."""
        model, totals = self.model, np.full(len(self.names), np.inf)
        lead = next(iter(values))
        first = values[lead][model._first[lead]]
        for k, (name, program) in enumerate(model.programs.items()):
            answers = [values[name]] if name in values else []
            final = optimal and isinstance(model.attitude, Expected) and model.probability[k] > 0
            within = (program.lower[model._first[name]] <= first + FEASIBILITY).all()
            within &= (first <= program.upper[model._first[name]] + FEASIBILITY).all()
            if within and not (final or self.stopped):
                again = self._solve(model.fixed(name, first), 0.5 / (len(self.names) - k)).values
                answers += [] if again is None else [again]
            if not answers:
                return name
            values[name] = min(answers, key=program.value)
            if program.value(values[name]) < self.optima.get(name, -math.inf):
                self._lower_optimum(name, program.value(values[name]))
            totals[k] = program.value(values[name]) - self.optima.get(name, 0.0)
        if (value := model.attitude.value(totals, model.probability)) < self.best[0]:
            self.best = value, {name: values[name] for name in self.names}
        return self.names[totals.argmax()]

    def _lower_optimum(self, name: str, value: float) -> None:
        """Replace an estimated optimum that a solution beats, so that no regret is negative."""
        self.optima[name] = value
        if best := self.best[1]:
            programs = self.model.programs
            self.best = max(programs[n].value(best[n]) - self.optima[n] for n in self.names), best

    def _failure(self, master: Result, chosen: list[str]) -> TwoStageResult:
        if master.status != "infeasible":
            return TwoStageResult("unknown", notes=master.notes)
        for name in chosen:
            if self._solve(self.model.programs[name], 1).status == "infeasible":
                return TwoStageResult("infeasible", notes=(f"Scenario {name} has no solution.",))
        return TwoStageResult("infeasible", notes=("No first stage suits every scenario.",))

    def _report(self) -> TwoStageResult:
        (value, values), lead = self.best, self.model._lead
        written = float if self.optima else lead.as_written
        blocks = {name: lead.variables[name] for name in self.model.first_stage}
        bound = value if self._proved else self.bound
        return TwoStageResult(
            status="optimal" if self._proved and self.exact else "feasible",
            objective=written(value),
            bound=written(bound) if self.exact and math.isfinite(bound) else None,
            first_stage={n: values[self.names[0]][b.start : b.stop] for n, b in blocks.items()},
            values=values,
            totals={n: p.as_written(p.value(values[n])) for n, p in self.model.programs.items()},
            optima={name: lead.as_written(own) for name, own in self.optima.items()} or None,
            notes=() if self.exact else (ESTIMATED_REGRET,),
        )
