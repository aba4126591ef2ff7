"""The commands that solve or test a case many times."""

import math
import sys
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import emlrp
from emlrp.cli import options, terminal
from emlrp.cli.options import Display, Limits
from emlrp.cli.runner import Runner
from emlrp.errors import InputError

Cases = Annotated[
    list[str] | None,
    Argument(metavar="[CASE]...", help="Cases, folders of cases or globs; or one .toml recipe."),
]
Solvers = Annotated[
    str | None, Option(metavar="A,B,C", help="Methods, presets or preset files, with commas.")
]
Recipe = Annotated[
    str | None,
    Option(
        metavar="NAME", help="A bundled recipe, such as growth, or a file. Options override it."
    ),
]
TimeLimit = Annotated[
    float | None,
    Option(metavar="SECONDS", help="For each run.  [default: 10, without --iterations]"),
]
Seeds = Annotated[int | None, Option(metavar="N", help="Run with the seeds 1 to N.  [default: 1]")]
Threads = Annotated[int | None, Option(metavar="N", help="For each run.  [default: 1]")]
Jobs = Annotated[
    int | None, Option(metavar="N", help="Runs at a time.  [default: cores / threads]")
]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")]
BestKnown = Annotated[
    Path | None, Option(metavar="FILE", help="Your own table, with the columns case and value.")
]
Store = Annotated[
    Path | None,
    Option(metavar="FOLDER", help="Where runs are saved and resumed.  [default: report.runs]"),
]
Outputs = Annotated[
    list[Path] | None,
    options.out_option("Save as .html, .csv, .md, .tex, .svg, .pdf or .png."),
]
FigureName = Annotated[
    str | None,
    Option(
        metavar="NAME", help="For pictures: growth, profiles, convergence or maps.  [default: all]"
    ),
]


def compare(
    cases: Cases = None,
    solvers: Solvers = None,
    recipe: Recipe = None,
    time_limit: TimeLimit = None,
    iterations: options.Iterations = None,
    seeds: Seeds = None,
    threads: Threads = None,
    objective: options.Objective = None,
    uncertainty: options.Uncertainty = None,
    vehicles: options.Vehicles = None,
    max_depots: options.MaxDepots = None,
    rules: options.Rules = None,
    best_known: BestKnown = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    store: Store = None,
    out: Outputs = None,
    figure: FigureName = None,
) -> None:
    """Compare methods at equal time and threads, and write a report.

    Each run is saved as it ends, beside the first --out, so the same command resumes a study.
    """
    from emlrp.report.comparison import check_output

    out = out or []
    for path in out:
        check_output(path, figure, filter(None, [best_known]))
    study = emlrp.compare(
        cases[0] if cases and len(cases) == 1 else cases or None, solvers, recipe=recipe,
        time_limit=time_limit, iterations=iterations, seeds=seeds, threads=threads,
        objective=objective, uncertainty=uncertainty, vehicles=vehicles, max_depots=max_depots,
        rules=rules, best_known=best_known, jobs=jobs, scheduler=scheduler,
        store=store or (out[0].with_suffix(".runs") if out else None),
    )  # fmt: skip
    print(study)
    if study.reused:
        terminal.tell(f"Reused {study.reused:,} of {len(study.rows):,} runs, saved earlier.")
    written: list[Path] = []
    problems: list[str] = []
    for path in out:  # a file that fails does not stop the others
        try:
            written += study.save(path, figure)
        except InputError as error:
            problems += error.problems
    for path in dict.fromkeys(written or study.save_records("comparison.records")):
        terminal.tell(f"Wrote {path}")
    if problems:
        raise InputError(*problems)
    if not study.complete or all(row.objective is None for row in study.rows):
        raise typer.Exit(terminal.NO_PLAN)


