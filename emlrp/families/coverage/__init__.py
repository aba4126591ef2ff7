"""Multiple coverage: the depots that reach the most people in time."""

from emlrp.families.coverage.model import Coverage
from emlrp.families.coverage.review import CoveragePlan

__all__ = ["Coverage", "CoveragePlan"]
