"""A program's "choose exactly one" groups, and how many combinations they allow."""

import math
import random
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from emlrp.program import Program
from emlrp.solvers.enumeration.depth_first import whole_bounds
from emlrp.solvers.enumeration.kernels.domain import Ints

COUNTING_STEPS = 4_000_000  # beyond these, the count is estimated from a sample


class Count(NamedTuple):
    number: int
    exact: bool

    def __str__(self) -> str:
        if self.exact and self.number < 10**18:
            return f"{self.number:,}"
        exponent = math.log10(max(self.number, 1))
        return f"about {10 ** (exponent % 1):.1f}e{int(exponent)}"

    def stats(self) -> dict[str, int | str]:
        """Return the count for `stats`, as text if it is too large for a JSON float."""
        return {"combinations": self.number if self.number < 10**300 else str(self)}


@dataclass(frozen=True)
class Groups:
    """A program's "choose exactly one" rows. They may overlap, as in set partitioning.

    Group g is opened by the variables `members[start[g]:start[g + 1]]`: those that lie in no
    earlier group. `covers` lists, for each member in turn, all the groups that it lies in.
    """

    rows: Ints
    start: Ints
    members: Ints
    covers: sparse.csr_array
    loose: Ints  # free 0-1 variables in no group, each of which doubles the count

    @staticmethod
    def of(program: Program) -> "Groups":
        lower, upper = whole_bounds(program)
        binary = program.whole & (lower >= 0) & (upper <= 1)
        entries = program.tidy_matrix().tocoo()
        one = program.row_upper
        plain = binary[entries.col] & (lower[entries.col] == 0) & (entries.data == one[entries.row])
        is_group = (program.row_lower == one) & (one != 0)
        is_group[entries.row[~plain]] = False
        free = np.flatnonzero(binary & (lower < upper))
        covers = entries.tocsr()[np.flatnonzero(is_group)][:, free].T.tocsr()
        covers.sort_indices()
        grouped = np.flatnonzero(np.diff(covers.indptr))
        first = covers.indices[covers.indptr[grouped]]
        order = np.argsort(first, kind="stable")
        return Groups(
            rows=np.flatnonzero(is_group),
            start=np.searchsorted(first[order], np.arange(covers.shape[1] + 1)).astype(np.int64),
            members=free[grouped[order]].astype(np.int64),
            covers=covers[grouped[order]],
            loose=np.delete(free, grouped).astype(np.int64),
        )

    def count(self) -> Count:
        """Count by dynamic programming over the sets of later groups already covered."""
        ways, exact, steps = {0: 1}, True, COUNTING_STEPS
        sampler, groups = random.Random(0), len(self.start) - 1
        for group in range(groups):
            share = max(steps // 2, COUNTING_STEPS // (4 * groups))
            options, all_options = _thinned(self._options(group), max(share // 100, 100), sampler)
            uncovered = {covered: n for covered, n in ways.items() if not covered & 1}
            kept = max(share // max(len(options), 1), 20)
            uncovered, all_ways = _thinned(uncovered, kept, sampler)
            ways, all_carried = _thinned(
                {covered >> 1: n for covered, n in ways.items() if covered & 1}, share, sampler
            )
            for covered, n in uncovered.items():
                for option, alike in options.items():
                    if not covered & option:
                        after = (covered | option) >> 1
                        ways[after] = ways.get(after, 0) + n * alike
            exact &= all_options and all_ways and all_carried
            steps -= len(uncovered) * len(options) + 5 * len(ways)
        return Count(ways.get(0, 0) << len(self.loose), exact)

    def _options(self, group: int) -> dict[int, int]:
        """Count the members that cover each set of groups, given as bits from this group on."""
        ends = self.covers.indptr[self.start[group] : self.start[group + 1] + 1]
        bits = [1 << later for later in (self.covers.indices[ends[0] : ends[-1]] - group).tolist()]
        cuts = (ends - ends[0]).tolist()
        return Counter(sum(bits[cuts[k] : cuts[k + 1]]) for k in range(len(cuts) - 1))


def _thinned(ways: dict[int, int], most: int, rng: random.Random) -> tuple[dict[int, int], bool]:
    """Sample at most `most` entries with the same expected counts. Also tell if none was lost."""
    if len(ways) <= most:
        return ways, True
    total = sum(ways.values())
    drawn = Counter(rng.choices(list(ways), [n / total for n in ways.values()], k=most))
    return {key: max(total * times // most, 1) for key, times in drawn.items()}, False
