"""Gives each type of vehicle the network that it travels."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from emlrp.instance import geometry
from emlrp.instance.exposure import aversion
from emlrp.instance.geometry import apart
from emlrp.instance.legs import build_legs, check_lengths, check_shared_ids
from emlrp.instance.network import Network, StraightNetwork, modes
from emlrp.instance.network.closures import with_closures
from emlrp.instance.network.linked import Access, LegNetwork, LinkedNetwork, RoadNetwork
from emlrp.instance.network.road_table import build_roads
from emlrp.instance.network.roads import Roads
from emlrp.instance.network.snapping import FAR, JoinableRoads, Snapped, far_places, snap
from emlrp.instance.parts import Bools, Ints, Settings
from emlrp.instance.problems import Problems
from emlrp.instance.rows import Rows
from emlrp.wording import counted, listed


def shared(
    by_vehicle: Sequence[Network], earlier: Iterable[Network] = ()
) -> tuple[tuple[Network, ...], Ints]:
    """Return the distinct networks, and each vehicle's index among them. Reuses `earlier`."""
    known = {network.fingerprint: network for network in (*by_vehicle[::-1], *earlier)}
    order = {key: n for n, key in enumerate(dict.fromkeys(net.fingerprint for net in by_vehicle))}
    positions = np.array([order[network.fingerprint] for network in by_vehicle])
    return tuple(known[key] for key in order), positions


