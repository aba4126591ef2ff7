"""From a study of several solves to its printed and saved tables."""

import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from emlrp.cli import options, terminal
from emlrp.cli.progress import progress_display

if TYPE_CHECKING:
    from emlrp.instance import Instance

Outputs = Annotated[
    list[Path] | None,
    options.out_option("The table as .csv or .json, or the figure as .png, .svg or .pdf."),
]


def run_study(
    study: Callable[..., Any],
    solver: str,
    limits: dict[str, Any],
    as_json: bool,
    out: Sequence[Path] | None = None,
    case: "Instance | None" = None,
    inputs: Sequence[Path] = (),
) -> Any:
    """Run a study, print and save it, and return it. No output may replace one of `inputs`."""
    started = terminal.began()
    from emlrp.report.record import dumps
    from emlrp.report.sweep import check_output

    for path in out or ():
        assert case is not None
        check_output(path, case, *inputs)
    with (
        progress_display(solver, started, limits["time_limit"], False),
        redirect_stdout(sys.stderr),
    ):
        found = study(solver, started=started, **limits)
    try:
        for path in out or ():
            found.save(path)
            terminal.tell(f"Wrote {path}")
    finally:
        print(dumps(found.to_dict(), ascii_only=True) if as_json else found)
    return found
