"""How every numba kernel is declared, cached and announced.

All code that relies on numba's internals is in this package.
"""

import hashlib
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numba.core import event

from emlrp import clock
from emlrp.compiled.caching import cache_for
from emlrp.compiled.linking import compile_as_part
from emlrp.compiled.plain import PLAIN_PYTHON

F = TypeVar("F", bound=Callable[..., Any])

# Converts a narrow or unsigned integer in a kernel, so that a variable keeps one type.
wide = cast(Callable[[Any], int], np.int64)


def kernel(function: F) -> F:
    """An entry point called from Python: cached on disk, and run without the GIL."""
    if PLAIN_PYTHON:
        return function
    # numba's cache misses edits to a callee in another file, so the name carries their digest.
    function.__qualname__ += "_" + _digest(Path(function.__code__.co_filename).parent)
    compiled = njit(  # type: ignore[call-overload]
        nogil=True, error_model="numpy", no_cfunc_wrapper=True
    )(function)
    compiled._cache = cache_for(function)
    return cast(F, compiled)


def step(function: F) -> F:
    """A part of a kernel. It cannot allocate arrays or be called from Python."""
    return function if PLAIN_PYTHON else cast(F, compile_as_part(function, inline=False))


def inline(function: F) -> F:
    """A `step` that is short, or has one caller, and is compiled into its callers."""
    return function if PLAIN_PYTHON else cast(F, compile_as_part(function, inline=True))


@cache
def _digest(folder: Path) -> str:
    sources = (path.read_bytes() for path in sorted(folder.glob("*.py")))
    return hashlib.sha256(b"".join(sources)).hexdigest()[:8]


class _Announcer(event.Listener):
    """Stops the clock for each compilation. Loading from the cache raises no event."""

    depth = 0
    announced = False

    def on_start(self, _: event.Event) -> None:
        if self.depth == 0:
            clock.pause()
        self.depth += 1
        if not self.announced and _.data["dispatcher"].py_func.__module__.startswith("emlrp"):
            self.announced = True
            print("Compiling for this machine, once. The time limit waits.", file=sys.stderr)

    def on_end(self, _: event.Event) -> None:
        self.depth -= 1
        if self.depth == 0:
            clock.resume()


event.register("numba:compile", _Announcer())
