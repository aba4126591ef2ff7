"""Gives each type of vehicle the network that it travels."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from emlrp.errors import Refused
from emlrp.instance import places
from emlrp.instance.network import Network, StraightNetwork
from emlrp.instance.parts import Floats, Ints, Settings
from emlrp.instance.problems import Problems
from emlrp.instance.rows import Rows


@dataclass(frozen=True)
class Travel:
    networks: tuple[Network, ...]
    network: Ints
    coordinates: Floats | None
    geographic: bool


def build_travel(tables: Mapping[str, Rows], settings: Settings, problems: Problems) -> Travel:
    for table in ("roads", "travel", "scenarios"):
        if len(tables[table]):
            raise Refused(f"the {table} table is not supported")
    placed = [tables["depots"], tables["sites"]]
    geographic = places.is_geographic(placed, problems)
    points = np.vstack([places.points_of(rows, geographic, problems) for rows in placed])
    places.report_unplaced(
        placed, np.isnan(points[:, 0]), geographic, "give x, y or lat, lon", problems
    )
    if geographic:
        problems.note(f"With no roads, distance is the great circle times {settings.detour:g}.")
    network = StraightNetwork(
        points, geographic, settings.detour if geographic else 1, settings.distance_rule
    )
    return Travel((network,), np.zeros(len(tables["vehicles"]), np.int64), points, geographic)
