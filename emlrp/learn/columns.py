"""Reads a table's columns as features, a target, groups and periods."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from emlrp.errors import InputError
from emlrp.instance import cells as read
from emlrp.instance.headers import squeeze
from emlrp.instance.parts import Floats, Ints
from emlrp.instance.problems import Problems, quoted, suggestion
from emlrp.learn.tables import InputTable, category
from emlrp.wording import counted, listed

MOST_CATEGORIES = 40  # in one column; rarer ones are pooled
_FAR = 0.1  # a value gets a note if it is outside the past range by this share of that range


@dataclass(frozen=True, eq=False)
class InputColumn:
    """A column of numbers, or one 0-1 column for each category. NaN is unknown."""

    name: str
    past: Floats
    now: Floats
    categories: tuple[str, ...] = ()
    is_time: bool = False


def shared_features(
    past: InputTable,
    now: InputTable,
    problems: Problems,
    reserved: Collection[str],
    chosen: Sequence[str] = (),
    categories: Sequence[str] = (),
    time: str | None = None,
) -> list[InputColumn]:
    """Return the chosen features, or all columns of both tables but names and `reserved` ones."""
    as_text = past.require(categories)
    if chosen:
        headers = past.require(chosen)
        now.require(chosen)
        for header in set(headers) & set(reserved):
            problems.add(f"{past.source}: {quoted(header)} has another role, so is not a feature")
    else:
        headers = _in_both(past, now, problems, reserved, as_text)
    features = []
    for header in sorted(headers, key=squeeze):  # so that the order of columns changes nothing
        now_header = now.require([header])[0]
        if len(set(past.texts(header)) - {""}) < 2:
            problems.note(f"{quoted(header)} never varies in {past.source}, so it is not used.")
        elif not any(now.texts(now_header)):
            problems.note(f"{quoted(now_header)} is blank in {now.source}, so it is not used.")
        elif header == time and header not in as_text and past.holds_numbers(header):
            values = (
                past.numbers(header, problems)[:, None],
                now.numbers(now_header, problems)[:, None],
            )
            features.append(InputColumn(header, *values, is_time=True))
        elif header not in as_text and past.holds_numbers(header):
            features.append(_numbers(past, header, now, now_header, problems))
        elif feature := _categories(past, header, now, now_header, problems):
            features.append(feature)
    return features


def _in_both(
    past: InputTable,
    now: InputTable,
    problems: Problems,
    reserved: Collection[str],
    asked: Collection[str],
) -> list[str]:
    usable = [
        header
        for header in past.headers
        if header not in reserved
        and not header.startswith(("(no header", "Unnamed: "))
        and (header in asked or past.meaning(header) not in ("id", "name", "node", "status"))
    ]
    spare = [header for header in now.headers if not past.find(header)]
    if absent := [quoted(h) + suggestion(h, spare) for h in usable if not now.find(h)]:
        problems.note(f"Not used, since {now.source} has no such column: {listed(absent)}.")
    return [header for header in usable if now.find(header)]


def _numbers(
    past: InputTable, header: str, now: InputTable, now_header: str, problems: Problems
) -> InputColumn:
    before, present = past.numbers(header, problems), now.numbers(now_header, problems)
    if not np.isnan(before).all():
        low, high = np.nanmin(before), np.nanmax(before)
        if far := int((np.abs(present - np.clip(present, low, high)) > _FAR * (high - low)).sum()):
            problems.note(
                f"{quoted(now_header)} is well outside its past range, {low:g} to {high:g}, in"
                f" {counted(far, 'row')}. Estimates there follow a limited trend, and are untested."
            )
    return InputColumn(header, before[:, None], present[:, None])


def _categories(
    past: InputTable, header: str, now: InputTable, now_header: str, problems: Problems
) -> InputColumn | None:
    before, present = (
        np.array([_category(word) for word in table.texts(name)], object)
        for table, name in ((past, header), (now, now_header))
    )
    counts = Counter(filter(None, before))
    if set(counts) == {"yes", "no"}:
        present[present == "1"], present[present == "0"] = "yes", "no"
    common = sorted(word for word, count in counts.most_common(MOST_CATEGORIES) if count > 1)
    unseen = sorted(set(present) - set(counts) - {""})
    if len(counts) > max(len(past) / 2, 10) or not common or not set(present) & set(counts):
        problems.note(f"{quoted(header)} is not used: its texts seldom or never come up again.")
        return None
    if unseen:
        words = listed(quoted(word) + suggestion(word, counts) for word in unseen[:100])
        problems.note(f"{quoted(now_header)} is taken as unknown where it is new: {words}.")

    def marked(words: np.ndarray) -> Floats:
        known = np.array([word in counts for word in words])
        return np.where(known[:, None], words[:, None] == np.array(common, object), np.nan)

    return InputColumn(header, marked(before), marked(present), tuple(common))


def _category(word: str) -> str:
    return "" if read.ERROR_CELL.fullmatch(word) else category(word)


_DATE_FORMS = (
    *("%Y %m %d", "%Y %m %d 00 00 00", "%Y %m %dT00 00 00", "%d %m %Y", "%m %d %Y", "%m %Y"),
    *(form.format(month) for form in ("%d {} %Y", "{} %d %Y", "{} %Y") for month in ("%b", "%B")),
)
_DIGITS = re.compile(r"\d{1,15}")


def read_periods(table: InputTable, header: str, problems: Problems) -> tuple[Ints, str]:
    """Return each row's period, counted from 0, and the last period as it was written."""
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
    """Return sort keys as row x part, such as a year and a week, most significant part first."""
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
    """Return each text's day number, or () unless all are dates of this form."""
    try:
        day = {w: datetime.strptime(re.sub(r"\W+", " ", w), form).toordinal() for w in set(words)}
    except ValueError:
        return ()
    return tuple(day[word] for word in words)


