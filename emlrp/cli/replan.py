import sys
from contextlib import redirect_stdout
from pathlib import Path
from threading import Event
from typing import Annotated

import typer

from emlrp.cli import options, terminal
from emlrp.cli.outputs import check_outputs, write_outputs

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


def command(
    case: options.Case,
    plan: options.PlanFile,
    at: At,
    events: Events = None,
    change_cost: ChangeCost = None,
    keep: options.Keep = None,
    scenario: options.Scenario = None,
    objective: options.Objective = None,
    vehicles: options.Vehicles = None,
    max_depots: options.MaxDepots = None,
    time_limit: options.TimeLimit = None,
    iterations: options.Iterations = None,
    seed: options.Seed = None,
    threads: options.Threads = None,
    out: options.Outputs = None,
    as_json: options.Json = False,
) -> None:
    """Plan the rest of the day after roads, depots, vehicles or demand have changed.

    What was delivered stays delivered, and vehicles go on from where they are. Give the case as it
    was in the morning: a replanned plan carries its own events.
    """
    started = terminal.began()
    from emlrp.replanning.replan import replan
    from emlrp.report import record
    from emlrp.solvers.limits import interruptible

    chosen = {"objective": objective, "vehicles": vehicles, "max_depots": max_depots}
    model, saved = options.read_model_and_plan(case, plan, scenario=scenario, **chosen)
    check_outputs(out or [], [case, plan, events or plan], model.instance)
    interrupt = Event()
    with interruptible(interrupt):
        with redirect_stdout(sys.stderr):
            result = replan(
                model, saved, at, events, change_cost=change_cost, time_limit=time_limit,
                iterations=iterations, seed=seed, threads=threads, started=started,
                interrupt=interrupt, keep=keep or (),
            )  # fmt: skip
        try:
            write_outputs(result, out or [])
        finally:
            print(record.dumps(result.to_dict(), ascii_only=True) if as_json else result)
