"""The columns that past and present rows share, as numbers that a learner can take."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from emlrp.instance import cells as read
from emlrp.instance.headers import squeeze
from emlrp.instance.parts import Floats
from emlrp.instance.problems import Problems, quoted, suggestion
from emlrp.learn.tables import InputTable, category
from emlrp.wording import counted, listed

MOST_CATEGORIES = 40  # in one column; rarer ones are pooled
_FAR = 0.1  # of the past range, beyond its ends


@dataclass(frozen=True, eq=False)
class Feature:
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
) -> list[Feature]:
    """The chosen columns, or all that both tables have, except names and `reserved` ones."""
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
        twin = now.require([header])[0]
        if len(set(past.texts(header)) - {""}) < 2:
            problems.note(f"{quoted(header)} never varies in {past.source}, so it is not used.")
        elif not any(now.texts(twin)):
            problems.note(f"{quoted(twin)} is blank in {now.source}, so it is not used.")
        elif header == time and header not in as_text and past.holds_numbers(header):
            values = past.numbers(header, problems)[:, None], now.numbers(twin, problems)[:, None]
            features.append(Feature(header, *values, is_time=True))
        elif header not in as_text and past.holds_numbers(header):
            features.append(_numbers(past, header, now, twin, problems))
        elif feature := _categories(past, header, now, twin, problems):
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
    past: InputTable, header: str, now: InputTable, twin: str, problems: Problems
) -> Feature:
    before, present = past.numbers(header, problems), now.numbers(twin, problems)
    if not np.isnan(before).all():
        low, high = np.nanmin(before), np.nanmax(before)
        if far := int((np.abs(present - np.clip(present, low, high)) > _FAR * (high - low)).sum()):
            problems.note(
                f"{quoted(twin)} is well outside its past range, {low:g} to {high:g}, in"
                f" {counted(far, 'row')}. Estimates there follow a limited trend, and are untested."
            )
    return Feature(header, before[:, None], present[:, None])


def _categories(
    past: InputTable, header: str, now: InputTable, twin: str, problems: Problems
) -> Feature | None:
    before, present = (
        np.array([_category(word) for word in table.texts(name)], object)
        for table, name in ((past, header), (now, twin))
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
        problems.note(f"{quoted(twin)} is taken as unknown where it is new: {words}.")

    def marked(words: np.ndarray) -> Floats:
        known = np.array([word in counts for word in words])
        return np.where(known[:, None], words[:, None] == np.array(common, object), np.nan)

    return Feature(header, marked(before), marked(present), tuple(common))


def _category(word: str) -> str:
    return "" if read.ERROR_CELL.fullmatch(word) else category(word)
