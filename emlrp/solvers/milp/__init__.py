"""Branch-and-bound libraries, each run in a worker process and taken at its word only if sound."""

from emlrp.solvers.milp.solvers import Cbc, CpSat, Highs, Pulp, Scip

__all__ = ["Cbc", "CpSat", "Highs", "Pulp", "Scip"]
