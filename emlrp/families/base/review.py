"""What a check of a family's plan returns. Every report is made from these few parts."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from emlrp.checker.ledger import Violation, exceeds
from emlrp.instance import Instance
from emlrp.instance.parts import Bools
from emlrp.report.headline import Fact
from emlrp.report.tables import Table
from emlrp.wording import counted, exact, listed, number

if TYPE_CHECKING:
    from emlrp.families.base.picture import Picture


class Review(ABC):
    """True when the plan breaks no rule."""

    instance: Instance
    plan: Any
    violations: tuple[Violation, ...]
    opened: Bools
    objective: float
    goal: str  # what `objective` measures
    cost: float

    @property
    def ok(self) -> bool:
        return not self.violations

    def __bool__(self) -> bool:
        return self.ok

    @property
    def open(self) -> tuple[str, ...]:
        return tuple(self.instance.depots.ids[depot] for depot in np.flatnonzero(self.opened))

    @property
    def rank(self) -> tuple[float, ...]:
        """Less is better, and earlier figures come first."""
        return (self.objective,)

    @abstractmethod
    def headline(self) -> str: ...

    @abstractmethod
    def facts(self) -> list[Fact]: ...

    @abstractmethod
    def tables(self) -> dict[str, Table]:
        """By name. The first is the one that a .csv file holds."""

    @abstractmethod
    def record(self) -> dict[str, Any]:
        """The plan and its totals, as JSON."""

    @abstractmethod
    def picture(self) -> "Picture": ...

    def open_fact(self, label: str = "Open depots") -> Fact:
        names = [name for name, is_open in zip(self.instance.depots.names, self.opened) if is_open]
        return Fact(label, f"{len(names):,}", listed(names, most=5))

    def __repr__(self) -> str:
        state = "ok" if self.ok else counted(len(self.violations), "violation")
        lines = "".join(f"\n  {violation}" for violation in self.violations[:20])
        return f"<Review: {state}, {self.goal} {number(self.objective)}{lines}>"


def opening_faults(
    instance: Instance, names: Any, opened: Bools, cost: float
) -> Iterator[Violation]:
    """Unknown depots, locks, `max_depots` and the budget."""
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
    yield from over("max_depots", "open depots number", opened.sum(), settings.max_depots)
    yield from over("budget", "opening costs", cost, settings.budget)


def over(rule: str, subject: str, amount: float, limit: float) -> Iterator[Violation]:
    if exceeds(amount, limit):
        yield Violation(
            rule, f"{subject} {exact(amount)}, over the limit of {exact(limit)} ({rule})"
        )
