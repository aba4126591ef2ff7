"""Methods by name. A method's module is imported when it is first asked for."""

from functools import cache
from pkgutil import resolve_name
from typing import Any

from emlrp.errors import InputError, Refused
from emlrp.solvers.parameters import typed_parameters
from emlrp.solvers.protocol import Solver
from emlrp.wording import suggestion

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
