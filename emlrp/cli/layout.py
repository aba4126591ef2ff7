from typing import Annotated, Any

import typer
from typer import Option

import emlrp
from emlrp.cli import options, terminal
from emlrp.cli.cover import Within
from emlrp.cli.running import solve_and_report

Objective = Annotated[
    str, Option(metavar="NAME", help="cost, time, unmet, or a sum such as 'cost + 5*unmet'.")
]
Stock = Annotated[
    str,
    Option(
        metavar="HOW",
        help="best: any amounts. today: as it stands. moved: today's totals, placed best.",
    ),
]
Front = Annotated[
    str | None, Option(metavar="NAMES", help="List the trade-off between these, as in cost,time.")
]
Points = Annotated[int, Option(metavar="N", help="About how many layouts --front tries.")]


def command(
    case: options.Case,
    objective: Objective = "cost",
    uncertainty: options.Uncertainty = None,
    stock: Stock = "best",
    within: Within = None,
    max_depots: options.MaxDepots = None,
    front: Front = None,
    points: Points = 8,
    solver: options.Solver = "auto",
    time_limit: options.TimeLimit = None,
    iterations: options.Iterations = None,
    seed: options.Seed = None,
    threads: options.Threads = None,
    parameters: options.Parameters = None,
    out: options.Outputs = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Choose depots, their sizes and their stock before a disaster."""

    def read() -> Any:
        instance = emlrp.read(case).with_limits(max_depots=max_depots)
        choices: dict[str, Any] = {"stock": stock, "response_time": within}
        return emlrp.Layout(instance, objective, uncertainty, **choices)

    limits = {"time_limit": time_limit, "iterations": iterations, "seed": seed, "threads": threads}
    if front is None:
        return solve_and_report(read, case, solver, parameters, None, out, as_json, quiet, **limits)
    from emlrp.families.layout.front import SUFFIXES
    from emlrp.report import formats, record

    model, names = read(), [name.strip().lower() for name in front.split(",")]
    for path in out or ():
        formats.check_target(path, SUFFIXES, [case, *model.instance.sources])
    found = model.front(names, points, solver, **limits, **options.parameter_values(parameters))
    try:
        for path in out or ():
            found.save(path)
    finally:
        print(record.dumps(found.to_dict(), ascii_only=True) if as_json else found)
    if not found:
        raise typer.Exit(terminal.NO_PLAN)
