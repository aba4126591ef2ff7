"""Follows the file in which HiGHS saves each better solution while it works."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from emlrp.isolation import tell
from emlrp.solvers.milp.job import Answer


@contextmanager
def telling_incumbents(path: Path, size: int) -> Iterator[None]:
    on_line = _IncumbentReader(size)
    path.write_bytes(b"")
    finished = threading.Event()

    def follow() -> None:
        with path.open(errors="replace") as file:
            rest, last = "", False
            while not last:
                last = finished.wait(0.03)
                *lines, rest = (rest + file.read()).split("\n")
                for line in lines:
                    on_line(line)

    follower = threading.Thread(target=follow, daemon=True)
    follower.start()
    try:
        yield
    finally:
        finished.set()
        follower.join()


class _IncumbentReader:
    """Reads `# Columns -N`, then N lines that end with a value and its column."""

    def __init__(self, size: int) -> None:
        self.values = np.zeros(size)
        self.expected = 0

    def __call__(self, line: str) -> None:
        if line.startswith("# Columns"):
            self.values[:] = 0
            self.expected = abs(int(line.split()[-1]))
        elif self.expected:
            *_, value, column = line.split()
            self.values[int(column)] = float(value)
            self.expected -= 1
        else:
            return
        if not self.expected:
            tell(Answer(values=self.values))
