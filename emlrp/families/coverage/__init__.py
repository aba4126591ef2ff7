"""Multiple coverage: the depots that reach the most people in time."""

from emlrp.families.coverage import document  # noqa: F401  (it registers the outputs)
from emlrp.families.coverage.model import Coverage
from emlrp.families.coverage.verdict import CoveragePlan

__all__ = ["Coverage", "CoveragePlan"]
