"""A study's progress on standard error: a bar on a terminal, and otherwise a line now and then."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from emlrp.studies.compare.row import Row
from emlrp.wording import duration

_SECONDS_BETWEEN_LINES = 10


@contextmanager
def progress_bar(total: int, reused: int, shown: bool) -> Iterator[Callable[[Row], None]]:
    console, began = Console(stderr=True), time.monotonic()
    done, printed = reused, began
    live = shown and console.is_terminal and not console.is_jupyter

    def advance(_: Row) -> None:
        nonlocal done, printed
        done, now = done + 1, time.monotonic()
        left = (now - began) / (done - reused) * (total - done)
        spelt = f"{left:.0f} s" if left < 90 else duration(round(left / 60))
        words = f"{done:,} of {total:,} runs, about {spelt} left"
        bar.update(bar.task_ids[0], completed=done, description=words)
        if shown and not live and done < total and now - printed > _SECONDS_BETWEEN_LINES:
            printed = now
            print(words, file=sys.stderr)

    columns = BarColumn(), TextColumn("{task.description}  (Ctrl-C stops)")
    with Progress(*columns, console=console, transient=True, disable=not live) as bar:
        bar.add_task(f"{done:,} of {total:,} runs", total=total, completed=done)
        yield advance
