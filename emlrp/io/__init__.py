"""Reads and writes cases."""

from emlrp.io.bundled import bundled_cases, copy_case
from emlrp.io.reading import read

__all__ = ["bundled_cases", "copy_case", "read"]
