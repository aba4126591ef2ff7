"""Travel between places. Places are numbered depots first, then sites."""

from dataclasses import dataclass

from emlrp.instance.parts import Floats


@dataclass(frozen=True, eq=False)
class Network:
    """Each leg's length and duration, from row to column; infinity where there is no way."""

    distance: Floats  # C-contiguous, with a zero diagonal
    time: Floats | None = None  # None where time follows from distance and the vehicle's speed

    def path(self, origin: int, destination: int) -> tuple[str, ...]:
        """The road nodes that a leg passes, ends included; empty where there are no roads."""
        return ()
