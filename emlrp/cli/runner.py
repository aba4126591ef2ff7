"""Runs a command's work: checks the output files first, shows progress, then saves and prints."""

import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from threading import Event, Thread
from typing import TYPE_CHECKING, Any

import typer

from emlrp import clock
from emlrp.cli import terminal
from emlrp.cli.options import Display, Limits
from emlrp.cli.terminal import tell
from emlrp.errors import InputError
from emlrp.wording import number

if TYPE_CHECKING:
    from emlrp.instance import Instance
    from emlrp.solvers.run import Progress

_FIRST_LINE, _SECONDS_BETWEEN_LINES = 1.8, 2.0


class Runner:
    """One command. Make it before any slow import, since the time limit counts from then.

    What the work returns has `save(path)` and `to_dict()`, and prints as its summary.
    """

    def __init__(self, display: Display, out: Sequence[Path] | None = None) -> None:
        self.started, self.display, self.out = terminal.began(), display, out or []
        self.on_progress: Callable[[Progress], None] | None = None  # set while the work runs

    def check_outputs(
        self,
        suffixes: Collection[str],
        inputs: Iterable[Path | None],
        case: "Instance | None" = None,
        maps: bool = False,
    ) -> None:
        """Raise `InputError` for an output that has the wrong ending, or would replace an input.

        With `maps`, the figures are maps, for which the case must have coordinates.
        """
        from emlrp.report import formats

        protected = [*filter(None, inputs), *(case.sources if case else ())]
        for path in self.out:
            formats.check_target(path, suffixes, protected)
            if case:
                formats.check_suits(path if maps else path.with_suffix(".csv"), case)

    def check_plan_outputs(self, model: Any, *inputs: Path | None) -> None:
        """Like `check_outputs`, for the files that a model's result is saved to."""
        from emlrp.report.formats import suffixes_for

        self.check_outputs(suffixes_for(model.family), inputs, model.instance, maps=True)

    def run(
        self,
        work: Callable[..., Any],
        label: str,
        limits: Limits,
        has_plan: Callable[[Any], object] = lambda _: True,
        needs_plan: Callable[[str], bool] = lambda _: False,
    ) -> None:
        """Do the work, then save and print what it returns.

        Args:
            work: Takes the limits, `started` and `interrupt` as keywords.
            label: The method's name, for the progress bar.
            limits: The command's limits.
            has_plan: Tells whether the work found a plan. If not, the exit status is 1.
            needs_plan: Tells by a file's ending whether it is skipped when there is no plan.
        """
        from emlrp.solvers.limits import interruptible

        interrupt = Event()
        with interruptible(interrupt):  # so that Ctrl-C after the search does not lose its plan
            with (
                _logging(self.display.verbose),
                _progress(label, self.started, limits.time_limit, self.display) as self.on_progress,
                redirect_stdout(sys.stderr),
            ):
                found = work(**limits._asdict(), started=self.started, interrupt=interrupt)
            planned = has_plan(found)
            self.report(found, lambda suffix: not planned and needs_plan(suffix))
        if not planned:
            if self.display.as_json:
                tell(str(found))
            raise typer.Exit(terminal.NO_PLAN)

    def report(self, found: Any, skipped: Callable[[str], bool] = lambda _: False) -> None:
        """Save to each output, and print the summary or the JSON even if that fails."""
        from emlrp.report.record import dumps

        try:
            self.save(found, skipped)
        finally:
            print(dumps(found.to_dict(), ascii_only=True) if self.display.as_json else found)

    def save(self, found: Any, skipped: Callable[[str], bool] = lambda _: False) -> None:
        """Write every output that can be written, then raise `InputError` for the others."""
        problems: list[str] = []
        for path in self.out:
            if skipped(path.suffix.lower()):
                tell(f"Did not write {path}: there is no plan.")
                continue
            try:
                found.save(path)
                tell(f"Wrote {path}")
            except InputError as error:
                problems += error.problems
        if problems:
            raise InputError(*problems)


@contextmanager
def _logging(verbose: bool) -> Iterator[None]:
    """With `verbose`, print the package's log on standard error."""
    import logging

    log, handler = logging.getLogger("emlrp"), logging.StreamHandler(sys.stderr)
    level = log.level
    if verbose:
        log.addHandler(handler)
        log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


@contextmanager
def _progress(
    solver: str, started: float, time_limit: float | None, display: Display
) -> Iterator[Callable[["Progress"], None]]:
    """Show progress on standard error: a bar on a terminal, and otherwise occasional lines."""
    if display.quiet:
        yield lambda _: None
        return
    if display.verbose or not sys.stderr.isatty():
        with _lines(started) as listen:
            yield listen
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


@contextmanager
def _lines(started: float) -> Iterator[Callable[["Progress"], None]]:
    """Print the latest figures at growing intervals, whether or not they have changed."""
    figures, done = ["working"], Event()

    def print_lines() -> None:
        due = _FIRST_LINE
        while not done.wait(0.05):
            if (elapsed := clock.now() - started) >= due:
                due = max(elapsed + _SECONDS_BETWEEN_LINES, elapsed * 1.2)
                tell(f"{elapsed:6.1f} s  {figures[0]}")

    (printer := Thread(target=print_lines, daemon=True)).start()
    try:
        yield lambda progress: figures.__setitem__(0, _figures(progress))
    finally:
        done.set()
        printer.join()


def _figures(progress: "Progress") -> str:
    best = "no plan yet" if progress.objective is None else f"best {number(progress.objective)}"
    return best if progress.bound is None else f"{best}, bound {number(progress.bound)}"
