"""A model that is not location-routing, and the way from any method to a checked answer."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self, cast

import numpy as np

from emlrp.errors import InputError, Refused
from emlrp.families.base.answer import Answer
from emlrp.families.base.review import Review
from emlrp.families.base.saved import Reader, open_saved
from emlrp.instance import Instance
from emlrp.instance.digest import digest
from emlrp.instance.features import BASIC, Features, named, refuse_features
from emlrp.instance.parts import Floats
from emlrp.program import Program
from emlrp.result import Result
from emlrp.solvers import registry, vetting
from emlrp.solvers.protocol import Outcome, ProgramOutcome, ProgramSolver, Solver
from emlrp.solvers.refusals import refuse_unsupported
from emlrp.solvers.run import Progress, Run
from emlrp.uncertainty import Uncertainty
from emlrp.wording import listed

if TYPE_CHECKING:
    from emlrp.solvers.protocol import Status

_LIMITS = ("vehicles", "max_depots", "rules", "settings")


@dataclass(frozen=True, kw_only=True)
class Found(Outcome):
    """Its objective and bound are minimised, so they are negated in a model that maximises."""

    plan: Any = None


class Family(ABC):
    kind: ClassVar[str]  # as the `model` setting names it
    plan_type: ClassVar[type]
    features: ClassVar[Features] = BASIC - named("RISK_PRICES RISK_LIMITS")  # that it takes
    maximise = False
    ga_defaults: ClassVar[dict[str, float]] = {}  # if any, the only parameters that ga takes here

    def __init__(self, instance: Instance, **options: Any) -> None:
        if not isinstance(instance, Instance):
            raise InputError(f"{type(self).__name__} takes an Instance, as emlrp.read gives it")
        if not instance.tables:
            raise InputError(f"{instance.name} was changed after it was built, so it has no tables")
        refuse_features(f"the {self.kind} model", instance, self.features)
        self.instance = instance
        self.options = {name: value for name, value in options.items() if value is not None}
        if "uncertainty" in self.options:
            self.options["uncertainty"] = str(Uncertainty.parse(options["uncertainty"]))
        self.notes: list[str] = []  # what this model assumes

    @classmethod
    def of(cls, instance: Instance, objective: Any = None, uncertainty: Any = None) -> Self:
        """The model that `emlrp.Model` and `emlrp solve` make of a case of this family."""
        given = {"objective": objective, "uncertainty": uncertainty}
        return cls(instance, **{name: value for name, value in given.items() if value})

    @classmethod
    def saved_in(cls, instance: Instance, path: Path, given: Mapping[str, Any]) -> Self:
        """The model that a saved answer was made with, but for the options that are given."""
        record, reader = open_saved(path, cls.kind)
        options = reader.member({"options": {}} | record, "options", dict, "the plan") | dict(given)
        instance = instance.with_limits(**{name: options.get(name) for name in _LIMITS})
        known = list(signature(cls).parameters)[1:]
        if strays := given.keys() - {*known, *_LIMITS}:
            raise Refused(f"the {cls.kind} model has no {listed(strays)}")
        return cls(instance, **{name: options[name] for name in known if name in options})

    @abstractmethod
    def program(self) -> Program:
        """The model as a mixed 0-1 program, for any solver."""

    @abstractmethod
    def search(self, method: Solver, run: Run, start: Any) -> Found:
        """Apply a method. `start` is a plan that passes the check, or None."""

    def passes_start_to(self, method: str) -> bool:
        """Return whether `search` gives this method the start. If not, it is only a fallback."""
        return False

    @abstractmethod
    def review(self, plan: Any) -> Review:
        """Price a plan and list what it breaks, sharing no logic with `search`."""

    @abstractmethod
    def plan_from(self, record: Any, reader: Reader) -> Any:
        """The decisions in a saved answer."""

    def solve(self, solver: Any = "auto", **options: Any) -> Answer:
        """Solve by a method or preset. `emlrp.solvers.solve` describes the options."""
        from emlrp.solvers import solve

        return cast(Answer, solve(self, solver, **options))

    def check(self, plan: Any) -> Review:
        plan = plan.plan if isinstance(plan, Result) else plan
        if not isinstance(plan, self.plan_type):
            wanted, given = self.plan_type.__name__, type(plan).__name__
            raise InputError(
                f"the {self.kind} model takes {wanted}, not {given}. model.read_plan reads one."
            )
        return self.review(plan)

    def read_plan(self, path: str | Path) -> Any:
        """The plan in a .json file that an answer of this family was saved to."""
        record, reader = open_saved(Path(path), self.kind)
        plan = self.plan_from(record, reader)
        if reader.problems:
            raise InputError(*reader.problems)
        return plan

    @property
    def fingerprint(self) -> str:
        columns = [list(rows.columns.items()) for rows in self.instance.tables.values()]
        return digest(self.kind, self.instance.fingerprint, columns, repr(self.options))

    def solve_by(
        self, name: str, method: Solver, run: Run, start: Any, stated: Sequence[str]
    ) -> Answer:
        """Apply a method and check its answer. `stated` names the parameters that the user gave."""
        if self.ga_defaults and registry.name_of(method) == "ga":
            method = self._tuned_ga(method, stated)
        sign = -1 if self.maximise else 1
        if listen := run.on_progress:
            run = replace(run, on_progress=lambda step: listen(_signed(step, sign)))
        first = None if start is None else self.check(start)
        found = self.search(method, run, first.plan if first else None)
        notes = found.notes
        if first is not None and not first.ok:
            notes += (f"The start was not used, because it breaks a rule: {first.violations[0]}.",)
        review = None if found.plan is None else self.review(found.plan)
        if review is not None:
            vetting.require_valid(name, [str(violation) for violation in review.violations])
        better = first and (review is None or vetting.comes_before(first.rank, review.rank))
        if better and found.status != "optimal":
            review, notes = first, (*notes, "The solver found nothing better than the start.")
            if self.passes_start_to(name):
                vetting.repaired(notes[-1])
        objective = None if review is None else sign * review.objective
        found = vetting.settled(replace(found, notes=notes), objective, abs(objective or 1.0))
        last = _signed(Progress(run.elapsed(), found.objective, found.bound), sign)
        trace = tuple(_signed(step, sign) for step in run.trace)
        figures = {
            "stats": vetting.with_stages(found.stats, name, run),
            "trace": trace,
            **last._asdict(),
        }
        return self.answer(review, name, found.status, found.stopped_by, found.notes, **figures)

    def _tuned_ga(self, ga: Any, stated: Sequence[str]) -> Solver:
        """`ga` with this family's defaults for the parameters that the user has not set."""
        usual = vars(type(ga)())
        given = {name for name, value in vars(ga).items() if name in stated or value != usual[name]}
        if strays := sorted(given - self.ga_defaults.keys()):
            raise Refused(
                f"ga has no {listed(strays)} for the {self.kind} model. "
                f"It has {listed(self.ga_defaults)}."
            )
        return replace(ga, **{k: v for k, v in self.ga_defaults.items() if k not in given})

    def answer(
        self,
        review: Review | None,
        solver: str = "given",
        status: "Status" = "feasible",
        stopped_by: str = "checked",
        notes: tuple[str, ...] = (),
        **figures: Any,
    ) -> Answer:
        """A reviewed plan, ready to be printed, saved or drawn."""
        defaults: dict[str, Any] = {
            "seconds": 0.0,
            "objective": None if review is None else review.objective,
        }
        # The case's own remarks on trips and shifts are for the routing model.
        own = (n for n in self.instance.notes if not n.startswith("Assumed for") or "file:" in n)
        return Answer(
            family=self.kind,
            review=review,
            instance=self.instance,
            solver=solver,
            status=status,
            stopped_by=stopped_by,
            notes=tuple(dict.fromkeys((*notes, *self.notes, *own))),
            options=self.options | dict(self.instance.limits),
            **(defaults | figures),
        )

    def __repr__(self) -> str:
        return f"<{type(self).__name__} model of {self.instance.name}>"


