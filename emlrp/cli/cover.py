from typing import Annotated, Any

from typer import Option

import emlrp
from emlrp.cli import options
from emlrp.cli.running import solve_and_report

Within = Annotated[
    float | None, Option(metavar="MINUTES", help="The response time, for sites with no `latest`.")
]
Depots = Annotated[
    int | None, Option("--depots", "--max-depots", "-p", metavar="N", help="The most depots.")
]
Budget = Annotated[float | None, Option(metavar="COST", help="The most that opening may cost.")]
Share = Annotated[
    float | None,
    Option(metavar="0..1", help="Cover this share at the least cost. 1 is set covering."),
]
Needed = Annotated[int | None, Option(metavar="N", help="The depots that every site needs.")]
Busy = Annotated[float | None, Option(metavar="0..1", help="The chance that a depot is busy.")]


def command(
    case: options.Case,
    within: Within = None,
    depots: Depots = None,
    budget: Budget = None,
    share: Share = None,
    needed: Needed = None,
    busy: Busy = None,
    uncertainty: options.Uncertainty = None,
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
    """Choose the depots that reach the most people within a response time."""

    def read() -> Any:
        return emlrp.Coverage(
            emlrp.read(case), response_time=within, depots=depots, budget=budget, share=share,
            needed=needed, busy=busy, uncertainty=uncertainty,
        )  # fmt: skip

    limits = {"time_limit": time_limit, "iterations": iterations, "seed": seed, "threads": threads}
    solve_and_report(read, case, solver, parameters, start, out, as_json, quiet, **limits)
