"""The column to be learned, and the columns that give each row's event and time."""

import re
from collections.abc import Sequence

import numpy as np

from emlrp.errors import InputError
from emlrp.instance.headers import squeeze
from emlrp.instance.parts import Floats, Ints
from emlrp.instance.problems import Problems, quoted
from emlrp.learn.features import Feature
from emlrp.learn.periods import read_periods
from emlrp.learn.tables import InputTable, category
from emlrp.wording import counted, listed

KINDS = ("auto", "number", "class")
MOST_CLASSES = 20
FEWEST_GROUPS = 6
_WILD, _MOST_WILD = 8, 3  # times the next largest value; rows
_CLASS_WORDS = re.compile("level|class|grade|category|severity|label|target|type|等级|等級|级别")
_EVENT_WORDS = re.compile("(event|disaster|earthquake|quake|storm|cyclone|事件)(id|name|code|no)?")
_TIME_WORDS = re.compile(
    "(event|disaster|start)?(date|year|yr|season|week|period|ann[eé]e|a[nñ]o|fecha|日期|年份?)"
)


def read_target(
    past: InputTable, header: str, kind: str, problems: Problems, negative: bool = False
) -> tuple[Floats, tuple[str, ...]]:
    """Numbers, or positions among the classes, which come second. NaN is unknown."""
    if kind not in KINDS:
        raise InputError(f"kind must be one of {', '.join(KINDS)}, not {kind!r}")
    words = past.texts(header)
    if blank := int((words == "").sum()):
        problems.note(f"{past.source}: left out {counted(blank, 'row')} with no {quoted(header)}.")
    if kind != "number" and not past.holds_numbers(header):
        return _classes(past, header, words)
    values = past.numbers(header, problems)
    distinct = np.unique(values[~np.isnan(values)])
    few = len(distinct) <= 10 and (distinct % 1 == 0).all() and (np.abs(distinct) <= 12).all()
    if kind == "class" or (kind == "auto" and few and _CLASS_WORDS.search(squeeze(header))):
        return _classes(past, header, ["" if np.isnan(v) else f"{v:.15g}" for v in values])
    if kind == "auto" and few:
        problems.note(f"{quoted(header)} is taken as a quantity. For levels, use --kind class.")
    if not negative:
        problems.cells(past.origin, header, values < 0, lambda r: f"{values[r]:g} is negative")
    return values, ()


def winsorised(
    past: InputTable, header: str, values: Floats, features: Sequence[Feature], problems: Problems
) -> Floats:
    """One slip of a few digits would outweigh all other rows in training and in validation.

    So a wild value counts as the next largest, unless a feature such as population is as wild.
    """
    ranked = np.sort(values[values > 0])[::-1]
    counts = range(min(_MOST_WILD, len(ranked) // 20), 0, -1)
    usual = next((ranked[n] for n in counts if ranked[n - 1] > _WILD * ranked[n]), np.inf)
    wild, others = values > usual, values <= usual
    for sizes in (feature.past.ravel() for feature in features if not feature.categories):
        largest = np.nanmax(sizes[others], initial=0)
        if largest:
            wild &= ~(sizes / largest >= values / (_WILD * usual))
    for row in np.flatnonzero(wild).tolist():
        problems.note(
            f"{past.origin.at(row, header)}: {values[row]:,.10g} is over {_WILD} times any usual"
            f" value, and no feature explains it, so it counts as {usual:,.10g}. Is it a slip?"
        )
    return np.where(wild, usual, values)


def _classes(past: InputTable, header: str, words: list[str] | np.ndarray) -> tuple[Floats, tuple]:
    spelling = {category(word): word for word in reversed(words) if word}
    if len(spelling) > MOST_CLASSES:
        raise InputError(
            f"{past.source}, column {header}: has {len(spelling):,} different values, such as"
            f" {listed(map(quoted, spelling.values()), 4)}. A target holds plain numbers, or at"
            f" most {MOST_CLASSES} classes."
        )
    position = {key: float(k) for k, key in enumerate(sorted(spelling))}
    values = np.array([position.get(category(word), np.nan) for word in words])
    return values, tuple(spelling[key] for key in position)


def event_column(past: InputTable, now: InputTable) -> str | None:
    """A column that names past events, of which the present one is not one."""
    for header in past.headers:
        if _EVENT_WORDS.fullmatch(squeeze(header)):
            twin = now.find(header)
            present = set(map(category, now.texts(twin))) - {""} if twin else set()
            if not present & set(map(category, past.texts(header))):
                return header
    return None


def read_groups(
    past: InputTable, header: str, known: np.ndarray, problems: Problems
) -> Ints | None:
    words = [category(word) or f"\0{row}" for row, word in enumerate(past.texts(header))]
    groups = np.unique(np.array(words, object), return_inverse=True)[1]
    count = len(np.unique(groups[known]))
    if count < FEWEST_GROUPS:
        problems.note(
            f"{quoted(header)} has {counted(count, 'value')}, too few to hold out whole."
            " Rows are held out singly, so the errors of a new one may be larger than is shown."
        )
        return None
    if count < known.sum():
        problems.note(
            f"Rows with the same {quoted(header)} are held out together ({count:,} sets)."
        )
    return groups


def time_column(past: InputTable, now: InputTable) -> str | None:
    """A column of dates or years, or of other periods that the present rows come after."""
    for header in past.headers:
        named, twin = _TIME_WORDS.fullmatch(squeeze(header)), now.find(header)
        if not past.holds_numbers(header):
            if named and named[2] != "season" and _can_order(past, header):
                return header
            continue
        values = past.numbers(header, Problems())
        values = values[~np.isnan(values)]
        present = now.numbers(twin, Problems()) if twin else np.zeros(0)
        if not len(values):
            continue
        later = (present >= values.max()).any() and not (present < values.max()).any()
        years = bool(((values % 1 == 0) & (values >= 1900) & (values <= 2100)).all())
        if (named and years) or (later and (named or years)):
            return header
    return None


def _can_order(past: InputTable, header: str) -> bool:
    try:
        read_periods(past, header, Problems())
    except InputError:
        return False
    return True


def read_times(
    past: InputTable, header: str, groups: Ints | None, known: np.ndarray, problems: Problems
) -> Ints | None:
    """Each row's position in time, which is its group's earliest. None if there are too few."""
    if past.holds_numbers(header):  # a blank counts as the earliest
        values = np.nan_to_num(past.numbers(header, Problems()), nan=-np.inf)
        time = np.unique(values, return_inverse=True)[1]
    else:
        time = read_periods(past, header, Problems())[0]
    if groups is not None:
        earliest = np.full(groups.max() + 1, time.max())
        np.minimum.at(earliest, groups, time)
        time = earliest[groups]
    problems.note(f"{quoted(header)} is taken as the time. No trend in it is continued.")
    return time if len(np.unique(time[known])) >= FEWEST_GROUPS else None
