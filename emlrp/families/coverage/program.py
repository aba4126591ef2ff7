"""Coverage as a mixed 0-1 program."""

import numpy as np

from emlrp.errors import Refused
from emlrp.families.coverage.data import CoverageData, Reach, most_open, slots_of, with_one_more
from emlrp.instance.parts import Bools, Floats, Ints
from emlrp.model.opening import open_depots
from emlrp.program import Program
from emlrp.program.builder import Builder
from emlrp.program.expression import Linear
from emlrp.tolerances import ROUNDING

MOST_VARIABLES = 1_000_000
_NEGLIGIBLE = 1e-10  # of a zone's people


def coverage_program(data: CoverageData, reach: Reach, exact: bool = True) -> Program:
    """Return the program: minimise -covered or, with a share, the depots' price.

    Unless `exact`, it has only the level variables, and may overstate coverage.

    Raises:
        Refused: It would have more than `MOST_VARIABLES` variables.
    """
    builder = Builder()
    is_open = open_depots(builder, data.instance)
    zone, slot = slots_of(reach.cover)
    available = np.zeros((len(reach.gain), slot.max(initial=0) + 1))
    available[zone, slot] = reach.available[reach.cover.indices]
    uneven = ((available > 0) & (available != available[:, :1])).any(axis=1)
    covered = _by_levels(builder, is_open, reach, -np.sort(-available)[:, : most_open(data)])
    if exact and uneven.any():
        zones = np.flatnonzero(uneven)
        true = _by_chances(builder, is_open, reach, zones)
        builder.at_most("best_case", true, covered[zones])
        covered = Linear.join([covered[np.flatnonzero(~uneven)], true])
    if data.share is None:
        return builder.build(covered.sum(-1.0), data.instance.name)
    if data.share == 1:
        _everyone(builder, is_open, reach)
    builder.at_least("share", covered.sum(), data.target * (1 - ROUNDING / 2))
    return builder.build(is_open.sum(data.price), data.instance.name)


def _by_levels(builder: Builder, is_open: Linear, reach: Reach, best_first: Floats) -> Linear:
    """level[z, n] says that zone z has n open depots, and earns what its n-th best would add.

    That is exact where a zone's depots are equally available, and an upper bound elsewhere.
    Where a later level earns more than an earlier one, levels are 0-1 and taken in order.
    """
    chances, earns = reach.nobody_free(), np.zeros(best_first.shape)
    for count, available in enumerate(best_first.T):
        earns[:, count] = available * (chances * reach.gain).sum(axis=1)
        chances = with_one_more(chances, available)
    ahead = earns[:, ::-1].cumsum(axis=1)[:, ::-1]
    zone, level = np.nonzero(ahead > _NEGLIGIBLE * earns.sum(axis=1, keepdims=True))
    rising = np.any(earns[:, 1:] > earns[:, :-1], axis=1)[zone]
    _refuse_size(len(zone))
    reached = builder.variables("level", len(zone), whole=rising)
    builder.at_most("depots", reached.group(zone, len(earns)), is_open.mix(reach.cover))
    later = np.flatnonzero(rising & (level > 0))
    builder.at_most("in_order", reached[later], reached[later - 1])
    return (reached * earns[zone, level]).group(zone, len(earns))


def _by_chances(builder: Builder, is_open: Linear, reach: Reach, zones: Ints) -> Linear:
    """Each zone tries its depots in turn, which is exact for any availabilities.

    chance[z, t, c] is the chance that c of its first t depots are open and free, and
    tried[z, t, c] <= chance[z, t, c], with sum over c of tried[z, t, c] <= open[t], is the part
    of it that meets an open depot. The share `available` of that moves on to c + 1.
    """
    cover, depth = reach.cover[zones], reach.gain.shape[1]
    zone, slot = slots_of(cover)
    _refuse_size(2 * len(zone) * depth)
    entry, count = np.divmod(np.arange(len(zone) * depth), depth)
    possible = count <= slot[entry]
    first = slot[entry] == 0
    chance = builder.variables("chance", len(entry), first & possible, possible, whole=False)
    tried = builder.variables("tried", len(entry), upper=possible, whole=False)
    builder.at_most("tried_chance", tried, chance)
    builder.at_most("tried_open", tried.group(entry, len(zone)), is_open[cover.indices])
    moved, later = tried * reach.available[cover.indices][entry], np.flatnonzero(~first)
    before = later - depth
    arriving = moved[np.maximum(before - 1, 0)] * (count[later] > 0)
    builder.equal("next_chance", chance[later], chance[before] - moved[before] + arriving)
    return (moved * reach.gain[zones[zone[entry]], count]).group(zone[entry], len(zones))


def _everyone(builder: Builder, is_open: Linear, reach: Reach) -> None:
    """Add the rows of set covering, which unlike the total do not depend on a tolerance."""
    needed = reach.gain.shape[1] - (reach.gain[:, ::-1] > 0).argmax(axis=1)
    builder.at_least("everyone", is_open.mix(reach.cover), needed)


def _refuse_size(variables: int) -> None:
    if variables > MOST_VARIABLES:
        raise Refused(
            f"this coverage program has {variables:,} variables, and the limit is "
            f"{MOST_VARIABLES:,}. Use ga."
        )


def opened_in(values: Floats, data: CoverageData) -> Bools:
    """Return which depots a solution opens."""
    return values[: len(data.available)] > 0.5