Samples = Annotated[int, Option(metavar="N", help="Samples with the plan held fixed.")]
Reroute = Annotated[
    int, Option(metavar="N", help="Further samples, in which the routes are planned anew.")
]
Correlation = Annotated[
    float, Option(metavar="R", help="Between sites' demands: 0 for none, 1 if all move together.")
]
Spread = Annotated[
    float, Option(metavar="SHARE", help="0.2 lets a demand with no low or high vary by 20%.")
]
SampleIterations = Annotated[
    int | None, Option(metavar="N", help="For each rerouted sample.  [default: 100 a site]")
]
StressOutputs = Annotated[
    list[Path] | None,
    options.out_option(
        "Save as .json, the weak points as .csv, or the plan's brief with this test as .html."
    ),
]
FrontSolver = Annotated[
    str, Option(metavar="NAME", help="auto, ga, or an exact method such as highs.")
]
Between = Annotated[
    str,
    Option(
        metavar="A,B", help="What to trade: cost,arrival or cost,deprivation or weight,deprivation."
    ),
]
FrontOutputs = Annotated[
    list[Path] | None,
    options.out_option(
        "Plans as .json, a brief as .html, points as .csv, a chart as .png, .svg or .pdf."
    ),
]
PresentPlan = Annotated[
    Path | None, Argument(metavar="[PLAN]", help="The present plan. Without it, one is made.")
]
Vary = Annotated[
    list[str],
    Option(
        metavar="NAME=VALUES",
        help="Such as min_share=0,0.1,0.2, vehicles.truck.count=4:12:2, sites.demand=x1,x1.5, "
        "uncertainty.budget=0:3 or solver.population=8,20.",
    ),
]
Attitude = Annotated[str, Option(metavar="NAME", help="budget, fuzzy, grey or cvar.")]
Levels = Annotated[
    str | None, Option(metavar="A,B,C", help="Such as 0,1,2.5.  [default: by attitude]")
]
TableOutputs = Annotated[
    list[Path] | None,
    options.out_option("The table as .csv or .json, or the figure as .png, .svg or .pdf."),
]


def stress(
    case: options.Case,
    plan: options.PlanFile,
    samples: Samples = 10_000,
    reroute: Reroute = 0,
    correlation: Correlation = 0.0,
    spread: Spread = 0.0,
    iterations: SampleIterations = None,
    seed: options.Seed = None,
    threads: options.Threads = None,
    scheduler: options.Scheduler = None,
    out: StressOutputs = None,
    as_json: options.Json = False,
) -> None:
    """Test a plan on fresh samples of demand, and of failing depots and roads."""
    runner = Runner(Display(as_json), out)
    from emlrp.report.stress import SUFFIXES

    model, saved = options.read_model_and_plan(case, plan)
    runner.check_outputs(SUFFIXES, [case, plan], model.case)
    with redirect_stdout(sys.stderr):
        test = emlrp.stress(
            model, saved, samples, correlation=correlation, spread=spread, reroute=reroute,
            iterations=iterations, seed=seed or 0, scheduler=scheduler, jobs=threads,
        )  # fmt: skip
    runner.report(test)
    if not (reroute or as_json) and test.fixed.worse_chance.value:
        terminal.tell("\nTo see what new routes would save, add --reroute 50.")


def pareto(
    case: options.Case,
    *,
    solver: FrontSolver = "auto",
    between: Between = "cost,arrival",
    uncertainty: options.Uncertainty = None,
    limits: Limits,
    vehicles: options.Vehicles = None,
    max_depots: options.MaxDepots = None,
    out: FrontOutputs = None,
    display: Display,
) -> None:
    """List the plans that no other beats on two figures, such as cost and arrival time."""
    runner = Runner(display, out)
    from emlrp.studies.front import Front

    model = options.read_model(
        case, uncertainty=uncertainty, vehicles=vehicles, max_depots=max_depots
    )
    runner.check_outputs(Front.suffixes, [case], model.instance)
    work = partial(emlrp.pareto, model, solver, between=between)
    runner.run(work, solver, limits, has_plan=len, needs_plan=lambda suffix: suffix == ".html")


def whatif(
    case: options.Case,
    plan: PresentPlan = None,
    *,
    solver: options.Solver = "auto",
    objective: options.Objective = None,
    uncertainty: options.Uncertainty = None,
    scenario: options.Scenario = None,
    limits: Limits,
    settings: options.Settings = None,
    scheduler: options.Scheduler = None,
    out: TableOutputs = None,
    display: Display,
) -> None:
    """Rank more vehicles, longer shifts, more stock, depots and roads by the help that they bring.

    The time limit is for the whole study, and is 60 seconds if there is no other limit.
    """
    runner = Runner(display, out)
    from emlrp.report.sweep import SUFFIXES

    choices: dict[str, Any] = {"objective": objective, "uncertainty": uncertainty}
    choices |= {"settings": options.parameter_values(settings, "--setting") or None}
    if plan is None:
        model, start = options.read_model(case, scenario=scenario, **choices), None
    else:
        model, start = options.read_model_and_plan(case, plan, scenario=scenario, **choices)
    runner.check_outputs(SUFFIXES, [case, plan], model.case)
    runner.run(partial(emlrp.whatif, model, start, solver, scheduler=scheduler), solver, limits)


