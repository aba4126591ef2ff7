"""Options that several commands share, and the model that they describe."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from emlrp.errors import InputError

if TYPE_CHECKING:
    from emlrp.instance import Instance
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
Rules = Annotated[
    str | None,
    Option(metavar="NAME", help="Other conventions for a benchmark: latency, or a distance_rule."),
]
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


def read_model(case: Path, **choices: Any) -> "Model":
    from emlrp.io import read

    return model_of(read(case), **choices)


def model_of(
    instance: "Instance",
    objective: str | None = None,
    uncertainty: str | None = None,
    **limits: Any,
) -> "Model":
    from emlrp.model import Model

    return Model(
        instance.with_limits(**limits), "cost" if objective is None else objective, uncertainty
    )


def parameter_values(pairs: list[str] | None) -> dict[str, str]:
    parts = [pair.partition("=") for pair in pairs or ()]
    if problems := [f"--set {name}: write NAME=VALUE" for name, sign, _ in parts if not sign]:
        raise InputError(*problems)
    return {name.strip().replace("-", "_"): value.strip() for name, _, value in parts}