KINDS = ("auto", "number", "class")
MOST_CLASSES = 20
FEWEST_GROUPS = 6
_OUTLIER_RATIO, _MOST_OUTLIERS = (
    8,
    3,
)  # An outlier is more than `_OUTLIER_RATIO` times the next largest value.
_CLASS_WORDS = re.compile("level|class|grade|category|severity|label|target|type|等级|等級|级别")
_EVENT_WORDS = re.compile("(event|disaster|earthquake|quake|storm|cyclone|事件)(id|name|code|no)?")
_TIME_WORDS = re.compile(
    "(event|disaster|start)?(date|year|yr|season|week|period|ann[eé]e|a[nñ]o|fecha|日期|年份?)"
)


def read_target(
    past: InputTable, header: str, kind: str, problems: Problems, negative: bool = False
) -> tuple[Floats, tuple[str, ...]]:
    """Return the target as numbers or class indices, with NaN for unknown, and the classes."""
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
    past: InputTable,
    header: str,
    values: Floats,
    features: Sequence[InputColumn],
    problems: Problems,
) -> Floats:
    """Return the values with each outlier replaced by the next largest value, and note each.

    One mistyped number would otherwise dominate training and validation. An outlier is kept if a
    feature, such as population, is large enough to explain it.
    """
    ranked = np.sort(values[values > 0])[::-1]
    counts = range(min(_MOST_OUTLIERS, len(ranked) // 20), 0, -1)
    usual = next((ranked[n] for n in counts if ranked[n - 1] > _OUTLIER_RATIO * ranked[n]), np.inf)
    outliers, others = values > usual, values <= usual
    for sizes in (feature.past.ravel() for feature in features if not feature.categories):
        largest = np.nanmax(sizes[others], initial=0)
        if largest:
            outliers &= ~(sizes / largest >= values / (_OUTLIER_RATIO * usual))
    for row in np.flatnonzero(outliers).tolist():
        problems.note(
            f"{past.origin.at(row, header)}: {values[row]:,.10g} is over {_OUTLIER_RATIO} times"
            f" any usual value, and no feature explains it, so it counts as {usual:,.10g}."
            " Is it a slip?"
        )
    return np.where(outliers, usual, values)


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
    """Return the column that names past events, if none of them is also a present event."""
    for header in past.headers:
        if _EVENT_WORDS.fullmatch(squeeze(header)):
            now_header = now.find(header)
            present = set(map(category, now.texts(now_header))) - {""} if now_header else set()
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
    """Return a column of dates or years, or of other periods that precede the present rows."""
    for header in past.headers:
        named, now_header = _TIME_WORDS.fullmatch(squeeze(header)), now.find(header)
        if not past.holds_numbers(header):
            if named and named[2] != "season" and _can_order(past, header):
                return header
            continue
        values = past.numbers(header, Problems())
        values = values[~np.isnan(values)]
        present = now.numbers(now_header, Problems()) if now_header else np.zeros(0)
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
    """Return each row's position in time, its group's earliest, or None with too few times."""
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