def _signed(step: Progress, sign: int) -> Progress:
    objective, bound = (None if value is None else sign * value + 0.0 for value in step[1:])
    return Progress(step.seconds, objective, bound)


def program_solver(method: Solver, program: Program) -> ProgramSolver:
    """The method, if it takes this program. For `ga`, which reads routes, that is `ga-binary`."""
    stand_in = {"ga": "ga-binary", "auto": "highs", "exact": "highs"}.get(registry.name_of(method))
    shared = ("population", "crossover", "mutation") if stand_in == "ga-binary" else ()
    if stand_in:
        method = registry.create(stand_in, **{name: getattr(method, name) for name in shared})
    refuse_unsupported(method, program)
    return cast(ProgramSolver, method)


def solve_program(
    method: Solver, program: Program, run: Run, start: Floats | None = None
) -> ProgramOutcome:
    solver = program_solver(method, program)
    outcome = solver.solve_program(program, run, start if solver.supports.warm_start else None)
    run.record(registry.name_of(solver), "solve the program")
    if outcome.values is None:
        return outcome
    return replace(outcome, values=vetting.rounded(program, outcome.values))


def found_from(outcome: Outcome, plan: Any, **changes: Any) -> Found:
    claims = {name: getattr(outcome, name) for name in Outcome.__dataclass_fields__}
    return Found(plan=plan, **(claims | changes))


def valid_number(name: str, value: Any, most: float = np.inf) -> None:
    if value is not None and (
        not isinstance(value, int | float | np.number) or not 0 <= value <= most
    ):
        limits = "0 or more" if most == np.inf else f"from 0 to {most:g}"
        raise InputError(f"{name} must be a number, {limits}, not {value!r}")


def refuse_rules(kind: str, rules: Mapping[str, Any]) -> None:
    """Each rule is a description, and whether the case states it."""
    if stated := [rule for rule, used in rules.items() if np.any(used)]:
        raise Refused(f"the {kind} model cannot take {listed(stated)}. Leave that out of the case.")
