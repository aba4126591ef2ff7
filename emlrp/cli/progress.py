"""Progress on standard error: a bar on a terminal, and otherwise a line now and then."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from emlrp import clock
from emlrp.cli.terminal import tell
from emlrp.wording import number

if TYPE_CHECKING:
    from emlrp.solvers.run import Progress

_SECONDS_BETWEEN_LINES = 2.0


@contextmanager
def progress_display(
    solver: str, started: float, time_limit: float | None, quiet: bool = False
) -> Iterator[Callable[["Progress"], None]]:
    if quiet or not sys.stderr.isatty():
        yield (lambda _: None) if quiet else _line_printer()
        return
    from rich.console import Console
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.table import Table
    from rich.text import Text

    figures = ["setting up"]

    def render() -> Any:
        elapsed, row = clock.now() - started, Table.grid(padding=(0, 1))
        bar = ProgressBar(total=time_limit, completed=elapsed, width=24)
        row.add_row(Text(solver), bar, Text(f"{elapsed:.0f} s  {figures[0]}  (Ctrl-C stops)"))
        return row

    console = Console(stderr=True)
    with Live(console=console, get_renderable=render, transient=True, refresh_per_second=4):
        yield lambda progress: figures.__setitem__(0, _figures(progress))


def _line_printer() -> Callable[["Progress"], None]:
    due = _SECONDS_BETWEEN_LINES

    def print_line(progress: "Progress") -> None:
        nonlocal due
        if progress.seconds >= due:
            due = max(progress.seconds + _SECONDS_BETWEEN_LINES, progress.seconds * 1.2)
            tell(f"{progress.seconds:6.1f} s  {_figures(progress)}")

    return print_line


def _figures(progress: "Progress") -> str:
    best = "no plan yet" if progress.objective is None else f"best {number(progress.objective)}"
    return best if progress.bound is None else f"{best}, bound {number(progress.bound)}"
