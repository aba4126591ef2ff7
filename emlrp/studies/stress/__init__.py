"""Testing a plan on fresh samples of demand and failures."""

from emlrp.studies.stress.findings import Stress
from emlrp.studies.stress.testing import stress

__all__ = ["Stress", "stress"]
