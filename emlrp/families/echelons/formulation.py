"""Both echelons as one program, which selects among listed tours."""

import numpy as np
from scipy import sparse

from emlrp.families.echelons.data import EchelonData, EchelonPlan, Tour, plan_of
from emlrp.families.echelons.tours import SLACK, local_tours, upper_tours
from emlrp.families.echelons.upper import Upper
from emlrp.instance import Instance
from emlrp.instance.parts import Floats, Ints
from emlrp.model.opening import open_depots
from emlrp.program.builder import Builder
from emlrp.program.expression import Linear
from emlrp.solvers.run import Run


class EchelonFormulation:
    """`open` stations, upper `tour`s and local `route`s are 0-1. `brought` is weight, by call.

    If sites are `optional`, the first goal is the least weight, times priority, that is not served.
    """

    def __init__(self, data: EchelonData, run: Run, optional: bool = False) -> None:
        self.data, self.builder, self.optional = data, Builder(), optional
        self.upper, self.echelon = upper_tours(data, run), Upper(data, run)
        self.last_ready = self.echelon.last_ready(self.upper.tours)
        self.local = local_tours(data, self.last_ready, run)
        is_open = open_depots(self.builder, data.local)
        self.tour = self._chosen("tour", data.instance, self.upper.tours)
        self.route = self._chosen("route", data.local, self.local.tours)
        self.calls = _calls(self.upper.tours)
        tour, station = self.calls
        called = self.tour[tour].group(station, len(is_open))
        self.builder.at_most("one_call", called, is_open)
        load = self._assignment(called)
        self._carrying(load)
        cost = is_open.sum(data.local.depots.open_cost) + load.sum(data.transfer_cost)
        cost = cost + self.tour.sum(self.upper.cost) + self.route.sum(self.local.cost)
        arrival = self._timing() if data.timed else Linear.of(0)
        self.goals = {"unmet": self.unserved.sum(data.urgency)} if optional else {}
        self.goals["objective"] = cost * data.objective.cost + arrival * data.objective.arrival
        self.goals |= {"cost": cost} if data.objective.timed else {}
        self.program = self.builder.build(self.goals["objective"], data.instance.name)

    def _chosen(self, name: str, case: Instance, tours: list[Tour]) -> Linear:
        """Add a 0-1 variable for each tour, and limit each type of vehicle to its count."""
        chosen, rows = self.builder.variables(name, len(tours)), _column(tours, "row")
        self.builder.at_most(
            f"{name}_fleet", chosen.group(rows, len(case.vehicles)), case.vehicles.count
        )
        return chosen

    def _assignment(self, called: Linear) -> Linear:
        """Add the rows that assign sites to supplied stations, and return the loads."""
        builder, case, depots = self.builder, self.data.local, len(called)
        route, site = _calls(self.local.tours)
        keys = site * depots + _column(self.local.tours, "depot")[route]
        self.pairs, pair = np.unique(keys, return_inverse=True)
        self.on_pair = sparse.csr_array(
            (np.ones(len(pair)), (pair, route)), (len(self.pairs), len(self.route))
        )
        self.assign = builder.variables("assign", len(self.pairs))
        builder.equal("assignment", self.route.mix(self.on_pair), self.assign)
        site, station = np.divmod(self.pairs, depots)
        wanted, served = case.sites.demand.any(axis=1), self.assign.group(site, len(case.sites))
        builder.between("cover", wanted * (0.0 if self.optional else 1.0), served, 1.0 * wanted)
        self.unserved = wanted - served
        builder.at_most("supplied", self.assign, called[station])
        builder.at_most("called_for", called, self.assign.group(station, depots))
        load = (self.assign * self.data.weight[site]).group(station, depots)
        builder.at_most(
            "capacity",
            load,
            called * np.minimum(case.depots.capacity, self.data.weight.sum()) * SLACK,
        )
        return load

    def _carrying(self, load: Linear) -> None:
        """Add the rows that bring each station its load, within vehicle and hub capacity."""
        builder, case, (tour, station) = self.builder, self.data.instance, self.calls
        total, tours = self.data.weight.sum(), self.upper.tours
        most = np.minimum(case.vehicles.capacity[_column(tours, "row")], total) * SLACK
        brought = builder.variables("brought", len(tour), upper=most[tour], whole=False)
        builder.equal("brought", brought.group(station, len(load)), load)
        builder.at_most("payload", brought.group(tour, len(tours)), self.tour * most)
        from_hub = brought.group(_column(tours, "depot")[tour], len(load))
        builder.at_most("hub", from_hub, case.depots.capacity * SLACK)
        fewest = 0 if self.optional else np.ceil(total / (most.max(initial=0) or 1))
        builder.at_least("enough_tours", self.tour.sum(), fewest)

    def _timing(self) -> Linear:
        """Add the rows that keep routes in time after their goods. Return the total arrival."""
        builder, data, (tour, station) = self.builder, self.data, self.calls
        upper, last, depots = self.echelon, self.last_ready, len(data.hub)
        at = np.array(
            [minute for each in self.upper.tours for minute in upper.timetable(each).ready]
        )
        ready = builder.variables("ready", depots, upper=last, whole=False)
        builder.equal("ready", (self.tour[tour] * at).group(station, depots), ready)
        site, station = np.divmod(self.pairs, depots)
        advance = np.maximum(last[_column(self.local.tours, "depot")] - self.local.leeway, 0)
        builder.at_most(
            "in_time", ready[station] + (self.route * advance).mix(self.on_pair), last[station]
        )
        if not data.objective.timed:
            return Linear.of(0)
        wait = builder.variables("wait", len(data.weight), upper=last.max(), whole=False)
        builder.at_least("wait", wait[site], ready[station] - (1 - self.assign) * last[station])
        return wait.sum(data.local.sites.priority) + self.route.sum(self.local.arrival)

    def decode(self, values: Floats) -> EchelonPlan:
        """Return the plan of a solution."""
        upper, local = (
            [listed.tours[n] for n in np.flatnonzero(chosen.value(values) > 0.5)]
            for listed, chosen in ((self.upper, self.tour), (self.local, self.route))
        )
        return plan_of(self.data, upper, local)


def _column(tours: list[Tour], name: str) -> Ints:
    return np.array([getattr(tour, name) for tour in tours], np.int64)


def _calls(tours: list[Tour]) -> tuple[Ints, Ints]:
    """Return the tour and the place of each stop."""
    stops = np.array([stop for tour in tours for stop in tour.stops], np.int64)
    return np.repeat(np.arange(len(tours)), [len(tour.stops) for tour in tours]), stops
