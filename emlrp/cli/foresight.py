from functools import partial

import typer

from emlrp.cli import options, terminal
from emlrp.cli.studies import run_study


def command(
    case: options.Case,
    solver: options.Solver = "auto",
    objective: options.Objective = None,
    uncertainty: options.Uncertainty = None,
    time_limit: options.TimeLimit = None,
    iterations: options.Iterations = None,
    seed: options.Seed = None,
    threads: options.Threads = None,
    as_json: options.Json = False,
) -> None:
    """Show what planning for scenarios (VSS) and foreseeing them (EVPI) are worth."""
    from emlrp.studies.worth import information_value

    model = options.read_model(case, objective=objective, uncertainty=uncertainty)
    limits = {"time_limit": time_limit, "iterations": iterations, "seed": seed, "threads": threads}
    if run_study(partial(information_value, model), solver, limits, as_json).result.plan is None:
        raise typer.Exit(terminal.NO_PLAN)
