"""A plan on a map: one scene, drawn as SVG for pages or by Matplotlib for figures."""

from emlrp.report.maps.svg import map_assets, plan_map

__all__ = ["map_assets", "plan_map"]
