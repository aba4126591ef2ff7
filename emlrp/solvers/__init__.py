"""The methods, behind one protocol."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from emlrp.solvers.solving import solve

__all__ = ["solve"]


def __getattr__(name: str) -> Any:
    # Worker processes import this package and need none of what `solve` imports.
    if name != "solve":
        raise AttributeError(f"module 'emlrp.solvers' has no attribute {name!r}")
    from emlrp.solvers.solving import solve

    return solve
