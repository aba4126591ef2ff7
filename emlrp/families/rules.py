"""The rules that coverage, stock layout and two echelons share: direct trips and opening limits."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from emlrp.checker import BaseVerdict
from emlrp.checker.ledger import Violation, exceeds
from emlrp.errors import Refused
from emlrp.instance import Instance
from emlrp.instance.parts import Bools, Floats
from emlrp.tolerances import ROUNDING
from emlrp.wording import exact, listed


class RankedVerdict(BaseVerdict):
    """A verdict whose totals are computed at once, and which is compared by `rank`."""

    instance: Instance
    plan: Any
    violations: tuple[Violation, ...]
    opened: Bools
    goal: str
    objective: float
    cost: float
    options: Mapping[str, Any] = {}
    notes: tuple[str, ...] = ()
    rank: tuple[float, ...]  # compared lexicographically; less is better


def direct_minutes(instance: Instance, row: int) -> Floats:
    """Return, by depot and site, the minutes to load and drive one way with a type of vehicle.

    They are infinite where it may not go.
    """
    depots, sites = slice(len(instance.depots)), slice(len(instance.depots), None)
    minutes = instance.depots.load_time[:, None] + instance.time(row, depots, sites)
    allowed = instance.bases[row][:, None] & instance.sites.admits[:, row]
    return np.where(allowed, minutes, np.inf)


def within(amount: Floats, limit: Floats) -> Bools:
    """Return where an amount is finite and, but for rounding, at most its limit."""
    return np.isfinite(amount) & (amount <= limit * (1 + ROUNDING))


def response_times(instance: Instance, given: float | None) -> Floats:
    """Return each site's `latest`, or else the given time, or else the setting `response_time`."""
    default = instance.tables["settings"]["response_time"][0] if given is None else given
    return np.where(np.isfinite(instance.sites.latest), instance.sites.latest, default)


def opening_violations(
    instance: Instance, names: Iterable[str], opened: Bools, cost: float
) -> Iterator[Violation]:
    """Yield the violations of a set of depots: unknown ids, locks, `max_depots` and `budget`."""
    depots, settings = instance.depots, instance.settings
    for name in names:
        if name not in depots.index:
            yield Violation("unknown_id", f"open: the case has no depot {name!r}")
    for state, wrong in (
        ("open", depots.locked_open & ~opened),
        ("closed", depots.locked_closed & opened),
    ):
        for depot in np.flatnonzero(wrong):
            message = f"depot {depots.ids[depot]} is locked {state}, but the plan has it otherwise"
            yield Violation(f"locked_{state}", message)
    yield from over_limit("max_depots", "open depots number", opened.sum(), settings.max_depots)
    yield from over_limit("budget", "opening costs", cost, settings.budget)


def over_limit(rule: str, subject: str, amount: float, limit: float) -> Iterator[Violation]:
    """Yield a violation of `rule` if an amount exceeds its limit."""
    if exceeds(amount, limit):
        yield Violation(
            rule, f"{subject} {exact(amount)}, over the limit of {exact(limit)} ({rule})"
        )


def refuse_rules(model: str, rules: Mapping[str, Any]) -> None:
    """Raise `Refused` if the case states any of the rules, which map a description to its uses."""
    if stated := [rule for rule, used in rules.items() if np.any(used)]:
        raise Refused(
            f"the {model} model cannot take {listed(stated)}. Leave that out of the case."
        )
