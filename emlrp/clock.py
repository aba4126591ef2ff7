"""A clock that stands still while numba compiles, so that compiling is never charged to a limit."""

import time

_stood_still = 0.0
_standing_since: float | None = None


def now() -> float:
    """Return the seconds since an arbitrary moment, less the time spent compiling."""
    return (_standing_since or time.perf_counter()) - _stood_still


def processor_time() -> float:
    """Return the processor seconds that this process has used, less the time spent compiling."""
    return time.process_time() - (time.perf_counter() - now())


def pause() -> None:
    """Stop the clock."""
    global _standing_since
    _standing_since = time.perf_counter()


def resume() -> None:
    """Start the clock again."""
    global _stood_still, _standing_since
    _stood_still += time.perf_counter() - (_standing_since or time.perf_counter())
    _standing_since = None
