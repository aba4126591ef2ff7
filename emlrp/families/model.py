"""The `Problem` protocol, as far as coverage, stock layout and two echelons share it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from inspect import signature
from pathlib import Path
from typing import Any, ClassVar, NoReturn, Self

import numpy as np

from emlrp.errors import InputError, Refused
from emlrp.families.rules import RankedVerdict
from emlrp.instance import Instance
from emlrp.instance.digest import digest
from emlrp.instance.features import BASIC, Features, named, refuse_features
from emlrp.instance.schema import FORMAT, READABLE_FORMATS
from emlrp.io.text import parse_json, read_text
from emlrp.model import Model
from emlrp.program import Program
from emlrp.report.reading.from_json import RecordReader
from emlrp.result import Result
from emlrp.solvers.protocol import ModelOutcome, Problem, Solver
from emlrp.solvers.run import Run
from emlrp.solvers.vetting import comes_before
from emlrp.uncertainty import Spec, Uncertainty
from emlrp.wording import listed

_LIMITS = ("vehicles", "max_depots", "rules", "settings")


class _RoutingOnly:
    """A member of `Model` that the other models lack. Reading it raises `Refused`."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, model: "FamilyModel | None", owner: type) -> Any:
        return self if model is None else model.refuse(self.name)


class FamilyModel(Model, Problem, ABC):
    """A model other than location-routing. It is its own `Problem`.

    Args:
        instance: The case.
        formulation: Must be None, since these models have one program each.
        choices: The subclass's other arguments by name, which are saved with a plan.
    """

    plan_type: type
    features_taken: ClassVar[Features] = BASIC - named("RISK_PRICES RISK_LIMITS")

    open: Any = _RoutingOnly()
    serves: Any = _RoutingOnly()
    departs: Any = _RoutingOnly()
    assign: Any = _RoutingOnly()
    distance: Any = _RoutingOnly()
    used: Any = _RoutingOnly()
    shipped: Any = _RoutingOnly()
    delivered: Any = _RoutingOnly()
    unmet: Any = _RoutingOnly()
    arrival: Any = _RoutingOnly()
    cost: Any = _RoutingOnly()
    variable: Any = _RoutingOnly()
    variables: Any = _RoutingOnly()
    constraints: Any = _RoutingOnly()
    add: Any = _RoutingOnly()
    minimise: Any = _RoutingOnly()
    formulate: Any = _RoutingOnly()
    in_scenario: Any = _RoutingOnly()
    objective: Any = _RoutingOnly()

    def __init__(self, instance: Instance, formulation: str | None, **choices: Any) -> None:
        if not isinstance(instance, Instance):
            raise InputError(f"{type(self).__name__} takes an Instance, as emlrp.read gives it")
        if not instance.tables:
            raise InputError(f"{instance.name} was changed after it was built, so it has no tables")
        refuse_features(f"the {self.family} model", instance, self.features_taken)
        if formulation is not None:
            self.refuse("choice of formulation")
        self.instance = self.case = instance
        self.formulation = self.protection = None
        self.uncertainty = Uncertainty.parse(choices["uncertainty"])
        self.choices = {name: value for name, value in choices.items() if value is not None}
        if "uncertainty" in self.choices:
            self.choices["uncertainty"] = str(self.uncertainty)
        self.assumptions: list[str] = []

    @abstractmethod
    def apply(self, solver: Solver, run: Run, start: Any) -> ModelOutcome:
        """Run a method on the model: see `Problem.apply`."""

    @abstractmethod
    def _program(self) -> Program:
        """Return the model as a mixed 0-1 program."""

    @abstractmethod
    def _verdict(self, plan: Any) -> RankedVerdict:
        """Check a plan of `plan_type`, sharing no logic with `apply`."""

    @abstractmethod
    def _plan_in(self, record: Any, reader: RecordReader) -> Any:
        """Return the decisions in a saved result. Faults are added to `reader`."""

    def refuse(self, what: str) -> NoReturn:
        """Raise `Refused` for a part of the routing model that this model lacks."""
        raise Refused(f"the {self.family} model has no {what}. That is for location-routing.")

    @classmethod
    def for_saved_plan(cls, instance: Instance, path: Path, given: Mapping[str, Any]) -> Self:
        """Return the model that a saved plan was made with, except for the `given` options.

        Raises:
            InputError: The file holds no plan of this model.
            Refused: The model lacks a given option.
        """
        record, reader = cls._open(path)
        options = reader.member({"options": {}} | record, "options", dict, "the plan") | dict(given)
        instance = instance.with_limits(**{name: options.get(name) for name in _LIMITS})
        known = list(signature(cls.__init__).parameters)[2:]
        if unknown := given.keys() - {*known, *_LIMITS}:
            raise Refused(f"the {cls.family} model has no {listed(unknown)}")
        return cls(instance, **{name: options[name] for name in known if name in options})

    def like(self, instance: Instance | None = None, objective: Any = None, **changes: Any) -> Self:
        """Return a copy with another case, objective or other arguments of the class."""
        changes |= {} if objective is None else {"objective": objective}
        return type(self)(instance or self.case, **(self.choices | changes))

    def under(self, uncertainty: Spec) -> Self:
        """Return a copy with another attitude to uncertainty."""
        return self.like(uncertainty=uncertainty)

    def program(self, formulation: str | None = None) -> Program:
        """Return the mixed 0-1 program. Raises `Refused` if a formulation is named."""
        return self._program() if formulation is None else self.refuse("choice of formulation")

    def check(self, plan: Any) -> Any:
        """Return the verdict on a plan or a result. Raises `InputError` for another model's."""
        plan = plan.plan if isinstance(plan, Result) else plan
        if not isinstance(plan, self.plan_type):
            wanted, given = self.plan_type.__name__, type(plan).__name__
            raise InputError(
                f"the {self.family} model takes {wanted}, not {given}. model.read_plan reads one."
            )
        verdict = self._verdict(plan)
        verdict.options, verdict.notes = self.options, self.notes_on(verdict)
        return verdict

    def read_plan(self, path: str | Path) -> Any:
        """Return the plan in a saved .json result. Raises `InputError` if there is none."""
        record, reader = self._open(Path(path))
        plan = self._plan_in(record, reader)
        if reader.problems:
            raise InputError(*reader.problems)
        return plan

    @classmethod
    def _open(cls, path: Path) -> tuple[dict[str, Any], RecordReader]:
        if path.suffix.lower() != ".json":
            raise InputError(f"{path}: a {cls.family} plan is read from .json")
        record = parse_json(path, read_text(path))
        if not isinstance(record, dict) or record.get("model", cls.family) != cls.family:
            raise InputError(f"{path}: is not a {cls.family} plan")
        if str(record.get("format", FORMAT)) not in READABLE_FORMATS:
            raise InputError(f"{path}: format {record['format']!r} needs a newer release of emlrp")
        if record.get("status") in ("infeasible", "unknown"):
            raise InputError(f"{path}: holds no plan: its status is {record['status']}")
        return record, RecordReader(str(path))

    @property
    def features(self) -> Features:
        return self.instance.features

    @property
    def options(self) -> dict[str, Any]:
        return self.choices | dict(self.instance.limits)

    @property
    def fingerprint(self) -> str:
        columns = [list(rows.columns.items()) for rows in self.instance.tables.values()]
        return digest(self.family, self.instance.fingerprint, columns, repr(self.choices))

    def prefers_start(self, start: Any, verdict: Any, proved: bool) -> bool:
        return not proved and (verdict is None or comes_before(start.rank, verdict.rank))

    def notes_on(self, verdict: Any) -> tuple[str, ...]:
        # What the case assumes about trips and shifts concerns only the routing model.
        own = (n for n in self.instance.notes if not n.startswith("Assumed for") or "file:" in n)
        return (*self.assumptions, *own)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} model of {self.instance.name}>"


def require_number(name: str, value: Any, most: float = np.inf) -> None:
    """Raise `InputError` unless an option is None or a number from 0 to `most`."""
    if value is not None and (
        not isinstance(value, int | float | np.number) or not 0 <= value <= most
    ):
        limits = "0 or more" if most == np.inf else f"from 0 to {most:g}"
        raise InputError(f"{name} must be a number, {limits}, not {value!r}")
