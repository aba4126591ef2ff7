import math
from functools import partial
from typing import Annotated, Any

import typer

from emlrp.cli import options, terminal
from emlrp.cli.studies import Outputs, run_study
from emlrp.errors import InputError

Vary = Annotated[
    list[str],
    typer.Option(
        metavar="NAME=VALUES",
        help="Such as min_share=0,0.1,0.2, vehicles.truck.count=4:12:2, sites.demand=x1,x1.5, "
        "uncertainty.budget=0:3 or solver.population=8,20.",
    ),
]


def command(
    case: options.Case,
    vary: Vary,
    solver: options.Solver = "auto",
    objective: options.Objective = None,
    uncertainty: options.Uncertainty = None,
    time_limit: options.TimeLimit = None,
    iterations: options.Iterations = None,
    seed: options.Seed = None,
    threads: options.Threads = None,
    settings: options.Settings = None,
    parameters: options.Parameters = None,
    scheduler: options.Scheduler = None,
    out: Outputs = None,
    as_json: options.Json = False,
) -> None:
    """Solve for each value of a setting, column or parameter. The time limit is for all values."""
    from emlrp.studies.sweep import sweep

    if len(vary) > 1:
        raise InputError("--vary: give it once, since a sweep varies one input")
    name, sign, text = vary[0].partition("=")
    if not sign:
        raise InputError(f"--vary {name}: write NAME=VALUES, as min_share=0,0.1,0.2")
    values = [value for part in text.split(",") for value in _values(part.strip())]
    given = options.parameter_values(settings, "--setting") or None
    model = options.read_model(case, objective=objective, uncertainty=uncertainty, settings=given)
    own: dict[str, Any] = {"scheduler": scheduler, **options.parameter_values(parameters)}
    study = partial(sweep, model, name, values, **own)
    limits = {"time_limit": time_limit, "iterations": iterations, "seed": seed, "threads": threads}
    found = run_study(study, solver, limits, as_json, out, model.case, [case])
    if all(result.plan is None for result in found.results.values()):
        raise typer.Exit(terminal.NO_PLAN)


def _values(text: str) -> list[Any]:
    """Return a number, the numbers of `FIRST:LAST` or `FIRST:LAST:STEP`, or else the text."""
    from emlrp.studies.sweep import MOST_VALUES
    from emlrp.wording import plain

    parts = text.split(":")
    try:
        numbers = [float(part) for part in parts]
    except ValueError:
        return [text]
    # A leading zero marks a clock time or an id.
    if any(part[0] == "0" and part[1:2].isdigit() for part in parts):
        return [text]
    if len(numbers) == 1:
        return [plain(numbers[0])]
    first, last, step = [*numbers, 1.0][:3]
    if len(numbers) > 3 or not 0 < step < math.inf or not 0 <= (last - first) / step < MOST_VALUES:
        raise InputError(
            f"--vary {text}: write FIRST:LAST or FIRST:LAST:STEP, rising, "
            f"for at most {MOST_VALUES:,} values"
        )
    return [
        plain(round(first + k * step, 12)) for k in range(int((last - first) / step + 1e-9) + 1)
    ]
