"""Options that several commands share, and the model that they describe."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from emlrp.errors import InputError
from emlrp.files import bundled

if TYPE_CHECKING:
    from emlrp.model import Model

Case = Annotated[
    Path,
    Argument(metavar="CASE", help="A case's folder or file, a benchmark file, or a bundled case."),
]
Objective = Annotated[
    str | None,
    Option(metavar="NAME", help="cost (the default), arrival, latest, or 'cost + 0.5*arrival'."),
]
Uncertainty = Annotated[
    str | None, Option(metavar="SPEC", help="The attitude to uncertainty, such as budget:2.")
]
Vehicles = Annotated[int | None, Option(metavar="N", help="The number of vehicles.")]
MaxDepots = Annotated[int | None, Option(metavar="N", help="The most depots that may be open.")]
TimeLimit = Annotated[
    float | None, Option(metavar="SECONDS", help="Counts reading and set-up, but not compiling.")
]
Iterations = Annotated[
    int | None, Option(metavar="N", help="Stop after so many; with --seed, a run repeats exactly.")
]
Seed = Annotated[int | None, Option(metavar="N", help="The random seed.  [default: 0]")]
Threads = Annotated[int | None, Option(metavar="N", help="[default: every usable core]")]
Outputs = Annotated[
    list[Path] | None,
    Option(
        "--out",
        "-o",
        metavar="FILE",
        help="Save as .json, .html, .xlsx, .csv, .geojson, .png, .svg or .pdf. May be repeated.",
    ),
]
Json = Annotated[bool, Option("--json", help="Print JSON, and nothing else, on standard output.")]
Parameters = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="A solver parameter: see `emlrp solvers NAME`."),
]


def bundled_cases() -> dict[str, Path]:
    paths = sorted(bundled("instances").iterdir())
    return {path.stem: path for path in paths if path.name[0] != "." and path.suffix != ".md"}


def case_path(case: Path) -> Path:
    """A bundled case's name stands for it, unless a file or folder has that name."""
    return case if case.exists() else bundled_cases().get(str(case), case)


def read_model(
    case: Path,
    objective: str | None = None,
    uncertainty: str | None = None,
    vehicles: int | None = None,
    max_depots: int | None = None,
) -> "Model":
    from emlrp.io import read
    from emlrp.model import Model

    instance = read(case_path(case))
    if vehicles is not None or max_depots is not None:
        instance = instance.with_limits(vehicles=vehicles, max_depots=max_depots)
    return Model(instance, "cost" if objective is None else objective, uncertainty)


def parameter_values(pairs: list[str] | None) -> dict[str, str]:
    parts = [pair.partition("=") for pair in pairs or ()]
    if problems := [f"--set {name}: write NAME=VALUE" for name, sign, _ in parts if not sign]:
        raise InputError(*problems)
    return {name.strip().replace("-", "_"): value.strip() for name, _, value in parts}
