from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from emlrp.cli import options, terminal
from emlrp.cli.running import solve_and_report
from emlrp.errors import InputError

if TYPE_CHECKING:
    from emlrp.model import Model
    from emlrp.program import Program

_PROGRAM_SUFFIXES = (".mps", ".lp", ".mps.gz", ".lp.gz")


def command(
    case: options.Case,
    solver: options.Solver = "auto",
    objective: options.Objective = None,
    uncertainty: options.Uncertainty = None,
    time_limit: options.TimeLimit = None,
    iterations: options.Iterations = None,
    seed: options.Seed = None,
    threads: options.Threads = None,
    vehicles: options.Vehicles = None,
    max_depots: options.MaxDepots = None,
    rules: options.Rules = None,
    settings: options.Settings = None,
    scenarios: options.Scenarios = None,
    parameters: options.Parameters = None,
    start: options.Start = None,
    keep: options.Keep = None,
    scheduler: options.Scheduler = None,
    out: options.Outputs = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Plan a case, or solve an .mps or .lp program.

    Ctrl-C stops the search, and the best plan so far is printed and saved.
    """
    choices: dict[str, Any] = {
        "objective": objective,
        "uncertainty": uncertainty,
        "vehicles": vehicles,
    }
    choices |= {"scenarios": scenarios, "scenario_seed": seed if scenarios else None}
    choices["settings"] = options.parameter_values(settings, "--setting") or None
    read = partial(_read, case, max_depots=max_depots, rules=rules, **choices)
    limits = {"time_limit": time_limit, "iterations": iterations, "seed": seed, "threads": threads}
    more = {"keep": keep or (), "scheduler": scheduler}
    solve_and_report(read, case, solver, parameters, start, out, as_json, quiet, **more, **limits)


def _read(case: Path, **choices: Any) -> "Model | Program":
    if case.suffix == ".dat" and choices["objective"] == "arrival" and not choices["rules"]:
        terminal.tell(
            "Depot capacities apply. Published latency values ignore them: --rules latency."
        )
    if not case.name.lower().endswith(_PROGRAM_SUFFIXES):
        return options.read_model(case, families=True, **choices)
    if given := [name.replace("_", "-") for name, value in choices.items() if value is not None]:
        raise InputError(
            *(f"--{name} is for cases, and {case} is a bare program" for name in given)
        )
    from emlrp.program import Program

    return Program.read(case)
