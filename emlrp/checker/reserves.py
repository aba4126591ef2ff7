"""A protected plan's own worst case: the room that its trips and depots must keep free."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from emlrp.instance.parts import Floats
from emlrp.instance.planning import Protection

if TYPE_CHECKING:
    from emlrp.checker.ledger import Trip


def reserve(protection: Protection | None, trips: Sequence["Trip"], sizes: Floats) -> Floats:
    """The most that these trips' sites can add together, by each column of item x measure."""
    if protection is None or not trips:
        return np.zeros(sizes.shape[1])
    stops = np.concatenate([trip.sites for trip in trips]).astype(int)
    sites, site = np.unique(stops, return_inverse=True)
    delivered = np.zeros((len(sites), len(sizes)))
    np.add.at(delivered, site, np.concatenate([trip.delivered for trip in trips]))
    rises = np.sort(delivered * protection.rate[sites] @ sizes, axis=0)[::-1]
    return np.clip(protection.gamma - np.arange(len(sites)), 0, 1) @ rises
