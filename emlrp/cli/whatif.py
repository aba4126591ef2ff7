from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from emlrp.cli import options
from emlrp.cli.studies import Outputs, run_study

PlanFile = Annotated[
    Path | None, typer.Argument(metavar="[PLAN]", help="The present plan. Without it, one is made.")
]


def command(
    case: options.Case,
    plan: PlanFile = None,
    solver: options.Solver = "auto",
    objective: options.Objective = None,
    uncertainty: options.Uncertainty = None,
    scenario: options.Scenario = None,
    time_limit: options.TimeLimit = None,
    iterations: options.Iterations = None,
    seed: options.Seed = None,
    threads: options.Threads = None,
    settings: options.Settings = None,
    scheduler: options.Scheduler = None,
    out: Outputs = None,
    as_json: options.Json = False,
) -> None:
    """Rank more vehicles, longer shifts, more stock, depots and roads by the help that they bring.

    The time limit is for the whole study, and is 60 seconds if there is no other limit.
    """
    from emlrp.studies.whatif import whatif

    choices: dict[str, Any] = {"objective": objective, "uncertainty": uncertainty}
    choices |= {"settings": options.parameter_values(settings, "--setting") or None}
    if plan is None:
        model, start = options.read_model(case, scenario=scenario, **choices), None
    else:
        model, start = options.read_model_and_plan(case, plan, scenario=scenario, **choices)
    study = partial(whatif, model, start, scheduler=scheduler)
    limits = {"time_limit": time_limit, "iterations": iterations, "seed": seed, "threads": threads}
    run_study(study, solver, limits, as_json, out, model.case, [case, plan or case])
