"""A solver's parameters are its dataclass fields. `field(metadata={"help": ...})` describes one."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Any, Literal, NamedTuple, Union, get_args, get_origin, get_type_hints

from emlrp.errors import InputError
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
