"""Methods by name, and their parameters, which are the fields of their dataclasses.

A method's module is imported when it is first asked for.
"""

import dataclasses
import math
from collections.abc import Callable, Mapping
from functools import cache
from numbers import Integral, Real
from pkgutil import resolve_name
from types import NoneType, UnionType
from typing import Any, Literal, NamedTuple, Union, get_args, get_origin, get_type_hints

from emlrp.errors import InputError, Refused
from emlrp.solvers.protocol import Solver
from emlrp.wording import suggestion

_WORDS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_KINDS = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}


class Parameter(NamedTuple):
    kind: Any
    default: Any
    help: str


def parameters_of(solver_class: type) -> dict[str, Parameter]:
    if not dataclasses.is_dataclass(solver_class):
        return {}
    kinds = get_type_hints(solver_class)
    return {
        field.name: Parameter(
            kinds[field.name],
            None if field.default is dataclasses.MISSING else field.default,
            field.metadata.get("help", ""),
        )
        for field in dataclasses.fields(solver_class)
        if field.init
    }


def typed_parameters(solver: str, solver_class: type, given: Mapping[str, Any]) -> dict[str, Any]:
    """The given values in their fields' types, or an error that lists every problem."""
    known = parameters_of(solver_class) if given else {}
    typed, problems = {}, []
    for spelling, value in given.items():
        name = spelling.replace("-", "_")
        if name not in known:
            hint, others = suggestion(name, known), ", ".join(known) or "none"
            problems.append(f"{solver} has no parameter {spelling!r}{hint}. It has: {others}")
            continue
        try:
            typed[name] = _convert(value, known[name].kind)
        except (ValueError, KeyError):
            problems.append(f"{solver}: {name} must be {describe(known[name].kind)}, not {value!r}")
    if problems:
        raise InputError(*problems)
    return typed


def describe(kind: Any) -> str:
    if get_origin(kind) is Callable:
        return "a function"
    if get_origin(kind) is Literal:
        return " or ".join(map(str, get_args(kind)))
    if get_origin(kind) in (Union, UnionType):
        return " or ".join(map(describe, get_args(kind)))
    return "none" if kind is NoneType else _KINDS.get(kind, getattr(kind, "__name__", str(kind)))


def _convert(value: Any, kind: Any) -> Any:
    if get_origin(kind) is Literal:
        return {str(choice): choice for choice in get_args(kind)}[str(value)]
    if get_origin(kind) in (Union, UnionType):
        return _convert_to_any(value, get_args(kind))
    if kind is bool:
        return _WORDS[str(value).lower()]
    if kind in (int, float):
        fits = isinstance(value, (str, Integral if kind is int else Real))
        if not fits or isinstance(value, bool) or math.isnan(kind(value)):
            raise ValueError(value)
        return kind(value)
    if kind is str and not isinstance(value, str):
        raise ValueError(value)
    return value


def _convert_to_any(value: Any, kinds: tuple[Any, ...]) -> Any:
    if NoneType in kinds and str(value).lower() == "none":
        return None
    for kind in kinds:
        try:
            if kind is not NoneType:
                return _convert(value, kind)
        except (ValueError, KeyError):
            continue
    raise ValueError(value)


BUILT_IN = {
    "auto": "emlrp.solvers.auto:Auto",
    "exhaustive": "emlrp.solvers.enumeration:Exhaustive",
    "implicit": "emlrp.solvers.enumeration:Implicit",
    "transform": "emlrp.solvers.transform:Transform",
    "cbc": "emlrp.solvers.milp:Cbc",
    "highs": "emlrp.solvers.milp:Highs",
    "scip": "emlrp.solvers.milp:Scip",
    "cpsat": "emlrp.solvers.milp:CpSat",
    "exact": "emlrp.solvers.exact:Exact",
    "ga": "emlrp.solvers.ga:Genetic",
    "ga-binary": "emlrp.solvers.heuristics:BinaryGenetic",
    "pso": "emlrp.solvers.heuristics:ParticleSwarm",
}
PULP_PREFIX, PULP = "pulp:", "emlrp.solvers.milp:Pulp"
ENTRY_POINTS = "emlrp.solvers"

_registered: dict[str, type] = {}


def register(name: str, solver_class: type) -> None:
    """Add a method for this process. Raises `InputError` for a built-in name.

    Packages use the `emlrp.solvers` entry point instead.
    """
    if name in BUILT_IN:
        raise InputError(f"solver {name!r} is built in: choose another name")
    _registered[name] = solver_class


def names() -> list[str]:
    """Return the names of the built-in, registered and installed methods."""
    return list(dict.fromkeys([*BUILT_IN, *_registered, *_plug_ins()]))


def load(name: str) -> type:
    """Return a method's class. Raises `InputError` if unknown, and `Refused` if not importable."""
    if name in _registered:
        return _registered[name]
    target = PULP if name.startswith(PULP_PREFIX) else BUILT_IN.get(name) or _plug_ins().get(name)
    if target is None:
        known = names()
        hint = suggestion(name, known)
        raise InputError(f"there is no solver {name!r}{hint}. Choose from {', '.join(known)}")
    try:
        return resolve_name(target)
    except (ImportError, AttributeError) as error:
        raise Refused(f"solver {name} cannot be loaded: {error}") from error


def create(name: str, /, **parameters: Any) -> Solver:
    """Return a method with its parameters, which may be text. It raises what `load` does."""
    solver_class = load(name)
    if name.startswith(PULP_PREFIX):
        parameters["solver"] = name.removeprefix(PULP_PREFIX)
    return solver_class(**typed_parameters(name, solver_class, parameters))


def name_of(solver: object) -> str:
    """Return a solver object's name, for messages and records."""
    kind = type(solver)
    if kind.__name__ == PULP.partition(":")[2]:
        return PULP_PREFIX + vars(solver)["solver"]
    for name, target in BUILT_IN.items():
        module, _, class_name = target.partition(":")
        if kind.__name__ == class_name and kind.__module__.startswith(module):
            return name
    return next((name for name, known in _registered.items() if known is kind), kind.__name__)


@cache
def _plug_ins() -> dict[str, str]:
    from importlib.metadata import entry_points

    return {point.name: point.value for point in entry_points(group=ENTRY_POINTS)}
