"""The one formula for passing a limit."""

from emlrp.compiled import inline


@inline
def excess_added(room: float, weight: float) -> float:
    """How much more a holder is overloaded once it takes a weight. Its room may be negative."""
    after = room - weight
    return (room if room < 0 else 0.0) - (after if after < 0 else 0.0)
