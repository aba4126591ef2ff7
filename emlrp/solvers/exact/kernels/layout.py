"""The arrays that the kernels read and write."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

BITS = 62  # of each word of a bit set, so that no word is negative
LEVELS = 256  # steps of load in a table of completion bounds

# What a row counts on each route from one of its depots.
ENTRIES = 0  # the legs that enter its members
LOAD = 1  # the load, in vehicles
PAIRS = 2  # every second stop at a member; a stop outside `memory` restarts the count

LABEL = np.dtype(
    [
        ("cost", "f8"),  # reduced
        ("load", "f8"),
        ("memory", "i8"),  # bits of the neighbours that may not come next
        ("site", "i4"),
        ("parent", "i4"),
    ],
    align=True,
)


class Routes(NamedTuple):
    depot: Array
    stops: Array  # route x position; the depot's place ends each row and pads it
    cost: Array
    load: Array


class Rows(NamedTuple):
    """lower <= what `kind` counts on the routes + opening @ open <= upper."""

    kind: Array
    depots: Array  # row x depot
    members: Array  # row x place, as is the next
    memory: Array
    opening: Array  # row x depot
    lower: Array
    upper: Array
    permanent: Array  # kept even when slack


class Rules(NamedTuple):
    """What a path must remember: recent sites (the ng-route rule) and odd counts of PAIRS rows."""

    weight: Array
    near: Array  # site x bit: the sites that it remembers, itself first
    bit_of: Array  # the inverse: place x place, or -1
    counts: Array  # place x word: bits of the priced PAIRS rows of which it is a member
    keeps: Array  # likewise, for their memories
    penalty: Array  # by bit


class Graph(NamedTuple):
    """One depot's legs at their reduced costs, in one direction."""

    legs: Array  # infinite where forbidden
    order: Array  # place x rank: the sites to try next, cheapest first
    capacity: float


class Labels(NamedTuple):
    """Room for partial routes. A site's bucket holds its undominated ones, cheapest first."""

    all: Array
    odd: Array  # label x word
    closed: Array  # the reduced cost with the leg home
    bucket: Array
    bucket_cost: Array
    bucket_memory: Array
    bucket_size: Array
    cheapest: Array  # site x level: the cheapest label made there
    reached: Array  # site x level: the least cost of arriving with at most that load
    used: Array  # place x place: legs that some label within the threshold took
