"""Replanning the rest of a day after things have changed."""

from emlrp.studies.replan.replanning import replan

__all__ = ["replan"]
