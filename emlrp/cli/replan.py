"""The command `replan`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

import emlrp
from emlrp.cli import options
from emlrp.cli.runner import Runner

At = Annotated[
    str, typer.Option(metavar="TIME", help="When the events happen: a minute, or a clock time.")
]
Events = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A table of what happened, in any usual format.")
]
ChangeCost = Annotated[
    float | None,
    typer.Option(
        metavar="COST",
        help="What each change must save.  [default: a fifth of the objective per stop]",
    ),
]


def replan(
    case: options.Case,
    plan: options.PlanFile,
    *,
    at: At,
    events: Events = None,
    change_cost: ChangeCost = None,
    keep: options.Keep = None,
    scenario: options.Scenario = None,
    objective: options.Objective = None,
    vehicles: options.Vehicles = None,
    max_depots: options.MaxDepots = None,
    limits: options.Limits,
    out: options.Outputs = None,
    display: options.Display,
) -> None:
    """Plan the rest of the day after roads, depots, vehicles or demand have changed.

    What was delivered stays delivered, and vehicles go on from where they are. Give the case as it
    was in the morning: a replanned plan carries its own events.
    """
    runner = Runner(display, out)
    chosen = {"objective": objective, "vehicles": vehicles, "max_depots": max_depots}
    model, saved = options.read_model_and_plan(case, plan, scenario=scenario, **chosen)
    runner.check_plan_outputs(model, case, plan, events)
    work = partial(emlrp.replan, model, saved, at, events, change_cost=change_cost, keep=keep or ())
    runner.run(work, "replan", limits)
