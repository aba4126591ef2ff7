"""Runs kernels as plain Python, with bounds checks, when `NUMBA_DISABLE_JIT=1` is set.

That is some hundred times slower, but a debugger can step through a kernel.
"""

from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np
from numba import config

PLAIN_PYTHON = bool(config.DISABLE_JIT)  # type: ignore[attr-defined]


class _Record(np.void):  # type: ignore[misc]
    """Has its fields as attributes, even those that NumPy's own attributes would hide."""

    def __getattribute__(self, name: str) -> Any:
        if name in super().__getattribute__("dtype").fields:
            return _widened(self[name])
        return super().__getattribute__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value


class CheckedArray(np.ndarray):
    """Refuses a negative index, which a compiled step would read as a very large one."""

    def __getitem__(self, index: Any) -> Any:
        return _widened(super().__getitem__(_forward(index)))

    def __setitem__(self, index: Any, value: Any) -> None:
        super().__setitem__(_forward(index), value)


def _widened(value: Any) -> Any:
    """Compiled code does arithmetic on narrow integers in 64 bits, and NumPy does not."""
    return np.int64(value) if isinstance(value, np.integer) and value.itemsize < 8 else value


def _forward(index: Any) -> Any:
    for axis in index if isinstance(index, tuple) else (index,):
        if isinstance(axis, int | np.integer) and axis < 0:
            raise IndexError(f"negative index {index}")
    return index


def checked_copy(value: Any) -> Any:
    """Return a copy of nested dataclasses that views their arrays as a compiled step does."""
    if is_dataclass(value) and not isinstance(value, type):
        parts = {field.name: checked_copy(getattr(value, field.name)) for field in fields(value)}
        return replace(value, **parts)
    if isinstance(value, np.ndarray):
        records = np.dtype((_Record, value.dtype)) if value.dtype.names else value.dtype
        return value.view(records, CheckedArray)
    return value
