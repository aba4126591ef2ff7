"""Candidate routes as arrays. A column is one trip or, for a chained base, one journey."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from emlrp.instance.parts import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Columns:
    base: Ints  # a position in Scope.bases
    cost: Floats  # of travel alone
    arrival: Floats  # the sum over its sites of priority x the time of its last stop there
    latest: Floats
    length: Ints  # its number of stops
    site: Ints  # by stop, column after column, as are the next two
    starts_trip: Bools  # the stop is the first of a trip
    time: Floats

    @classmethod
    def join(cls, parts: Sequence["Columns"]) -> "Columns":
        kinds = (int, float, float, float, int, int, bool, float)
        return cls(
            *(
                np.concatenate([np.zeros(0, kind), *(getattr(part, each.name) for part in parts)])
                for each, kind in zip(fields(cls), kinds)
            )
        )

    def __len__(self) -> int:
        return len(self.base)

    def only(self, kept: Bools) -> "Columns":
        stops = kept[self.owner]
        by_column = (self.base, self.cost, self.arrival, self.latest, self.length)
        parts: list[Any] = [part[kept] for part in by_column]
        return Columns(*parts, *(part[stops] for part in (self.site, self.starts_trip, self.time)))

    @cached_property
    def owner(self) -> Ints:
        """By stop: its column."""
        return np.repeat(np.arange(len(self)), self.length)

    @cached_property
    def first(self) -> Ints:
        """By column: its first stop."""
        return np.cumsum(self.length) - self.length

    def stops_by(self, key: Ints, size: int) -> sparse.csr_array:
        """Return, by key and column, how many of the column's stops have that key."""
        entries = (np.ones(len(key)), key, np.append(self.first, len(key)))
        return sparse.csc_array(entries, shape=(size, len(self))).tocsr()

    def trips(self, column: int | np.integer) -> list[list[int]]:
        stops = slice(self.first[column], self.first[column] + self.length[column])
        cuts = np.flatnonzero(self.starts_trip[stops])[1:]
        return [trip.tolist() for trip in np.split(self.site[stops], cuts)]

    def like(self, base: int, sites: Iterable[int]) -> Ints:
        """Return the columns of a base that have these stops, in any order."""
        wanted = np.sort(list(sites))
        columns = np.flatnonzero((self.base == base) & (self.length == len(wanted)))
        stops = self.site[self.first[columns, None] + np.arange(len(wanted))]
        return columns[(np.sort(stops, axis=1) == wanted).all(axis=1)]
