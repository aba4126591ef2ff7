"""Puts the periods of a history in order."""

import re
from datetime import datetime

import numpy as np

from emlrp.errors import InputError
from emlrp.instance.parts import Ints
from emlrp.instance.problems import Problems, quoted
from emlrp.learn.tables import InputTable

_DATE_FORMS = (
    *("%Y %m %d", "%Y %m %d 00 00 00", "%Y %m %dT00 00 00", "%d %m %Y", "%m %d %Y", "%m %Y"),
    *(form.format(month) for form in ("%d {} %Y", "{} %d %Y", "{} %Y") for month in ("%b", "%B")),
)
_DIGITS = re.compile(r"\d{1,15}")


def read_periods(table: InputTable, header: str, problems: Problems) -> tuple[Ints, str]:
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


def _keys(table: InputTable, header: str, words: np.ndarray, problems: Problems) -> np.ndarray:
    """Row x part, such as a year and a week, with the part that counts most first."""
    if table.holds_numbers(header):
        return table.numbers(header, problems)[:, None]
    readings = {days for form in _DATE_FORMS if (days := _days(words, form))}
    if len(readings) == 1:
        return np.array(readings.pop())[:, None]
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


def _days(words: np.ndarray, form: str) -> tuple[int, ...]:
    """Nothing unless every word is a date of this form, whatever stands between its parts."""
    try:
        day = {w: datetime.strptime(re.sub(r"\W+", " ", w), form).toordinal() for w in set(words)}
    except ValueError:
        return ()
    return tuple(day[word] for word in words)
