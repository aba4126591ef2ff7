"""The check of a coverage plan, site by site."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from emlrp.checker.ledger import Violation, exceeds
from emlrp.families.base.picture import Picture, Spot
from emlrp.families.base.review import Review, opening_faults
from emlrp.families.coverage.terms import State, Terms
from emlrp.instance.parts import Floats
from emlrp.report.headline import Fact
from emlrp.report.tables import Table
from emlrp.report.units import Units, whole
from emlrp.wording import counted, duration, exact, listed, plain

_LIKELY = 0.9
_LABELS = {
    "served": "Covered, 9 times in 10 or more",
    "short": "Covered less often",
    "unserved": "Not covered",
    "idle": "Nobody to cover",
}


@dataclass(frozen=True)
class CoveragePlan:
    open: tuple[str, ...]


class CoverageReview(Review):
    def __init__(self, terms: Terms, plan: CoveragePlan) -> None:
        self.terms, self.instance, self.plan = terms, terms.instance, plan
        depots = self.instance.depots
        self.opened = np.array([name in plan.open for name in depots.ids])
        self.cost = float(depots.open_cost @ self.opened)
        chances = [self._chances(state) for state in terms.states]
        self.chance: Floats = np.array([s.probability for s in terms.states]) @ np.array(chances)
        by_state = (s.probability * s.people @ chance for s, chance in zip(terms.states, chances))
        self.covered, self.people = float(sum(by_state)), float(terms.people.sum())
        faults = list(opening_faults(self.instance, plan.open, self.opened, self.cost))
        if exceeds(terms.target, self.covered):
            message = f"{exact(self.covered)} are covered, and the share asks {exact(terms.target)}"
            faults.append(Violation("share", message))
        self.violations = tuple(faults)
        if terms.share is None:
            self.goal, self.objective = "people covered", self.covered
        else:
            self.goal = "opening cost" if depots.open_cost.any() else "open depots"
            self.objective = float(terms.price @ self.opened)

    @property
    def rank(self) -> tuple[float, ...]:
        return (-self.covered if self.terms.share is None else self.objective,)

    @property
    def share(self) -> float:
        return self.covered / self.people if self.people else 1.0

    def _chances(self, state: State) -> Floats:
        """For each site, the chance that enough depots are left once other calls are met."""
        terms, reaches = self.terms, state.reaches[self.opened]
        # left[site, n]: the chance that n depots are still free. Below zero is of no use.
        left = np.zeros((len(terms.needed), reaches.sum(axis=0).max() + 1))
        left[:, 0] = 1
        for reached, free in zip(reaches, terms.available[self.opened]):
            left[reached] = (1 - free) * left[reached] + free * np.roll(left[reached], 1, axis=1)
        for caller in np.flatnonzero(terms.call_chance * state.people * state.reaches.any(axis=0)):
            others = state.reaches[state.minutes[:, caller].argmin()].copy()
            others[caller] = False
            before, taken = left[others], min(terms.needed[caller], left.shape[1])
            after = np.pad(before[:, taken:], ((0, 0), (0, taken)))
            left[others] = before + terms.call_chance[caller] * (after - before)
        return (left * (np.arange(left.shape[1]) >= terms.needed[:, None])).sum(axis=1)

    def _answering(self) -> list[list[tuple[float, int]]]:
        """For each site, the minutes and rows of the open depots that reach it, nearest first."""
        minutes = np.min([np.where(s.reaches, s.minutes, np.inf) for s in self.terms.states], 0)
        found: list[list[tuple[float, int]]] = [[] for _ in self.chance]
        for depot, site in np.argwhere(np.isfinite(minutes) & self.opened[:, None]).tolist():
            found[site].append((float(minutes[depot, site]), depot))
        return [sorted(depots) for depots in found]

    def headline(self) -> str:
        return (
            f"Open {counted(len(self.open), 'depot')}. They reach {self.share:.1%} of the people "
            f"within {self._time_limit()}."
        )

    def _time_limit(self) -> str:
        """Return the response time, or its range if sites have their own."""
        limits = self.terms.response_time[np.isfinite(self.terms.response_time)]
        ends = (limits.min(), limits.max()) if len(limits) else ()
        return " to ".join(dict.fromkeys(map(duration, ends))) or "any time"

    def facts(self) -> list[Fact]:
        missed = np.flatnonzero((self.chance == 0) & (self.terms.people > 0))
        names = listed(self.instance.sites.names[site] for site in missed)
        sites = self.instance.sites
        counts = "units of need" if np.isnan(sites.people).all() else "people"
        counts += ", weighted by priority" * bool((sites.priority != 1).any())
        return [
            Fact(
                "Covered",
                f"{self.share:.1%}",
                f"{whole(self.covered)} of {whole(self.people)} {counts}, on average",
            ),
            Fact("Time limit", self._time_limit(), "from a depot to a site"),
            self.open_fact(),
            Fact("Opening cost", Units.of(self.instance).money(self.cost)),
            Fact("Sites not covered", f"{len(missed):,}", names),
        ]

    def tables(self) -> dict[str, Table]:
        depots, sites, terms = self.instance.depots, self.instance.sites, self.terms
        answering = self._answering()
        reached = np.any([state.reaches for state in terms.states], axis=0)
        by_depot = [
            [
                depots.ids[d],
                int(reached[d].sum()),
                plain(reached[d] @ terms.people),
                plain(terms.available[d]),
                plain(depots.open_cost[d]),
            ]
            for d in np.flatnonzero(self.opened)
        ]
        by_site = [
            [
                sites.ids[s],
                plain(terms.people[s]),
                int(terms.needed[s]),
                len(answering[s]),
                plain(self.chance[s]),
                answering[s][0][0] if answering[s] else None,
                "; ".join(depots.ids[depot] for _, depot in answering[s]),
            ]
            for s in np.argsort(self.chance, kind="stable")
        ]
        site_header = ["site", "people", "depots_needed", "in_reach", "chance", "minutes", "depots"]
        return {
            "depots": Table(["depot", "sites", "people", "available", "open_cost"], by_depot),
            "sites": Table(site_header, by_site),
        }

    def record(self) -> dict[str, Any]:
        header, rows = self.tables()["sites"]
        totals = {"cost": self.cost, "covered": self.covered, "share": self.share}
        return totals | {"open": self.open, "sites": [dict(zip(header, row)) for row in rows]}

    def picture(self) -> Picture:
        depots = self.instance.depots
        spots = [
            Spot("depot" if is_open else "unused", [f"Free {free:.0%} of the time"], depot)
            for depot, (is_open, free) in enumerate(zip(self.opened, self.terms.available))
        ]
        for people, chance, near in zip(self.terms.people, self.chance, self._answering()):
            kind = "served" if chance >= _LIKELY - 1e-12 else "short" if chance else "unserved"
            facts = [f"{whole(people)} people, covered {chance:.1%} of the time"]
            facts += [f"{depots.names[depot]}: {duration(minutes)}" for minutes, depot in near[:6]]
            spots.append(Spot(kind if people else "idle", facts, near[0][1] if near else -1))
        return Picture(self.instance, self.opened, spots, labels=_LABELS)
