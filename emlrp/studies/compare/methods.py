"""The methods that a study compares: names, presets and solver objects."""

import inspect
import sys
import sysconfig
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, is_dataclass, replace
from pathlib import Path
from typing import Any

import cloudpickle

from emlrp.errors import InputError, Refused
from emlrp.instance.digest import digest
from emlrp.solvers import presets, registry
from emlrp.solvers.protocol import ModelSolver, ProgramSolver
from emlrp.studies.compare.cases import distinct


@dataclass(frozen=True)
class StudyMethod:
    """One method of a comparison, with its solver as bytes."""

    name: str
    summary: str = ""
    fingerprint: str = ""
    pickled: bytes = field(default=b"", repr=False)
    refusal: str = ""  # why it cannot be loaded
    settings: tuple[tuple[str, str], ...] = ()  # its parameters, which tell variants apart


def gather_methods(given: Any) -> list[StudyMethod]:
    """Return the methods in "a,b", in a list, or in a dict by the names to show.

    A member of a list may be a variant: a dict of `solver`, its parameters and perhaps a `name`.

    Raises:
        InputError: A method or a parameter is unknown, or there is no method.
    """
    if isinstance(given, str):
        given = [name.strip() for name in given.split(",") if name.strip()]
    if isinstance(given, Mapping):
        labelled = list(given.items())
    else:
        labelled = [
            (None, spec) for spec in (given if isinstance(given, list | tuple) else [given])
        ]
    methods: list[StudyMethod] = []
    problems: list[str] = []
    for label, spec in labelled:
        try:
            method = _method(spec)
            methods.append(method if label is None else replace(method, name=str(label)))
        except InputError as error:
            problems += error.problems
    if problems or not methods:
        raise InputError(*problems or ["name at least one solver, as in highs,ga"])
    methods = list(dict.fromkeys(methods))
    names = distinct([_variant_name(method, methods) for method in methods])
    return [replace(method, name=name) for method, name in zip(methods, names)]


def _variant_name(method: StudyMethod, methods: list[StudyMethod]) -> str:
    """Return a method's name, with the parameters that tell it from others of that name."""
    namesakes = [other.settings for other in methods if other.name == method.name]
    own = [f"{k}={v}" for k, v in method.settings if any((k, v) not in s for s in namesakes)]
    return f"{method.name} ({', '.join(own)})" if own else method.name


def _method(spec: Any) -> StudyMethod:
    if isinstance(spec, str | Path | Mapping):
        parameters = dict(spec) if isinstance(spec, Mapping) else {"solver": spec}
        if not isinstance(parameters.get("solver"), str | Path):
            raise InputError(f'a variant names its method, as in solver = "ga", not {spec!r}')
        preset = presets.resolve(parameters.pop("solver"))
        name = str(parameters.pop("name", preset.name))
        try:
            solver = registry.create(preset.solver, **(preset.parameters | parameters))
        except Refused as error:
            return StudyMethod(name, refusal=str(error))
        return _of(name, solver, preset)
    if isinstance(spec, type) or not isinstance(spec, ModelSolver | ProgramSolver):
        raise InputError(f"a solver is a name, a preset file or a solver object, not {spec!r}")
    return _of(registry.name_of(spec), spec)


def _of(name: str, solver: Any, preset: presets.Preset | None = None) -> StudyMethod:
    kind = type(solver)
    if is_dataclass(kind) and getattr(solver, "assist", False) is None:
        solver = replace(solver, assist=False)  # so that no other method's work is counted
    try:
        pickled = _portable(solver)
    except Exception as error:
        raise InputError(f"solver {name} cannot be sent to another process: {error}") from error
    source = pickled  # a class that was typed into a notebook has no file
    with suppress(OSError, TypeError):
        source = Path(inspect.getfile(kind)).read_bytes()
    settings = getattr(solver, "__dict__", {})
    summary = solver.supports.summary
    if preset and name != preset.solver:
        summary = f"{preset.solver}: {summary}"
    if settings:
        summary += f" ({', '.join(f'{key} = {value}' for key, value in settings.items())})"
    shown = tuple(
        (k, str(v)) for k, v in settings.items() if isinstance(v, str | int | float | None)
    )
    fingerprint = digest(kind.__qualname__, repr(settings), source)
    return StudyMethod(name, summary, fingerprint, pickled, settings=shown)


def _portable(solver: Any) -> bytes:
    """Pickle a solver. One from the user's own file includes its code, which workers lack."""
    module = sys.modules.get(type(solver).__module__)
    file = Path(getattr(module, "__file__", None) or "")
    installed = file.is_relative_to(sysconfig.get_path("purelib"))
    if module and not installed and not module.__name__.startswith("emlrp."):
        cloudpickle.register_pickle_by_value(module)
        try:
            with suppress(TypeError):  # its module holds a lock or the like, so it goes by name
                return cloudpickle.dumps(solver)
        finally:
            cloudpickle.unregister_pickle_by_value(module)
    return cloudpickle.dumps(solver)
