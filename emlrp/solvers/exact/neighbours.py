"""The ng-route rule: a route may return to a site only after a stop that forgets it."""

import numpy as np

from emlrp.solvers.exact.classic import Classic
from emlrp.solvers.exact.kernels.layout import Routes
from emlrp.solvers.exact.tables import tours_of

_AT_FIRST = 8
_MOST = 24


class Neighbours:
    def __init__(self, case: Classic) -> None:
        self.case, places = case, case.sites + 1
        self.near = np.zeros((places, _MOST), np.int16)
        self.bit_of = np.full((places, places), -1, np.int8)
        self._count = np.zeros(places, int)
        legs = case.legs[np.argmax(case.room), :-1, :-1]
        nearest = np.argsort(np.minimum(legs, legs.T), axis=1, kind="stable")[:, : _AT_FIRST - 1]
        for site, others in enumerate(nearest):
            for other in (site, *others):
                self._remember(site, other)

    def forbid_cycles(self, routes: Routes) -> bool:
        """Rule out the shortest cycle of each route. Returns whether anything changed."""
        before = self._count.sum()
        for _, stops in tours_of(self.case, routes):
            cycles = [
                stops[start : stops.index(site, start + 1)]
                for start, site in enumerate(stops)
                if site in stops[start + 1 :]
            ]
            cycle = min(cycles, key=len, default=[])
            if (self._count[cycle[1:]] < _MOST).all():
                for site in cycle[1:]:
                    self._remember(site, cycle[0])
        return bool(self._count.sum() > before)

    def _remember(self, site: int, other: int) -> None:
        if self.bit_of[site, other] < 0:
            self.near[site, self._count[site]], self.bit_of[site, other] = other, self._count[site]
            self._count[site] += 1
