from pathlib import Path
from typing import Annotated

import typer

from emlrp.cli import options
from emlrp.wording import counted

Target = Annotated[Path, typer.Option("--out", "-o", metavar="FILE", help="An .mps or .lp file.")]


def command(
    case: options.Case,
    out: Target,
    objective: options.Objective = None,
    uncertainty: options.Uncertainty = None,
    vehicles: options.Vehicles = None,
    max_depots: options.MaxDepots = None,
) -> None:
    """Write a case's 0-1 program as MPS or LP, for any other solver."""
    from emlrp.report.formats import check_target

    model = options.read_model(case, objective, uncertainty, vehicles, max_depots)
    check_target(out, (".mps", ".lp"), model.instance.sources)
    program = model.program()
    program.save(out)
    rows, variables = program.matrix.shape
    print(f"Wrote {out}: {counted(variables, 'variable')}, {counted(rows, 'row')}")
