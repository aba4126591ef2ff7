from pathlib import Path
from typing import Annotated

import typer

from emlrp.cli import options
from emlrp.wording import counted

Target = Annotated[Path, typer.Option("--out", "-o", metavar="FILE", help="An .mps or .lp file.")]
Formulation = Annotated[
    str | None, typer.Option(metavar="NAME", help="routes or arcs.  [default: chosen by size]")
]


def command(
    case: options.Case,
    out: Target,
    formulation: Formulation = None,
    objective: options.Objective = None,
    uncertainty: options.Uncertainty = None,
    vehicles: options.Vehicles = None,
    max_depots: options.MaxDepots = None,
    rules: options.Rules = None,
) -> None:
    """Write a case's 0-1 program as MPS or LP, for any other solver."""
    from emlrp.report.formats import check_target

    limits = {"vehicles": vehicles, "max_depots": max_depots, "rules": rules}
    model = options.read_model(
        case, families=True, objective=objective, uncertainty=uncertainty, **limits
    )
    check_target(out, (".mps", ".lp"), model.instance.sources)
    program = model.program(formulation)
    program.save(out)
    rows, variables = program.matrix.shape
    print(f"Wrote {out}: {counted(variables, 'variable')}, {counted(rows, 'row')}")
