"""What is shown of a two-echelon plan."""

from collections import Counter
from typing import Any

import numpy as np

from emlrp.families.echelons.verdict import EchelonScenarioVerdict, EchelonVerdict
from emlrp.report import tables
from emlrp.report.document import SchematicDocument, document_of
from emlrp.report.headline import Fact
from emlrp.report.maps.schematic import Line, Place, PlanMap
from emlrp.report.record import route_record
from emlrp.report.tables import Table
from emlrp.report.units import Units
from emlrp.wording import counted, listed, number, plain

_LABELS = {"depot": "Open station", "unused": "Hub or station not used"}
_COLUMNS = ["scenario", "probability", "cost", "last_arrival", "sites_left_out", "stations_used"]


@document_of.register(EchelonVerdict)
class EchelonDocument(SchematicDocument):
    """The supply of each station, and the local stops."""

    verdict: EchelonVerdict

    def headline(self) -> str:
        verdict = self.verdict
        return (
            f"Supply {counted(len(verdict.open), 'station')} "
            f"in {counted(len(verdict.supply), 'trip')}. "
            f"The last delivery arrives {self.instance.calendar.when(verdict.latest)}."
        )

    def facts(self) -> list[Fact]:
        verdict = self.verdict
        parts = ", ".join(f"{part} {number(cost)}" for part, cost in verdict.costs.items() if cost)
        trips = (
            f"{len(verdict.supply):,} from hubs, {len(verdict.local.ledger.trips):,} from stations"
        )
        lost = list(dict.fromkeys(line.site for line in verdict.unmet))
        return [
            Fact("Cost", Units.of(self.instance).money(verdict.cost), parts),
            self.open_fact("Open stations"),
            Fact("Trips", f"{len(verdict.supply) + len(verdict.local.ledger.trips):,}", trips),
            Fact("Last arrival", self.instance.calendar.spell(verdict.latest)),
            *([Fact("Sites cut off", f"{len(lost):,}", listed(lost))] if lost else []),
        ]

    def tables(self) -> dict[str, Table]:
        verdict = self.verdict
        depots, weight = self.instance.depots, verdict.sent @ self.instance.items.weight
        trips = Counter(trip.depot for trip in verdict.local.ledger.trips)
        rows = [
            [
                stop.site,
                route.depot,
                route.vehicle,
                stop.arrival,
                plain(verdict.ready[d]),
                plain(weight[d]),
                trips[d],
            ]
            + [plain(quantity) for quantity in verdict.sent[d]]
            for route in verdict.supply
            for stop in route.stops
            for d in [depots.index[stop.site]]
        ]
        header = ["station", "hub", "vehicle", "arrival", "ready", "weight", "local_trips"]
        return {
            "supply": Table([*header, *self.instance.items.ids], rows),
            "stops": tables.stops(verdict.local),
        }

    def totals(self) -> dict[str, Any]:
        verdict = self.verdict
        totals = {
            key: getattr(verdict, key)
            for key in ("cost", "total_arrival", "latest", "costs", "open")
        }
        return totals | {
            "supply": [route_record(route) for route in verdict.supply],
            "routes": [route_record(route) for route in verdict.plan.routes],
            "unmet": [vars(line) for line in verdict.unmet],
        }

    def plan_map(self) -> PlanMap:
        verdict = self.verdict
        spell = self.instance.calendar.spell
        case, shown = self.instance, verdict.opened | (verdict.from_hub > 0)
        places = [
            Place(
                ("hub" if hub else "depot") if used else "unused",
                ["Hub" if hub else f"Goods ready at {spell(ready)}" if used else "Station"],
                depot,
            )
            for depot, (used, hub, ready) in enumerate(zip(shown, verdict.data.hub, verdict.ready))
        ]
        places += [
            Place("unserved", [verdict.why_unserved(site)]) if needs else Place("idle", [])
            for site, needs in enumerate(np.any(case.sites.demand, axis=1))
        ]
        rows, lines = np.flatnonzero(~verdict.data.upper).tolist(), []
        for trip in verdict.local.ledger.trips:
            facts = [
                trip.vehicle,
                f"Leaves at {spell(trip.departure)}, back at {spell(trip.back)}",
            ]
            lines.append(Line(trip.vehicle, rows[trip.row], trip.places, facts))
            for place, arrival in zip(trip.places[1:], trip.arrivals):
                places[place] = Place("served", [f"{spell(arrival)}, {trip.vehicle}"], trip.depot)
        for name, row, stops, load, distance in verdict.upper_trips:
            carries = f"Carries {Units.of(case).weight(load)} over {number(distance)} km"
            lines.append(Line(name, row, stops, [name, carries]))
        return PlanMap(case, shown, places, lines, _LABELS)


