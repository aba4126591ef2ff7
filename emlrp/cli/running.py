"""From a command's options to a printed and saved result."""

import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from threading import Event
from typing import Any

import typer

from emlrp.cli import options, terminal
from emlrp.cli.outputs import check_outputs, write_outputs
from emlrp.cli.progress import progress_display
from emlrp.errors import InputError

_EXIT_SECONDS = 0.15


def solve_and_report(
    read: Callable[[], Any],
    case: Path,
    solver: str,
    parameters: list[str] | None,
    start: Path | None,
    out: list[Path] | None,
    as_json: bool,
    quiet: bool,
    **limits: Any,
) -> None:
    """`read` gives a model of any family, or a bare program."""
    started = terminal.began()
    from emlrp.report import formats, record
    from emlrp.solvers import presets, registry, solve
    from emlrp.solvers.limits import interruptible

    preset, values = presets.resolve(solver), options.parameter_values(parameters)
    registry.create(preset.solver, **(preset.parameters | values))  # fail before a long read
    problem, out = read(), out or []
    instance = getattr(problem, "instance", None)
    check_outputs(
        out,
        [case, Path(solver), *([start] if start else [])],
        instance,
        getattr(problem, "family", ""),
    )
    if start and not instance:
        raise InputError(f"--start takes a plan for a case, and {case} is a bare program")
    first = problem.read_plan(start) if start else None
    writing = (
        formats.seconds_to_write(out, len(instance.sites) * max(1, len(instance.scenarios)))
        if instance
        else 0
    )
    limit = limits["time_limit"] or preset.limits.get("time_limit")
    interrupt, given = Event(), dict[str, Any](limits | values)
    with interruptible(interrupt):  # Ctrl-C after the search must not lose its plan
        with (
            progress_display(preset.name, started, limit, quiet) as show,
            redirect_stdout(sys.stderr),
        ):
            result = solve(
                problem, solver, start=first, on_progress=show, started=started,
                reserve=writing + _EXIT_SECONDS, interrupt=interrupt, **given,
            )  # fmt: skip
        try:
            write_outputs(result, out)
        finally:
            print(record.dumps(result.to_dict(), ascii_only=True) if as_json else result)
    if result.objective is None:
        if as_json:
            terminal.tell(str(result))
        raise typer.Exit(terminal.NO_PLAN)
