from pathlib import Path
from typing import Annotated

import typer

Target = Annotated[
    Path,
    typer.Argument(metavar="[FILE]", help="An .xlsx or .json file, or a folder for CSV files."),
]


def command(target: Target = Path("case.xlsx")) -> None:
    """Write a template workbook with notes and example rows."""
    from emlrp.io.template import write_template

    write_template(target)
    print(f"Wrote {target}. Replace its example rows, then run: emlrp validate {target}")
