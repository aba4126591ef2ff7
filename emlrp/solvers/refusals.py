"""What a solver's `Supports` excludes is refused by name."""

from typing import TYPE_CHECKING

from emlrp.errors import Refused
from emlrp.instance.features import BASIC, IN_PROGRAMS, Feature, Features
from emlrp.solvers import registry
from emlrp.solvers.protocol import ProgramSolver, Solver
from emlrp.wording import counted, listed

if TYPE_CHECKING:
    from emlrp.program import Program


def features_taken(solver: Solver) -> Features:
    """Return the rules of a case that a method takes."""
    if solver.supports.features is not None:
        return solver.supports.features
    return BASIC if hasattr(solver, "solve_model") else IN_PROGRAMS | {Feature.DAYS}


def refuse_unsupported(solver: Solver, program: "Program") -> None:
    name = registry.name_of(solver)
    if not isinstance(solver, ProgramSolver):
        raise Refused(f"{name} solves location-routing cases, not bare programs. Use highs.")
    free = program.lower < program.upper
    excluded = {
        "continuous variable": free & ~program.whole & (not solver.supports.continuous),
        "general integer variable": (
            free & program.whole & ~program.binary & (not solver.supports.general_integers)
        ),
    }
    for kind, columns in excluded.items():
        if columns.any():
            blocks = program.variables.items()
            where = listed(key for key, block in blocks if columns[block.start : block.stop].any())
            raise Refused(
                f"{name} cannot take {kind}s, and this program has "
                f"{counted(int(columns.sum()), kind)} ({where}). Use highs, scip or cbc."
            )
