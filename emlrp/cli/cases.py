"""The commands that write a case or its program: `cases`, `init`, `generate` and `export`."""

from pathlib import Path
from typing import Annotated

import typer

import emlrp
from emlrp.cli import options
from emlrp.wording import counted

Name = Annotated[str | None, typer.Argument(metavar="[NAME]", help="The case to copy.")]
Target = Annotated[
    Path | None, typer.Argument(metavar="[TO]", help="The copy's name.  [default: the case's]")
]
Template = Annotated[
    Path,
    typer.Argument(metavar="[FILE]", help="An .xlsx or .json file, or a folder for CSV files."),
]
Sites = Annotated[int, typer.Option(metavar="N", help="The number of sites.")]
Depots = Annotated[int, typer.Option(metavar="N", help="The number of candidate depots.")]
Seed = Annotated[int, typer.Option(metavar="N", help="The same seed gives the same case.")]
Kind = Annotated[
    str,
    typer.Option(
        metavar="NAME",
        help="plain: one item and one type of vehicle. relief: five items, a mixed fleet, "
        "deadlines and short stock.",
    ),
]
Generated = Annotated[
    Path | None,
    typer.Option(
        "--out",
        "-o",
        metavar="FILE",
        help="A .json or .xlsx file, or a folder for CSV files.  [default: NAME.json]",
    ),
]
ProgramFile = Annotated[
    Path, typer.Option("--out", "-o", metavar="FILE", help="An .mps or .lp file.")
]
Formulation = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="routes, arcs or trips.  [default: chosen for the case]"),
]


def cases(name: Name = None, target: Target = None) -> None:
    """List the bundled cases, or copy one as a template."""
    from emlrp.io.bundled import bundled_cases, copy_case

    if name is None:
        _list(bundled_cases())
    else:
        target = copy_case(name, target)
        print(f"Copied {name} to {target}. Edit it, then run: emlrp solve {target}")


def _list(cases: dict[str, Path]) -> None:
    from emlrp.io import read
    from emlrp.report.summary import aligned

    rows = []
    for name, path in cases.items():
        case = read(path)
        sizes = {"site": case.sites, "depot": case.depots, "item": case.items}
        counts = (counted(len(table), noun) for noun, table in sizes.items())
        rows.append((name, *counts, counted(len(case.vehicles), "vehicle type")))
    print("\n".join(aligned(rows)))
    print("\nAll are invented. `emlrp solve NAME` solves one; `emlrp cases NAME FOLDER` copies it.")


def init(target: Template = Path("case.xlsx")) -> None:
    """Write a template workbook with notes and example rows."""
    from emlrp.io.saving import write_template

    write_template(target)
    print(f"Wrote {target}. Replace its example rows, then run: emlrp validate {target}")


def generate(
    sites: Sites = 50,
    depots: Depots = 5,
    seed: Seed = 0,
    kind: Kind = "plain",
    out: Generated = None,
) -> None:
    """Write an invented case of any size."""
    from emlrp.io.bundled import refuse_existing

    instance = emlrp.generate(sites, depots, seed=seed, kind=kind)
    out = out or Path(f"{instance.name}.json")
    refuse_existing(out)
    instance.save(out)
    print(f"Wrote {out}. Solve it with: emlrp solve {out}")


def export(
    case: options.Case,
    out: ProgramFile,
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
