"""The command `compare`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import emlrp
from emlrp.cli import options, terminal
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
