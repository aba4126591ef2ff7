"""Travel between places: straight lines, a table of legs, or shortest paths over roads."""

from emlrp.instance.network.base import Network, StraightNetwork

__all__ = ["Network", "StraightNetwork"]