@document_of.register(EchelonScenarioVerdict)
class EchelonScenarioDocument(SchematicDocument):
    """Each scenario's totals and tables, with a map of the likeliest."""

    verdict: EchelonScenarioVerdict

    def headline(self) -> str:
        verdict = self.verdict
        short = [name for name, part in verdict.scenarios.items() if part.unmet]
        every = f"Every site is served in {counted(len(verdict.scenarios), 'scenario')}."
        outcome = f"Some sites get nothing in {listed(short)}." if short else every
        return f"Open {counted(len(verdict.open), 'station')}. {outcome}"

    def facts(self) -> list[Fact]:
        verdict = self.verdict
        costs = [part.cost for part in verdict.scenarios.values()]
        span = f"from {number(min(costs))} to {number(max(costs))} by scenario"
        lost = list(
            dict.fromkeys(line.site for r in verdict.scenarios.values() for line in r.unmet)
        )
        return [
            Fact("Cost", Units.of(self.instance).money(verdict.cost), span),
            self.open_fact("Open stations"),
            Fact(
                "Last arrival",
                self.instance.calendar.spell(verdict.latest),
                "in the slowest scenario",
            ),
            *([Fact("Sites at risk", f"{len(lost):,}", listed(lost))] if lost else []),
            Fact("Scenarios", f"{len(costs):,}", f"the map shows {verdict.likeliest}"),
        ]

    def tables(self) -> dict[str, Table]:
        verdict = self.verdict
        overview, fleet = [], self.instance.vehicles
        for (name, part), chance in zip(verdict.scenarios.items(), self._probabilities):
            supply = part.plan.supply
            stations = sorted(stop.site for route in supply for stop in route.stops)
            rows = sorted({fleet.row_of(route.vehicle) or 0 for route in supply})
            figures = map(plain, (chance, part.cost, part.latest))
            lost = len({line.site for line in part.unmet})
            modes = ", ".join(fleet.ids[row] for row in rows)
            overview.append([name, *figures, lost, ", ".join(stations), modes])
        found = {"scenarios": Table([*_COLUMNS, "supplied_by"], overview)}
        each = {name: EchelonDocument(part).tables() for name, part in verdict.scenarios.items()}
        for title, table in each[verdict.likeliest].items():
            lines = [[name, *row] for name, own in each.items() for row in own[title].rows]
            found[title] = Table(["scenario", *table.header], lines)
        short = [
            [name, line.site, line.item, line.quantity, line.reason]
            for name, part in verdict.scenarios.items()
            for line in part.unmet
        ]
        return found | {"unmet": Table(["scenario", "site", "item", "quantity", "reason"], short)}

    def totals(self) -> dict[str, Any]:
        verdict = self.verdict
        totals = ("cost", "total_arrival", "latest", "unmet_weight", "open")
        scenarios = [
            {
                "id": name,
                "probability": chance,
                "objective": part.objective,
                **EchelonDocument(part).totals(),
            }
            for (name, part), chance in zip(verdict.scenarios.items(), self._probabilities)
        ]
        return {key: getattr(verdict, key) for key in totals} | {"scenarios": scenarios}

    def plan_map(self) -> PlanMap:
        verdict = self.verdict
        return EchelonDocument(verdict.scenarios[verdict.likeliest]).plan_map()

    @property
    def _probabilities(self) -> list[float]:
        return self.instance.scenarios.probability.tolist()
