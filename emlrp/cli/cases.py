from pathlib import Path
from typing import Annotated

import typer

from emlrp.wording import counted

Name = Annotated[str | None, typer.Argument(metavar="[NAME]", help="The case to copy.")]
Target = Annotated[
    Path | None, typer.Argument(metavar="[TO]", help="The copy's name.  [default: the case's]")
]


def command(name: Name = None, target: Target = None) -> None:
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
