"""Direct trips from depots to sites."""

import numpy as np

from emlrp.instance import Instance
from emlrp.instance.parts import Bools, Floats
from emlrp.tolerances import ROUNDING


def direct_minutes(instance: Instance, row: int) -> Floats:
    """Depot x site: loading and one way. Infinity where this type of vehicle may not go."""
    depots, sites = slice(len(instance.depots)), slice(len(instance.depots), None)
    minutes = instance.depots.load_time[:, None] + instance.time(row, depots, sites)
    allowed = instance.bases[row][:, None] & instance.sites.admits[:, row]
    return np.where(allowed, minutes, np.inf)


def within(minutes: Floats, limit: Floats) -> Bools:
    return np.isfinite(minutes) & (minutes <= limit * (1 + ROUNDING))


def response_times(instance: Instance, given: float | None) -> Floats:
    """Each site's own `latest`, and otherwise the time that is given or set for the case."""
    default = instance.tables["settings"]["response_time"][0] if given is None else given
    return np.where(np.isfinite(instance.sites.latest), instance.sites.latest, default)
