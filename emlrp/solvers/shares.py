"""Sharing a run's time among its steps."""

import math
from dataclasses import replace

from emlrp.solvers.run import Run


def share_of(run: Run, share: float, most: float = math.inf) -> Run:
    """The same run, ending after a share of the time that is left."""
    return replace(run, time_limit=run.elapsed() + min(share * run.remaining(), most))
