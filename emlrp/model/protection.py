"""Room kept free for demand that may rise, under `budget:G` (Bertsimas and Sim).

The largest sum of any G rises is the least of G * level + the sum of their excesses over it.
"""

import numpy as np

from emlrp.instance.parts import Floats, Ints
from emlrp.model.routing import Cargo
from emlrp.model.scope import Scope
from emlrp.program.builder import Builder
from emlrp.program.expression import Linear


def loads_with_reserve(
    builder: Builder, scope: Scope, name: str, cargo: Cargo, size: Floats, holder: Ints, count: int
) -> Linear:
    """Return the load of each holder, a trip or a depot, with its G largest rises added.

    `size` and `holder` are by quantity; those with a negative holder are left out.
    """
    load = (cargo.quantity * size).group(holder, count)
    if (protection := scope.model.protection) is None:
        return load
    rate = protection.rate[cargo.site, cargo.item] * size
    rising = np.flatnonzero((rate > 0) & (holder >= 0))
    pairs, pair = np.unique((holder * len(scope.need) + cargo.site)[rising], return_inverse=True)
    owner = pairs // len(scope.need)
    rise = (cargo.quantity * rate)[rising].group(pair, len(pairs))
    few = (np.bincount(owner, minlength=count) <= protection.gamma)[owner]
    load += rise[few].group(owner[few], count)
    if few.all():
        return load
    rise, (owners, owner) = rise[~few], np.unique(owner[~few], return_inverse=True)
    most = protection.rise.sum(axis=1).max() * size.max()
    sizes = rise.matrix.data
    whole = scope.discrete and scope.whole and np.allclose(sizes, sizes.round(), 0, 1e-12)
    level = builder.variables(f"{name}_level", len(owners), 0, np.ceil(most), whole)
    excess = builder.variables(f"{name}_excess", len(rise), 0, np.ceil(most), whole)
    builder.at_most(f"{name}_rise", rise, level[owner] + excess)
    reserve = level * protection.gamma + excess.group(owner, len(owners))
    return load + reserve.group(owners, count)


def reserve_of_sets(members: Ints, rise: Floats, gamma: float) -> Floats:
    """Return the largest sum of any `gamma` rises in each set of sites, given as bits."""
    total, left = np.zeros(len(members)), np.full(len(members), float(gamma))
    for site in np.argsort(-rise)[: np.count_nonzero(rise)]:
        share = np.minimum(left, members >> site & 1)
        total += share * rise[site]
        left -= share
    return total