class NetworkBuilder:
    """Reads the places and links of a case, and makes each vehicle row's network."""

    def __init__(self, tables: Mapping[str, Rows], settings: Settings, problems: Problems) -> None:
        self.tables, self.settings, self.problems = tables, settings, problems
        self.placed = [tables["depots"], tables["sites"]]
        self.ids = np.concatenate([rows["id"] for rows in self.placed])
        self.stated = np.concatenate([rows.given("node") for rows in self.placed])
        self.names = np.where(
            self.stated, np.concatenate([r["node"] for r in self.placed]), self.ids
        )
        self.geographic = geometry.is_geographic(
            [*self.placed, tables["nodes"]], tables["roads"], problems
        )
        self.detour = settings.detour if self.geographic else 1.0
        self.points = np.vstack(
            [geometry.points_of(r, self.geographic, problems) for r in self.placed]
        )
        if self.geographic:
            geometry.check_outliers(self.placed, self.points, problems)
        else:
            geometry.check_flat(self.placed, self.points, problems)
        self.roads = self._links(tables["roads"], tables["nodes"])
        self.legs = self._legs(tables["travel"])
        links = self.roads, self.legs
        self.roads, self.legs = with_closures(tables["closures"], links, problems)
        self.speeds = modes.speed_table(tables["speeds"], tables["roads"], problems)
        self.nodes = self._own_nodes()
        self.by_vehicle = self._networks()

    def _links(self, rows: Rows, nodes: Rows) -> Roads | None:
        if not len(rows):
            return None
        at = dict(zip(self.names, self.points))
        at |= {name: point for name, point in zip(self.names, self.points) if point[0] == point[0]}
        return build_roads(rows, nodes, at, self.geographic, self.tables["settings"], self.problems)

    def _legs(self, rows: Rows) -> Roads | None:
        faults = len(self.problems.errors)
        check_shared_ids(self.tables, self.points, self.geographic, self.problems)
        legs = build_legs(rows, lambda complete: self._links(complete, Rows.none("nodes")))
        if legs is not None and len(self.problems.errors) == faults:
            check_lengths(rows, legs, self.geographic, self.problems)
        return legs

    def _own_nodes(self) -> Ints:
        """Return each place's node, or -1. A place without coordinates takes its node's."""
        roads = self.roads
        if roads is None:
            return np.full(len(self.ids), -1)
        node = np.array([roads.index.get(name, -1) for name in self.names])
        self._report(
            self.stated & (node < 0) & (self.legs is None), "node", "has a node that is on no road"
        )
        # An id may match an unrelated node by chance, as row numbers and node numbers do.
        elsewhere = apart(self.points, roads.points[node], self.geographic) > FAR
        numbered = np.array([name.isdigit() for name in self.names]) & ~self.stated
        node[numbered & elsewhere & roads.surveyed[node]] = -1
        borrowing = np.isnan(self.points[:, 0]) & (node >= 0)
        self.points[borrowing] = roads.points[node[borrowing]]
        return node

    def _networks(self) -> list[Network]:
        fleet = self.tables["vehicles"]
        wanted = [mode.casefold() or modes.PLAIN for mode in fleet["mode"]]
        offered = modes.modes_of(self.roads) | modes.modes_of(self.legs)
        served = {mode: modes.served_by(mode, offered) for mode in wanted}
        modes.refuse_unknown_modes(self.tables, wanted, served, self.problems)
        for name in fleet["id"][~fleet.given("mode")]:
            if any(modes.FAMILY.get(word) == "air" for word in re.split(r"[\W\d_]", name.lower())):
                self.problems.note(f"{name} has no mode, so it goes by road. To fly, give it air.")
        made = {mode: self._network(mode, served[mode]) for mode in served}
        averse = [aversion(self.settings, *x) for x in zip(fleet["speed"], fleet["cost_per_km"])]
        loaded = fleet["weight"] + fleet["capacity"]
        keys, by_key = list(zip(wanted, fleet["speed"], fleet.given("speed"), averse, loaded)), {}
        for key in dict.fromkeys(keys):
            mode, speed, stated, detours, weight = key
            network = made[mode]
            if isinstance(network, LinkedNetwork):  # later modes may have added junctions
                links = self.roads if isinstance(network, RoadNetwork) else self.legs
                network = network.on(network.roads if links is None else links, speed)
                network = replace(
                    network, speed_is_ceiling=bool(stated) and self._measured(network)
                )
            if isinstance(network, RoadNetwork):
                risk = self.settings.max_road_risk
                network = replace(network, most_risk=risk, aversion=detours, weight=weight)
            by_key[key] = network
        for name, key in zip(fleet["id"], keys):
            if isinstance(network := by_key[key], RoadNetwork) and network.too_weak.any():
                weak = listed(
                    sorted({*map(network.roads.label, np.flatnonzero(network.too_weak).tolist())}),
                    5,
                )
                self.problems.note(f"When loaded, {name} is too heavy for {weak}.")
        return [by_key[key] for key in keys]

    def _measured(self, network: LinkedNetwork) -> bool:
        """Tell whether links have lengths of their own, and not just lengths taken from times."""
        rows = self.tables["roads" if isinstance(network, RoadNetwork) else "travel"]
        links, timed = network.roads, np.isfinite(network.roads.time)
        if (
            not timed.any()
            or rows.given("distance").any()
            or (links.distance != links.time)[timed].any()
        ):
            return True
        self.problems.note(f"{rows.origin.source}: has no distances, so no speed limits its times.")
        return False

    def _network(self, mode: str, served: set[str]) -> Network:
        by_road, by_leg = (served & modes.modes_of(links) for links in (self.roads, self.legs))
        if by_road and by_leg:
            source = self.tables["travel"].origin.source
            self.problems.add(f"{source}: the mode {mode} has roads too; give roads or travel")
        if self.roads is not None and by_road:
            return self._by_road(mode, self.roads, modes.usable(self.roads, served))
        if self.legs is not None and by_leg:
            return self._by_leg(mode, self.legs, modes.usable(self.legs, served))
        return self._straight(mode)

    def _straight(self, mode: str) -> Network:
        linked = self.roads is not None or self.legs is not None
        detour = 1.0 if modes.FAMILY.get(mode) == "air" else self.detour
        line = "the great circle" if self.geographic else "the straight line"
        line += f" times {detour:g}" if detour != 1 else ""
        cause = "give x and y, or lat and lon"
        if linked:
            self.problems.note(f"The mode {mode} has no roads, so its distance is {line}.")
            cause = f"the mode {mode} goes straight, so {cause}"
        elif self.geographic:
            by = f" by {mode}" if modes.FAMILY.get(mode) == "air" else ""
            self.problems.note(f"With no roads, distance{by} is {line}.")
        if not linked or mode in modes.FAMILY:
            self._unplaced(np.isnan(self.points[:, 0]), cause)
        return StraightNetwork(self.points, self.geographic, detour, self.settings.distance_rule)

    def _by_road(self, mode: str, roads: Roads, of_mode: Bools) -> Network:
        profile = modes.profile_on(roads, mode, self.speeds)
        usable = of_mode & (profile.speed != 0)
        self.problems.notes += modes.notes_on(roads, profile, of_mode)
        pieces, on_mode = roads.pieces, np.zeros(len(roads.nodes), bool)
        for end in (pieces.tail, pieces.head):
            on_mode[end[usable[pieces.road]]] = True
        node = np.where(on_mode[self.nodes], self.nodes, -1)
        unknown = np.isnan(self.points[:, 0])
        self._unplaced(
            unknown & (self.nodes < 0) & (self.legs is None),
            "it is on no road, and has no coordinates",
        )
        loose = (node < 0) & ~unknown & ~((self.nodes >= 0) & roads.surveyed[self.nodes])
        away, barred = np.where(node < 0, np.inf, 0), np.zeros(len(node), bool)
        if loose.any() and roads.surveyed.any():
            choice = JoinableRoads(usable, of_mode & profile.blocked, of_mode, profile.oneway)
            roads, (node[loose], away[loose], barred[loose]) = snap(
                roads, choice, self.points[loose], self.settings.snap_limit
            )
            self.roads = roads
        if loose.any() and (node < 0).all() and np.isinf(away).all() and usable.any():
            source = self.tables["roads"].origin.source
            self.problems.add(
                f"{source}: no depot or site is a node of the mode {mode}, and the nodes have no"
                " coordinates to snap to; use the places' ids as nodes, or add a nodes table"
            )
        for rows, part in zip(self.placed, np.split(np.arange(len(node)), [len(self.placed[0])])):
            what = f"For the mode {mode}, these {rows.table}"
            limit = self.settings.snap_limit
            snapped = Snapped(node[part], away[part], barred[part])
            self.problems.notes += far_places(what, self.ids[part], snapped, limit)
        access = Access(node, np.where(node < 0, 0, away) * self.detour, self.points)
        return RoadNetwork(roads, usable, access, 60, profile=profile)

    def _by_leg(self, mode: str, legs: Roads, usable: Bools) -> Network:
        rows = self.tables["travel"]
        if "to" in rows.columns:
            pairs = zip(legs.tail.tolist(), legs.head.tolist(), legs.mode)
            keys = [pair if used else None for pair, used in zip(pairs, usable)]
            rows.refuse_repeats("to", keys, "this leg to", self.problems)
        node = np.array([legs.index.get(name, -1) for name in self.names])
        if self.roads is None and len(set(legs.mode)) == 1 == len(
            set(self.tables["vehicles"]["mode"])
        ):
            self._unplaced(node < 0, "it is not in the travel table")
        self._unplaced(
            (node < 0) & (self.nodes < 0) & np.isnan(self.points[:, 0]),
            "it is not in the travel table",
        )
        ends = np.sort([legs.tail[usable], legs.head[usable]], axis=0)
        ends = ends[:, np.isin(ends, node).all(axis=0) & (ends[0] != ends[1])]
        count = len(set(self.names))
        if missing := count * (count - 1) // 2 - len(
            np.unique(ends[0] * len(legs.nodes) + ends[1])
        ):
            self.problems.note(
                f"{rows.origin.source}: the mode {mode} has no direct way between places that are"
                f" not listed together ({counted(missing, 'pair')})."
            )
        return LegNetwork(legs, usable, Access(node, np.zeros(len(node)), self.points), 60)

    def _unplaced(self, mask: Bools, cause: str) -> None:
        self._report(mask, "lat" if self.geographic else "y", f"has no place: {cause}")

    def _report(self, mask: Bools, column: str, cause: str) -> None:
        geometry.report_places(self.placed, mask, column, cause, self.problems)
