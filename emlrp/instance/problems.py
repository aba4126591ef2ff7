"""Collects a case's errors and assumptions, so that all are reported at once."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

import numpy as np

from emlrp.errors import InputError

_MOST_ALIKE = 200  # rows reported one by one for the same cause


@dataclass(frozen=True, eq=False)
class Origin:
    """Where a table came from, in the terms that its author sees."""

    source: str
    numbers: Sequence[int] = ()  # each row's number there; empty where rows are not worth naming
    headers: Mapping[str, str] = field(default_factory=dict)

    def at(self, row: int, column: str = "") -> str:
        """Return the place of a row, or of one of its cells, as a message names it."""
        place = f"{self.source}, row {self.numbers[row]}" if len(self.numbers) else self.source
        return f"{place}, column {self.headers.get(column, column)}" if column else place


class Problems:
    def __init__(self) -> None:
        self.errors: list[str] = []
        self.notes: list[str] = []
        self.saved = False  # the case was saved by emlrp, or is a benchmark
        self.format = 0  # that of a saved case, where its file states it outside the settings
        self.weighted: set[str] = set()  # the tables whose priorities are known to be weights
        self._faulty: set[tuple[Origin, int, str]] = set()

    def add(self, message: str) -> None:
        """Record an error."""
        self.errors.append(message)

    def note(self, message: str) -> None:
        """Record a remark that does not stop the case from being read."""
        self.notes.append(message)

    def doubt(self, message: str) -> None:
        """Report a likely misreading. In a saved case, whose units are known, it is only noted."""
        if self.saved:
            self.note(message.removesuffix(".") + ".")
        else:
            self.add(message.removesuffix("."))

    def cells(
        self, origin: Origin, column: str, mask: Any, cause: str | Callable[[int], str]
    ) -> None:
        """Report the rows of a mask. Each cell is reported at most once."""
        rows = [r for r in np.flatnonzero(mask).tolist() if (origin, r, column) not in self._faulty]
        self._faulty.update((origin, row, column) for row in rows)
        for row in rows[:_MOST_ALIKE]:
            self.add(f"{origin.at(row, column)}: {cause if isinstance(cause, str) else cause(row)}")
        if len(rows) > _MOST_ALIKE:
            more = len(rows) - _MOST_ALIKE
            self.add(f"{origin.at(rows[_MOST_ALIKE], column)}: likewise, in {more:,} more rows")

    def suppress(self, origin: Origin, column: str, rows: Iterable[int]) -> None:
        """Suppress further errors about these cells."""
        self._faulty.update((origin, row, column) for row in rows)

    def raise_any(self) -> None:
        """Raise one `InputError` with every recorded error, if there is any."""
        if self.errors:
            raise InputError(*dict.fromkeys(self.errors), notes=tuple(dict.fromkeys(self.notes)))


def suggestion(word: str, known: Collection[str]) -> str:
    """Return a hint at a close match. It is stricter than `wording.suggestion`."""
    lowered = {name.casefold(): name for name in known} if len(known) <= 2000 else {}
    close = get_close_matches(word[:80].casefold(), lowered, 1, 0.7)
    return f" (did you mean {lowered[close[0]]!r}?)" if close else ""


def quoted(cell: object) -> str:
    """Return a cell's text in quotes, cut to 60 characters."""
    text = str(cell)
    return repr(text if len(text) <= 60 else text[:57] + "...")
