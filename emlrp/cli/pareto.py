import sys
from contextlib import redirect_stdout
from pathlib import Path
from threading import Event
from typing import Annotated

import typer

from emlrp.cli import options, terminal
from emlrp.cli.progress import progress_display

Solver = Annotated[
    str, typer.Option(metavar="NAME", help="auto, ga, or an exact method such as highs.")
]
Between = Annotated[
    str,
    typer.Option(
        metavar="A,B", help="What to trade: cost,arrival or cost,deprivation or weight,deprivation."
    ),
]
Outputs = Annotated[
    list[Path] | None,
    options.out_option(
        "Plans as .json, a brief as .html, points as .csv, a chart as .png, .svg or .pdf."
    ),
]


def command(
    case: options.Case,
    solver: Solver = "auto",
    between: Between = "cost,arrival",
    uncertainty: options.Uncertainty = None,
    time_limit: options.TimeLimit = None,
    iterations: options.Iterations = None,
    seed: options.Seed = None,
    threads: options.Threads = None,
    vehicles: options.Vehicles = None,
    max_depots: options.MaxDepots = None,
    out: Outputs = None,
    as_json: options.Json = False,
) -> None:
    """List the plans that no other beats on two figures, such as cost and arrival time."""
    started = terminal.began()
    from emlrp.report import formats, record
    from emlrp.report.front import SUFFIXES
    from emlrp.solvers.limits import interruptible
    from emlrp.studies.pareto import pareto

    limits = {"vehicles": vehicles, "max_depots": max_depots}
    model = options.read_model(case, uncertainty=uncertainty, **limits)
    for path in out or ():
        formats.check_target(path, SUFFIXES, [case, *model.instance.sources])
        formats.check_suits(path.with_suffix(".csv"), model.instance)
    interrupt = Event()
    with interruptible(interrupt):
        with progress_display(solver, started, time_limit, False), redirect_stdout(sys.stderr):
            front = pareto(
                model, solver, time_limit=time_limit, iterations=iterations, seed=seed,
                between=between, threads=threads, started=started, interrupt=interrupt,
            )  # fmt: skip
        try:
            for path in out or ():
                if front or path.suffix.lower() != ".html":
                    front.save(path)
                    terminal.tell(f"Wrote {path}")
        finally:
            print(record.dumps(front.to_dict(), ascii_only=True) if as_json else front)
    if not front:
        raise typer.Exit(terminal.NO_PLAN)
