"""Puts the periods of a history in order."""

import re

import numpy as np

from emlrp.errors import InputError
from emlrp.instance.parts import Ints
from emlrp.instance.problems import Problems, quoted
from emlrp.learn.tables import Table

_ISO_DATE = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[ T]00:00:00(?:\.0+)?)?")
_DIGITS = re.compile(r"\d{1,15}")


def read_periods(table: Table, header: str, problems: Problems) -> tuple[Ints, str]:
    """Each row's period, counted from 0, and the last one as it was written."""
    words = table.texts(header)
    problems.cells(table.origin, header, words == "", "is missing")
    problems.raise_any()
    keys = _keys(table, header, words, problems)
    problems.raise_any()
    distinct, period = np.unique(keys, axis=0, return_inverse=True)
    steps = np.diff(distinct[:, -1])[(np.diff(distinct[:, :-1], axis=0) == 0).all(axis=1)]
    if len(steps) and steps.max() > 1.5 * steps.min():
        problems.note(f"{quoted(header)} has uneven steps. Each is taken as one period.")
    return period.ravel(), words[period.argmax()]


def _keys(table: Table, header: str, words: np.ndarray, problems: Problems) -> np.ndarray:
    """Row x part, such as a year and a week, with the part that counts most first."""
    if table.holds_numbers(header):
        return table.numbers(header, problems)[:, None]
    dates = [_ISO_DATE.fullmatch(word) for word in words]
    if all(dates):
        try:
            days = [f"{at[1]}-{at[2]:0>2}-{at[3]:0>2}" for at in dates if at]
            return np.array(days, "datetime64[D]").astype(np.int64)[:, None]
        except ValueError as error:
            raise InputError(f"{table.source}, column {header}: {error}") from error
    shapes = [_DIGITS.sub("0", word.casefold()) for word in words]
    parts = [_DIGITS.findall(word) for word in words]
    unclear = [
        shape != shapes[0] or not part or (len(part) > 1 and len(part[0]) != 4)
        for shape, part in zip(shapes, parts)
    ]
    if any(unclear):
        row = unclear.index(True)
        raise InputError(
            f"{table.origin.at(row, header)}: cannot put {quoted(words[row])} in order. Write every"
            " period as a number, or with the year first, as in 2024-03-17 or 2024-W11."
        )
    return np.array(parts).astype(np.int64)
