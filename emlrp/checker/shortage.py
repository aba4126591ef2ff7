"""Why each unmet need is unmet."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from emlrp.checker.ledger import Ledger
from emlrp.instance.parts import Bools
from emlrp.plan import Unmet


@dataclass(frozen=True, eq=False)
class Shortage:
    ledger: Ledger
    priced: Bools
    constrained: bool

    @cached_property
    def lines(self) -> tuple[Unmet, ...]:
        instance, unmet = self.ledger.instance, self.ledger.unmet
        return tuple(
            Unmet(instance.sites.ids[s], instance.items.ids[i], float(unmet[s, i]), "not delivered")
            for s, i in np.argwhere(unmet)
        )
