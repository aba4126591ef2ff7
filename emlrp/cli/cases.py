import shutil
from pathlib import Path
from typing import Annotated

import typer

from emlrp.cli.options import bundled_cases
from emlrp.errors import InputError
from emlrp.files import whole_file
from emlrp.wording import counted, suggestion

Name = Annotated[str | None, typer.Argument(metavar="[NAME]", help="The case to copy.")]
Target = Annotated[
    Path | None, typer.Argument(metavar="[TO]", help="The copy's name.  [default: the case's]")
]


def command(name: Name = None, target: Target = None) -> None:
    """List the bundled cases, or copy one as a template."""
    cases = bundled_cases()
    if name is None:
        _list(cases)
        return
    if name not in cases:
        hint = suggestion(name, cases)
        raise InputError(f"there is no bundled case {name!r}{hint}. There are: {', '.join(cases)}")
    source = cases[name]
    target = target or Path(source.name)
    if target.exists():
        raise InputError(f"{target}: exists already, and is left as it is. Choose another name.")
    with whole_file(target) as draft:
        if source.is_dir():
            draft.mkdir()
            for file in filter(Path.is_file, source.iterdir()):
                shutil.copyfile(file, draft / file.name)
        else:
            shutil.copyfile(source, draft)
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
