"""The methods, behind one protocol."""

from emlrp.solvers.solve import solve

__all__ = ["solve"]
