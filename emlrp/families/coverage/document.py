"""What is shown of a coverage plan."""

from typing import Any

import numpy as np

from emlrp.families.coverage.verdict import CoverageVerdict
from emlrp.report.document import SchematicDocument, document_of
from emlrp.report.headline import Fact
from emlrp.report.maps.schematic import Place, PlanMap
from emlrp.report.tables import Table
from emlrp.report.units import Units, whole
from emlrp.wording import counted, duration, listed, plain

_LIKELY = 0.9
_LABELS = {
    "served": "Covered, 9 times in 10 or more",
    "short": "Covered less often",
    "unserved": "Not covered",
    "idle": "Nobody to cover",
}


@document_of.register(CoverageVerdict)
class CoverageDocument(SchematicDocument):
    """The open depots, and each site's chance of being covered."""

    verdict: CoverageVerdict

    def headline(self) -> str:
        verdict = self.verdict
        return (
            f"Open {counted(len(verdict.open), 'depot')}. They reach {verdict.share:.1%} of the "
            f"people within {self._time_limit()}."
        )

    def facts(self) -> list[Fact]:
        verdict = self.verdict
        missed = np.flatnonzero((verdict.chance == 0) & (verdict.data.people > 0))
        names = listed(self.instance.sites.names[site] for site in missed)
        sites = self.instance.sites
        counts = "units of need" if np.isnan(sites.people).all() else "people"
        counts += ", weighted by priority" * bool((sites.priority != 1).any())
        return [
            Fact(
                "Covered",
                f"{verdict.share:.1%}",
                f"{whole(verdict.covered)} of {whole(verdict.people)} {counts}, on average",
            ),
            Fact("Time limit", self._time_limit(), "from a depot to a site"),
            self.open_fact(),
            Fact("Opening cost", Units.of(self.instance).money(verdict.cost)),
            Fact("Sites not covered", f"{len(missed):,}", names),
        ]

    def tables(self) -> dict[str, Table]:
        verdict = self.verdict
        depots, sites, data = self.instance.depots, self.instance.sites, verdict.data
        answering = self._answering()
        reached = np.any([state.reaches for state in data.states], axis=0)
        by_depot = [
            [
                depots.ids[d],
                int(reached[d].sum()),
                plain(reached[d] @ data.people),
                plain(data.available[d]),
                plain(depots.open_cost[d]),
            ]
            for d in np.flatnonzero(verdict.opened)
        ]
        by_site = [
            [
                sites.ids[s],
                plain(data.people[s]),
                int(data.needed[s]),
                len(answering[s]),
                plain(verdict.chance[s]),
                answering[s][0][0] if answering[s] else None,
                "; ".join(depots.ids[depot] for _, depot in answering[s]),
            ]
            for s in np.argsort(verdict.chance, kind="stable")
        ]
        site_header = ["site", "people", "depots_needed", "in_reach", "chance", "minutes", "depots"]
        return {
            "depots": Table(["depot", "sites", "people", "available", "open_cost"], by_depot),
            "sites": Table(site_header, by_site),
        }

    def totals(self) -> dict[str, Any]:
        verdict = self.verdict
        header, rows = self.tables()["sites"]
        totals = {"cost": verdict.cost, "covered": verdict.covered, "share": verdict.share}
        return totals | {"open": verdict.open, "sites": [dict(zip(header, row)) for row in rows]}

    def plan_map(self) -> PlanMap:
        verdict = self.verdict
        depots = self.instance.depots
        places = [
            Place("depot" if is_open else "unused", [f"Free {free:.0%} of the time"], depot)
            for depot, (is_open, free) in enumerate(zip(verdict.opened, verdict.data.available))
        ]
        for people, chance, near in zip(verdict.data.people, verdict.chance, self._answering()):
            kind = "served" if chance >= _LIKELY - 1e-12 else "short" if chance else "unserved"
            facts = [f"{whole(people)} people, covered {chance:.1%} of the time"]
            facts += [f"{depots.names[depot]}: {duration(minutes)}" for minutes, depot in near[:6]]
            places.append(Place(kind if people else "idle", facts, near[0][1] if near else -1))
        return PlanMap(self.instance, verdict.opened, places, labels=_LABELS)

    def _time_limit(self) -> str:
        """Return the response time, or its range if sites have their own."""
        verdict = self.verdict
        limits = verdict.data.response_time[np.isfinite(verdict.data.response_time)]
        ends = (limits.min(), limits.max()) if len(limits) else ()
        return " to ".join(dict.fromkeys(map(duration, ends))) or "any time"

    def _answering(self) -> list[list[tuple[float, int]]]:
        """Return, by site, the minutes and rows of the open depots in reach, nearest first."""
        verdict = self.verdict
        minutes = np.min([np.where(s.reaches, s.minutes, np.inf) for s in verdict.data.states], 0)
        found: list[list[tuple[float, int]]] = [[] for _ in verdict.chance]
        for depot, site in np.argwhere(np.isfinite(minutes) & verdict.opened[:, None]).tolist():
            found[site].append((float(minutes[depot, site]), depot))
        return [sorted(depots) for depots in found]
