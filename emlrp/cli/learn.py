"""The commands that learn from examples: `estimate` and `score`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from emlrp.cli import options
from emlrp.cli.options import Display
from emlrp.cli.runner import Runner
from emlrp.cli.terminal import tell
from emlrp.errors import InputError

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
Rated = Annotated[Path, Argument(metavar="RATED", help="Depots with their criteria and a rating.")]
Candidates = Annotated[Path, Argument(metavar="CANDIDATES", help="Depots with the same criteria.")]
MinScore = Annotated[float | None, Option(metavar="SCORE", help="Close candidates below it.")]
Weight = Annotated[
    float | None,
    Option(metavar="COST", help="Add it to open_cost for each point below the best rating."),
]
Learner = Annotated[str, Option(metavar="NAME", help="rbf-ants, rbf-kmeans, linear or best.")]


def estimate(
    past: Past,
    target: Target,
    now: Now = None,
    out: Outputs = None,
    coverage: Coverage = 0.9,
    scenarios: Scenarios = None,
    kind: Kind = "auto",
    period: Period = None,
    lags: Lags = None,
    features: Features = None,
    ignore: Ignore = None,
    categories: Categories = None,
    group: Group = None,
    time: Time = None,
    learners: Learners = None,
    tuners: Tuners = None,
    evaluations: Evaluations = None,
    pca: Pca = None,
    seed: options.Seed = None,
    as_json: options.Json = False,
) -> None:
    """Estimate demand with intervals, or disaster levels, from past events."""
    from emlrp import learn
    from emlrp.learn.demand import Estimate
    from emlrp.learn.report import SUFFIXES

    runner = Runner(Display(as_json), out)
    runner.check_outputs(SUFFIXES, [past, now])
    folder = None if scenarios is None else _scenario_folder(scenarios, out or [], past, now)
    choices: dict[str, Any] = {
        "coverage": coverage, "features": features, "ignore": ignore, "categories": categories,
        "learners": learners, "tuners": tuners, "evaluations": evaluations, "pca": pca,
        "seed": seed or 0,
    }  # fmt: skip
    if period is None:
        if now is None or lags is not None:
            raise InputError("give both PAST and NOW, or --period for a forecast with its --lags")
        prediction = learn.estimate(past, now, target, kind=kind, group=group, time=time, **choices)
    elif group or time or kind not in ("auto", "number"):
        raise InputError(
            "a forecast is of numbers, by period: leave out --kind, --group and --time"
        )
    else:
        prediction = learn.forecast(past, now, target=target, period=period, lags=lags, **choices)
    if folder and scenarios:
        if not isinstance(prediction, Estimate):
            raise InputError(f"--scenarios samples quantities, and {target!r} holds classes")
        for path in prediction.save_scenarios(folder, scenarios):
            tell(f"Wrote {path}")
    runner.report(prediction)


def _scenario_folder(count: int, out: list[Path], *inputs: Path | None) -> Path:
    from emlrp.learn.report import scenario_paths

    tables = [path for path in out if path.suffix.lower() == ".csv"]
    if count < 1:
        raise InputError(f"--scenarios must be at least 1, not {count}")
    if not tables or set(tables) & set(scenario_paths(tables[0].parent, filter(None, inputs))):
        raise InputError("--scenarios writes two tables beside the sites: add --out CASE/sites.csv")
    return tables[0].parent


def score(
    rated: Rated,
    candidates: Candidates,
    target: Target,
    out: Outputs = None,
    min_score: MinScore = None,
    weight: Weight = None,
    learner: Learner = "rbf-ants",
    features: Features = None,
    ignore: Ignore = None,
    categories: Categories = None,
    tuners: Tuners = None,
    evaluations: Evaluations = None,
    pca: Pca = None,
    seed: options.Seed = None,
    as_json: options.Json = False,
) -> None:
    """Score candidate depots as rated examples were rated."""
    from emlrp.learn import score_sites
    from emlrp.learn.report import SUFFIXES

    runner = Runner(Display(as_json), out)
    runner.check_outputs(SUFFIXES, [rated, candidates])
    scores = score_sites(
        rated, candidates, target, min_score=min_score, weight=weight, learner=learner,
        features=features, ignore=ignore, categories=categories, tuners=tuners,
        evaluations=evaluations, pca=pca, seed=seed or 0,
    )  # fmt: skip
    runner.report(scores)
