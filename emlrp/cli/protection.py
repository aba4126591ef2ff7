from functools import partial
from typing import Annotated

import typer

from emlrp.cli import options, terminal
from emlrp.cli.studies import run_study
from emlrp.errors import InputError

Attitude = Annotated[str, typer.Option(metavar="NAME", help="budget, fuzzy, grey or cvar.")]
Levels = Annotated[
    str | None, typer.Option(metavar="A,B,C", help="Such as 0,1,2.5.  [default: by attitude]")
]


def command(
    case: options.Case,
    attitude: Attitude = "budget",
    levels: Levels = None,
    solver: options.Solver = "auto",
    objective: options.Objective = None,
    uncertainty: options.Uncertainty = None,
    time_limit: options.TimeLimit = None,
    iterations: options.Iterations = None,
    seed: options.Seed = None,
    threads: options.Threads = None,
    as_json: options.Json = False,
) -> None:
    """Show what each level of protection costs. The time limit is for all levels."""
    from emlrp.studies.worth import protection_price

    try:
        numbers = [float(level) for level in levels.split(",")] if levels else None
    except ValueError:
        raise InputError(f"--levels {levels}: write numbers between commas, as 0,1,2.5") from None
    model = options.read_model(case, objective=objective, uncertainty=uncertainty)
    study = partial(protection_price, model, attitude.strip().lower(), numbers)
    limits = {"time_limit": time_limit, "iterations": iterations, "seed": seed, "threads": threads}
    price = run_study(study, solver, limits, as_json)
    if all(result.plan is None for result in price.results.values()):
        raise typer.Exit(terminal.NO_PLAN)
