"""Reads and writes cases."""

from emlrp.io.reading import read

__all__ = ["read"]
