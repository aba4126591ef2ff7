"""Compares methods on several cases and seeds, at equal time and threads."""

from emlrp.studies.compare.comparison import Comparison
from emlrp.studies.compare.study import compare

__all__ = ["Comparison", "compare"]
