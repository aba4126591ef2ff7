from pathlib import Path
from typing import Annotated

import typer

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
Target = Annotated[
    Path | None,
    typer.Option(
        "--out",
        "-o",
        metavar="FILE",
        help="A .json or .xlsx file, or a folder for CSV files.  [default: NAME.json]",
    ),
]


def command(
    sites: Sites = 50, depots: Depots = 5, seed: Seed = 0, kind: Kind = "plain", out: Target = None
) -> None:
    """Write an invented case of any size."""
    from emlrp import generate
    from emlrp.io.bundled import refuse_existing

    instance = generate(sites, depots, seed=seed, kind=kind)
    out = out or Path(f"{instance.name}.json")
    refuse_existing(out)
    instance.save(out)
    print(f"Wrote {out}. Solve it with: emlrp solve {out}")
