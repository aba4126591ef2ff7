"""Lets kernels pass named tuples by reference and assign to their fields.

numba passes a tuple by value, which for dozens of arrays makes every call, and compiling, slow.
"""

import zlib
from typing import Any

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

WORD = ir.IntType(64)


class Reference(types.Type):
    """Points at a block that holds every field of some named tuples, each on a word boundary."""

    forward_indices = True  # functions that take one never index an array from its end

    def __init__(self, context: Any, parts: Any) -> None:
        self.parts, self.words = parts, 0
        self.fields: dict[str, tuple[int, Any]] = {}
        for part in parts:
            for field, kind in zip(part.fields, part):
                self.fields[field] = (self.words, kind)
                self.words += -(-context.get_abi_sizeof(context.get_value_type(kind)) // 8)
        # The name goes into every symbol, so it must be short, and the same in every process.
        super().__init__(f"Reference{zlib.crc32(str(parts).encode())}")

    @property
    def key(self) -> Any:
        return self.parts

    def address(self, context: Any, builder: Any, block: Any, field: str) -> Any:
        offset, kind = self.fields[field]
        word = builder.gep(block, [WORD(offset)], inbounds=True)
        return builder.bitcast(word, context.get_value_type(kind).as_pointer())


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
    value = builder.load(reference.address(context, builder, block, field))
    return impl_ret_borrowed(context, builder, reference.fields[field][1], value)


@lower_setattr_generic(Reference)
def _write(context: Any, builder: Any, signature: Any, arguments: Any, field: str) -> None:
    (reference, given), (block, value) = signature.args, arguments
    value = context.cast(builder, value, given, reference.fields[field][1])
    builder.store(value, reference.address(context, builder, block, field))


def _by_reference(_: Any, parts: Any) -> Any:
    """A reference to a copy on the caller's stack. It must not outlive that call."""
    reference = Reference(cpu_target.target_context, parts)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        block = cgutils.alloca_once(builder, WORD, size=reference.words)
        for part, values in zip(parts, cgutils.unpack_tuple(builder, arguments[0])):
            for field, value in zip(part.fields, cgutils.unpack_tuple(builder, values)):
                builder.store(value, reference.address(context, builder, block, field))
        return block

    return reference(parts), emit


by_reference: Any = intrinsic(_by_reference)
