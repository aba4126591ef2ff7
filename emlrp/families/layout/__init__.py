"""Stock layout: which depots to have before a disaster, how large, and what to hold in each."""

from emlrp.families.layout import document  # noqa: F401  (it registers the outputs)
from emlrp.families.layout.data import LayoutPlan, Shipment
from emlrp.families.layout.model import Layout

__all__ = ["Layout", "LayoutPlan", "Shipment"]
