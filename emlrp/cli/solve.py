import sys
from contextlib import redirect_stdout
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Annotated, Any

import typer

import emlrp
from emlrp.cli import options, terminal
from emlrp.cli.outputs import check_outputs, write_outputs
from emlrp.cli.progress import progress_display
from emlrp.errors import InputError

if TYPE_CHECKING:
    from emlrp.model import Model
    from emlrp.program import Program

_PROGRAM_SUFFIXES = (".mps", ".lp", ".mps.gz", ".lp.gz")
_EXIT_SECONDS = 0.15

Solver = Annotated[
    str, typer.Option(metavar="NAME", help="A method, preset or .toml file: see `emlrp solvers`.")
]
Start = Annotated[Path | None, typer.Option(metavar="PLAN", help="A saved plan to start from.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Show no progress.")]


def command(
    case: options.Case,
    solver: Solver = "auto",
    objective: options.Objective = None,
    uncertainty: options.Uncertainty = None,
    time_limit: options.TimeLimit = None,
    iterations: options.Iterations = None,
    seed: options.Seed = None,
    threads: options.Threads = None,
    vehicles: options.Vehicles = None,
    max_depots: options.MaxDepots = None,
    rules: options.Rules = None,
    parameters: options.Parameters = None,
    start: Start = None,
    out: options.Outputs = None,
    as_json: options.Json = False,
    quiet: Quiet = False,
) -> None:
    """Plan a case, or solve an .mps or .lp program.

    Ctrl-C stops the search, and the best plan so far is printed and saved.
    """
    started = terminal.began()
    from emlrp.model import Model
    from emlrp.report import formats, record
    from emlrp.solvers import presets, registry, solve
    from emlrp.solvers.limits import interruptible

    preset, values = presets.resolve(solver), options.parameter_values(parameters)
    registry.create(preset.solver, **(preset.parameters | values))  # fail before a long read
    limits = {"vehicles": vehicles, "max_depots": max_depots, "rules": rules}
    problem = _read(case, objective=objective, uncertainty=uncertainty, **limits)
    instance, out = problem.instance if isinstance(problem, Model) else None, out or []
    check_outputs(out, [case, Path(solver), *([start] if start else [])], instance)
    if start and not instance:
        raise InputError(f"--start takes a plan for a case, and {case} is a bare program")
    first = emlrp.read_plan(start, instance) if start else None
    writing = formats.seconds_to_write(out, len(instance.sites)) if instance else 0
    limit = time_limit or preset.limits.get("time_limit")
    interrupt = Event()
    with interruptible(interrupt):  # Ctrl-C after the search must not lose its plan
        with (
            progress_display(preset.name, started, limit, quiet) as show,
            redirect_stdout(sys.stderr),
        ):
            result = solve(
                problem, solver, time_limit=time_limit, iterations=iterations, seed=seed,
                threads=threads, start=first, on_progress=show, started=started,
                reserve=writing + _EXIT_SECONDS, interrupt=interrupt, **values,
            )  # fmt: skip
        try:
            write_outputs(result, out)
        finally:
            print(record.dumps(result.to_dict(), ascii_only=True) if as_json else result)
    if result.objective is None:
        if as_json:
            terminal.tell(str(result))
        raise typer.Exit(terminal.NO_PLAN)


def _read(case: Path, **choices: Any) -> "Model | Program":
    if case.suffix == ".dat" and choices["objective"] == "arrival" and not choices["rules"]:
        terminal.tell(
            "Depot capacities apply. Published latency values ignore them: --rules latency."
        )
    if not case.name.lower().endswith(_PROGRAM_SUFFIXES):
        return options.read_model(case, **choices)
    if given := [name.replace("_", "-") for name, value in choices.items() if value is not None]:
        raise InputError(
            *(f"--{name} is for cases, and {case} is a bare program" for name in given)
        )
    from emlrp.program import Program

    return Program.read(case)
