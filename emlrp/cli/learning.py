"""What `estimate` and `score` share: their options, and how they hand over a prediction."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from emlrp.cli import options
from emlrp.cli.terminal import tell

if TYPE_CHECKING:
    from emlrp.learn.prediction import Prediction

Target = Annotated[str, Option(metavar="COLUMN", help="The column to learn.")]
Features = Annotated[
    str | None, Option(metavar="A,B", help="Columns to learn from.  [default: all in both tables]")
]
Ignore = Annotated[str | None, Option(metavar="A,B", help="Columns not to learn from.")]
Categories = Annotated[str | None, Option(metavar="A,B", help="Columns whose numbers are codes.")]
Tuners = Annotated[
    str | None,
    Option("--tuners", "--tuner", metavar="A,B", help="pso, pso-momentum, ga, grid or all."),
]
Evaluations = Annotated[
    int | None, Option(metavar="N", help="For each tuning. The grid takes five times as many.")
]
Pca = Annotated[int | None, Option(metavar="N", help="Keep so many principal components.")]
Outputs = Annotated[
    list[Path] | None,
    options.out_option("Save the rows as .csv, the report as .html, or both as .json."),
]


def check_outputs(paths: list[Path] | None, *inputs: Path | None) -> None:
    from emlrp.learn.saving import SUFFIXES
    from emlrp.report.formats import check_target

    for path in paths or ():
        check_target(path, SUFFIXES, list(filter(None, inputs)))


def hand_over(prediction: "Prediction", paths: list[Path] | None, as_json: bool) -> None:
    from emlrp.report.record import dumps

    try:
        for path in paths or ():
            prediction.save(path)
            tell(f"Wrote {path}")
    finally:
        print(dumps(prediction.to_dict(), ascii_only=True) if as_json else prediction)
