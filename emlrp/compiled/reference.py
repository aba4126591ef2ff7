"""Lets kernels share nested dataclasses by reference, and assign to their fields.

numba passes a tuple by value, which for dozens of arrays makes every call, and compiling, slow.
Here a dataclass crosses into a kernel as nested tuples, and is copied once to the kernel's stack.
"""

import zlib
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any, TypeVar, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import impl_ret_borrowed
from numba.core.registry import cpu_target
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    intrinsic,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
)

from emlrp.compiled.plain import PLAIN_PYTHON, checked_copy

T = TypeVar("T")
WORD = ir.IntType(64)


class Reference(types.Type):
    """Points at a block that holds every field of a dataclass, each on a word boundary."""

    forward_indices = True  # functions that take one never index an array from its end

    def __init__(self, layout: Any, packed: Any) -> None:
        self.words = 0
        self.fields: dict[str, tuple[int, Any]] = {}
        context = cpu_target.target_context
        for field, kind in zip(fields(layout), packed, strict=True):
            if is_dataclass(field.type):
                kind = Reference(field.type, kind)
                words = kind.words
            else:
                words = -(-context.get_abi_sizeof(context.get_value_type(kind)) // 8)
            self.fields[field.name] = (self.words, kind)
            self.words += words
        # The name goes into every symbol, so it must be short, and the same in every process.
        super().__init__(f"{layout.__name__}{zlib.crc32(str(self.fields).encode())}")

    def address(self, context: Any, builder: Any, block: Any, field: str) -> Any:
        offset, kind = self.fields[field]
        word = builder.gep(block, [WORD(offset)], inbounds=True)
        if isinstance(kind, Reference):
            return word
        return builder.bitcast(word, context.get_value_type(kind).as_pointer())

    def store(self, context: Any, builder: Any, block: Any, packed: Any) -> None:
        values = cgutils.unpack_tuple(builder, packed)
        for (field, (_, kind)), value in zip(self.fields.items(), values):
            address = self.address(context, builder, block, field)
            if isinstance(kind, Reference):
                kind.store(context, builder, address, value)
            else:
                builder.store(value, address)


@register_model(Reference)
class _Pointer(models.PrimitiveModel):
    def __init__(self, manager: Any, reference: Reference) -> None:
        super().__init__(manager, reference, WORD.as_pointer())


@infer_getattr
class _Fields(AttributeTemplate):
    key = Reference

    def generic_resolve(self, reference: Reference, field: str) -> Any:  # type: ignore[override]
        return reference.fields[field][1] if field in reference.fields else None


@lower_getattr_generic(Reference)
def _read(context: Any, builder: Any, reference: Reference, block: Any, field: str) -> Any:
    kind, address = reference.fields[field][1], reference.address(context, builder, block, field)
    if isinstance(kind, Reference):
        return address
    return impl_ret_borrowed(context, builder, kind, builder.load(address))


@lower_setattr_generic(Reference)
def _write(context: Any, builder: Any, signature: Any, arguments: Any, field: str) -> None:
    (reference, given), (block, value) = signature.args, arguments
    value = context.cast(builder, value, given, reference.fields[field][1])
    builder.store(value, reference.address(context, builder, block, field))


def pack(state: Any) -> Any:
    """Return a dataclass in the form in which a kernel receives it.

    Arrays are shared, so the caller sees what the kernel writes to them. Numbers are copied.
    """
    if PLAIN_PYTHON:
        return checked_copy(state)
    layout: Any = type(state)
    return tuple([convert(getattr(state, name)) for name, convert in _converters(layout)])


@cache
def _converters(layout: Any) -> list[tuple[str, Any]]:
    return [(field.name, _converter(field.type)) for field in fields(layout)]


def _converter(kind: Any) -> Any:
    # A number takes its declared type, since numba would compile again for an int in a float.
    if kind in (float, int, bool):
        return kind
    return pack if is_dataclass(kind) else lambda value: value


def unpacker(layout: type[T]) -> Callable[[Any], T]:
    """Return the function with which a kernel turns a packed `layout` into a reference.

    The reference must not outlive the kernel's call.
    """
    if PLAIN_PYTHON:
        return lambda packed: packed

    def unpack(_: Any, packed: Any) -> Any:
        reference = Reference(layout, packed)

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            block = cgutils.alloca_once(builder, WORD, size=reference.words)
            reference.store(context, builder, block, arguments[0])
            return block

        return reference(packed), emit

    return cast(Callable[[Any], T], intrinsic(unpack))
