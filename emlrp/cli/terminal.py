"""The process's streams, clock and exit status."""

import io
import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from typing import Any

from emlrp import clock
from emlrp.errors import EmlrpError, InputError, Refused

NO_PLAN, BAD_REQUEST = 1, 2
MOST_PROBLEMS = 200
_INTERRUPTED = "interrupted before there was a result"

_began = [clock.now()]


def began() -> float:
    """Return when this command began on `emlrp.clock`, counting imports for a process's first."""
    return _began.pop() if _began else clock.now()


class _Stopped(KeyboardInterrupt):
    """A signal came while no search was running."""

    raised = False  # a library may turn it into another error, as when its import is cut short


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    """Treat SIGTERM as Ctrl-C, and end with a plain message if either comes outside a search."""

    def stop(*_: object) -> None:
        _Stopped.raised = True
        raise _Stopped

    def as_ctrl_c(number: int, frame: Any) -> None:
        handler = signal.getsignal(signal.SIGINT)  # a search installs its own
        (handler if callable(handler) else stop)(number, frame)

    before = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        if before[signal.SIGINT] != signal.SIG_IGN:  # as it is for a shell's background job
            signal.signal(signal.SIGINT, stop)
        signal.signal(signal.SIGTERM, as_ctrl_c)
        yield
    except BaseException as error:
        # typer turns Ctrl-C into a silent exit with status 130.
        exits = isinstance(error, SystemExit) and error.code != 130
        if exits or not _Stopped.raised or os.environ.get("EMLRP_DEBUG"):
            raise
        tell(f"emlrp: {_INTERRUPTED}")
        sys.exit(NO_PLAN)
    finally:
        for number, handler in before.items():  # the exit itself may be cut short, in silence
            signal.signal(number, signal.SIG_IGN if handler == signal.SIG_IGN else signal.SIG_DFL)


class _StandardOutput(io.FileIO):
    """Remembers a failed write, as to a full disk, so that the command still saves its files."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        try:
            return len(data) if self.failure else super().write(data)
        except BrokenPipeError:
            raise
        except OSError as error:
            _StandardOutput.failure = error
            return len(data)


def report_lost_output() -> None:
    """Exit with a message if standard output could not be written."""
    with suppress(AttributeError, OSError, ValueError):  # it may be absent, or closed
        sys.stdout.flush()
    if failure := _StandardOutput.failure:
        tell(f"emlrp: standard output cannot be written: {failure.strerror or failure}")
        sys.exit(BAD_REQUEST)


def own_streams() -> None:
    """Keep standard output for what Python prints: solver libraries print to its descriptor."""
    if sys.stdout is sys.__stdout__ and isinstance(sys.stdout, io.TextIOWrapper) and sys.stderr:
        # A Windows console needs the stream that `open` chooses, and it cannot be full.
        raw = os.fdopen(os.dup(1), "wb", 0) if os.isatty(1) else _StandardOutput(os.dup(1), "w")
        sys.stdout = io.TextIOWrapper(
            io.BufferedWriter(raw), sys.stdout.encoding, "backslashreplace", line_buffering=True
        )
        os.dup2(2, 1)


def plain_warnings() -> None:
    """Print a warning as its message, without the file and line of code that raised it."""
    warnings.showwarning = lambda message, *_, **__: tell(f"Warning: {message}")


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
    if isinstance(error, KeyboardInterrupt) or _Stopped.raised:
        return [_INTERRUPTED]
    if isinstance(error, MemoryError):
        return ["out of memory. Try a smaller case, or --solver ga."]
    return [f"internal error ({type(error).__name__}: {error}). EMLRP_DEBUG=1 shows where."]
