from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from emlrp.cli import learning, options
from emlrp.cli.terminal import tell
from emlrp.errors import InputError

Past = Annotated[Path, Argument(metavar="PAST", help="A row for each area in each past event.")]
Now = Annotated[
    Path | None, Argument(metavar="NOW", help="Today's areas. Not needed with --period.")
]
Coverage = Annotated[float, Option(metavar="SHARE", help="How often an interval should hold.")]
Scenarios = Annotated[
    int | None, Option(metavar="N", help="Also write so many sampled scenarios, beside the .csv.")
]
Kind = Annotated[str, Option(metavar="NAME", help="The target is a number or a class.")]
Group = Annotated[
    str | None,
    Option(metavar="COLUMN", help="Hold out its rows together.  [default: a column named event]"),
]
Time = Annotated[
    str | None,
    Option(metavar="COLUMN", help="Validate in its order.  [default: a column of years or dates]"),
]
Period = Annotated[
    str | None, Option(metavar="COLUMN", help="Forecast the next period from each site's history.")
]
Lags = Annotated[int | None, Option(metavar="N", help="How many periods a forecast looks back.")]
Learners = Annotated[
    str | None,
    Option(
        "--learners",
        "--learner",
        metavar="A,B",
        help="linear, forest, network, and svm- or lssvm- with rbf, poly or mixed.  [default: all]",
    ),
]


def command(
    past: Past,
    target: learning.Target,
    now: Now = None,
    out: learning.Outputs = None,
    coverage: Coverage = 0.9,
    scenarios: Scenarios = None,
    kind: Kind = "auto",
    period: Period = None,
    lags: Lags = None,
    features: learning.Features = None,
    ignore: learning.Ignore = None,
    categories: learning.Categories = None,
    group: Group = None,
    time: Time = None,
    learners: Learners = None,
    tuners: learning.Tuners = None,
    evaluations: learning.Evaluations = None,
    pca: learning.Pca = None,
    seed: options.Seed = None,
    as_json: options.Json = False,
) -> None:
    """Estimate demand with intervals, or disaster levels, from past events."""
    from emlrp.learn import estimate, forecast
    from emlrp.learn.demand import Estimate

    learning.check_outputs(out, past, now)
    folder = None if scenarios is None else _scenario_folder(scenarios, out or [], past, now)
    choices: dict[str, Any] = {
        "coverage": coverage, "features": features, "ignore": ignore, "categories": categories,
        "learners": learners, "tuners": tuners, "evaluations": evaluations, "pca": pca,
        "seed": seed or 0,
    }  # fmt: skip
    if period is None:
        if now is None or lags is not None:
            raise InputError("give both PAST and NOW, or --period for a forecast with its --lags")
        prediction = estimate(past, now, target, kind=kind, group=group, time=time, **choices)
    elif group or time or kind not in ("auto", "number"):
        raise InputError(
            "a forecast is of numbers, by period: leave out --kind, --group and --time"
        )
    else:
        prediction = forecast(past, now, target=target, period=period, lags=lags, **choices)
    if folder and scenarios:
        if not isinstance(prediction, Estimate):
            raise InputError(f"--scenarios samples quantities, and {target!r} holds classes")
        for path in prediction.save_scenarios(folder, scenarios):
            tell(f"Wrote {path}")
    learning.hand_over(prediction, out, as_json)


def _scenario_folder(count: int, out: list[Path], *inputs: Path | None) -> Path:
    from emlrp.learn.saving import scenario_paths

    tables = [path for path in out if path.suffix.lower() == ".csv"]
    if count < 1:
        raise InputError(f"--scenarios must be at least 1, not {count}")
    if not tables or set(tables) & set(scenario_paths(tables[0].parent, filter(None, inputs))):
        raise InputError("--scenarios writes two tables beside the sites: add --out CASE/sites.csv")
    return tables[0].parent
