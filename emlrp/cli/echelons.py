from typing import Annotated, Any

from typer import Option

import emlrp
from emlrp.cli import options
from emlrp.cli.running import solve_and_report

Objective = Annotated[
    str | None, Option(metavar="NAME", help="cost (the default), arrival, or a sum of them.")
]
Bilevel = Annotated[
    bool,
    Option("--bilevel", help="Choose stations and supplies for speed, and local routes for cost."),
]


def command(
    case: options.Case,
    bilevel: Bilevel = False,
    objective: Objective = None,
    uncertainty: options.Uncertainty = None,
    max_depots: options.MaxDepots = None,
    solver: options.Solver = "auto",
    time_limit: options.TimeLimit = None,
    iterations: options.Iterations = None,
    seed: options.Seed = None,
    threads: options.Threads = None,
    parameters: options.Parameters = None,
    start: options.Start = None,
    out: options.Outputs = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Choose transfer stations, supply them from hubs, and route local vehicles from them."""

    def read() -> Any:
        instance = emlrp.read(case).with_limits(max_depots=max_depots)
        return emlrp.TwoEchelon(instance, objective, uncertainty, bilevel=bilevel)

    limits = {"time_limit": time_limit, "iterations": iterations, "seed": seed, "threads": threads}
    solve_and_report(read, case, solver, parameters, start, out, as_json, quiet, **limits)
