"""The process's streams, clock and exit status."""

import io
import os
import sys
from collections.abc import Callable
from functools import wraps
from typing import Any

from emlrp import clock
from emlrp.errors import EmlrpError, InputError, Refused

NO_PLAN, BAD_REQUEST = 1, 2
MOST_PROBLEMS = 200

_began = [clock.now()]


def began() -> float:
    """When this command began, on `emlrp.clock`: for a process's first, before its imports."""
    return _began.pop() if _began else clock.now()


def own_streams() -> None:
    """Keep standard output for what Python prints: solver libraries print to its descriptor."""
    if sys.stdout is sys.__stdout__ and isinstance(sys.stdout, io.TextIOWrapper) and sys.stderr:
        sys.stdout = os.fdopen(os.dup(1), "w", 1, sys.stdout.encoding, "backslashreplace")
        os.dup2(2, 1)


def tell(message: str) -> None:
    print(message, file=sys.stderr)


def guarded(command: Callable[..., None]) -> Callable[..., None]:
    """Turn every error into a message and an exit status. EMLRP_DEBUG=1 keeps tracebacks."""
    import typer

    @wraps(command)
    def run(*arguments: Any, **options: Any) -> None:
        try:
            command(*arguments, **options)
        except (typer.Exit, BrokenPipeError):
            raise
        except (Exception, KeyboardInterrupt) as error:
            if os.environ.get("EMLRP_DEBUG"):
                raise
            for line in _explain(error):
                tell(f"emlrp: {line}")
            bad_request = isinstance(error, (InputError, Refused, MemoryError))
            raise typer.Exit(BAD_REQUEST if bad_request else NO_PLAN) from error

    return run


def _explain(error: BaseException) -> list[str]:
    if isinstance(error, InputError):
        hidden = len(error.problems) - MOST_PROBLEMS
        return [*error.problems[:MOST_PROBLEMS], *[f"... and {hidden:,} more"] * (hidden > 0)]
    if isinstance(error, EmlrpError):
        return [str(error)]
    if isinstance(error, KeyboardInterrupt):
        return ["interrupted before there was a result"]
    if isinstance(error, MemoryError):
        return ["out of memory. Try a smaller case, or --solver ga."]
    return [f"internal error ({type(error).__name__}: {error}). EMLRP_DEBUG=1 shows where."]
