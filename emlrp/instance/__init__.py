"""A case, validated once and then held as immutable arrays."""

from emlrp.instance.instance import Instance
from emlrp.instance.network import Network
from emlrp.instance.network.roads import Roads
from emlrp.instance.parts import Depots, Items, Settings, Sites, Vehicles
from emlrp.instance.scenarios import Scenarios

__all__ = [
    "Depots",
    "Instance",
    "Items",
    "Network",
    "Roads",
    "Scenarios",
    "Settings",
    "Sites",
    "Vehicles",
]