def sweep(
    case: options.Case,
    *,
    vary: Vary,
    solver: options.Solver = "auto",
    objective: options.Objective = None,
    uncertainty: options.Uncertainty = None,
    limits: Limits,
    settings: options.Settings = None,
    parameters: options.Parameters = None,
    scheduler: options.Scheduler = None,
    out: TableOutputs = None,
    display: Display,
) -> None:
    """Solve for each value of a setting, column or parameter. The time limit is for all values."""
    runner = Runner(display, out)
    from emlrp.report.sweep import SUFFIXES

    if len(vary) > 1:
        raise InputError("--vary: give it once, since a sweep varies one input")
    name, sign, text = vary[0].partition("=")
    if not sign:
        raise InputError(f"--vary {name}: write NAME=VALUES, as min_share=0,0.1,0.2")
    values = [value for part in text.split(",") for value in _values(part.strip())]
    given = options.parameter_values(settings, "--setting") or None
    model = options.read_model(case, objective=objective, uncertainty=uncertainty, settings=given)
    runner.check_outputs(SUFFIXES, [case], model.case)
    own: dict[str, Any] = {"scheduler": scheduler, **options.parameter_values(parameters)}
    runner.run(partial(emlrp.sweep, model, name, values, solver, **own), solver, limits, _any_plan)


def protection(
    case: options.Case,
    *,
    attitude: Attitude = "budget",
    levels: Levels = None,
    solver: options.Solver = "auto",
    objective: options.Objective = None,
    uncertainty: options.Uncertainty = None,
    limits: Limits,
    display: Display,
) -> None:
    """Show what each level of protection costs. The time limit is for all levels."""
    runner = Runner(display)
    try:
        numbers = [float(level) for level in levels.split(",")] if levels else None
    except ValueError:
        raise InputError(f"--levels {levels}: write numbers between commas, as 0,1,2.5") from None
    model = options.read_model(case, objective=objective, uncertainty=uncertainty)
    work = partial(emlrp.protection_price, model, attitude.strip().lower(), numbers, solver)
    runner.run(work, solver, limits, _any_plan)


def foresight(
    case: options.Case,
    *,
    solver: options.Solver = "auto",
    objective: options.Objective = None,
    uncertainty: options.Uncertainty = None,
    limits: Limits,
    display: Display,
) -> None:
    """Show what planning for scenarios (VSS) and foreseeing them (EVPI) are worth."""
    runner = Runner(display)
    model = options.read_model(case, objective=objective, uncertainty=uncertainty)
    work = partial(emlrp.information_value, model, solver)
    runner.run(work, solver, limits, has_plan=lambda value: value.result.plan is not None)


def _any_plan(study: Any) -> bool:
    return any(result.plan is not None for result in study.results.values())


def _values(text: str) -> list[Any]:
    """Return a number, the numbers of `FIRST:LAST` or `FIRST:LAST:STEP`, or else the text."""
    from emlrp.studies.sweep import MOST_VALUES
    from emlrp.wording import plain

    parts = text.split(":")
    try:
        numbers = [float(part) for part in parts]
    except ValueError:
        return [text]
    # A leading zero marks a clock time or an id.
    if any(part[0] == "0" and part[1:2].isdigit() for part in parts):
        return [text]
    if len(numbers) == 1:
        return [plain(numbers[0])]
    first, last, step = [*numbers, 1.0][:3]
    if len(numbers) > 3 or not 0 < step < math.inf or not 0 <= (last - first) / step < MOST_VALUES:
        raise InputError(
            f"--vary {text}: write FIRST:LAST or FIRST:LAST:STEP, rising, "
            f"for at most {MOST_VALUES:,} values"
        )
    return [
        plain(round(first + k * step, 12)) for k in range(int((last - first) / step + 1e-9) + 1)
    ]
