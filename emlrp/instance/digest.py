"""A digest of content that is the same on every run."""

import hashlib
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np


def digest(*values: Any) -> str:
    """Return the first 16 hexadecimal digits of the values' SHA-256 hash."""
    state = hashlib.sha256()
    for chunk in _chunks(values):
        state.update(chunk)
    return state.hexdigest()[:16]


def _chunks(value: Any) -> Iterator[bytes]:
    if isinstance(value, np.ndarray) and value.dtype != object:
        yield repr(value.shape).encode()
        plain = value.astype("<f8") + 0.0  # this turns -0.0 into 0.0
        yield np.where(np.isnan(plain), np.nan, plain).tobytes()
    elif is_dataclass(value):
        yield from _chunks([getattr(value, f.name) for f in fields(value) if f.compare])
    elif isinstance(value, list | tuple | np.ndarray):
        if all(isinstance(part, str) for part in value):
            yield ascii(list(map(str, value))).encode()
        else:
            for part in value:
                yield from _chunks(part)
    else:
        yield ascii(float(value) if isinstance(value, int | float) else value).encode()
