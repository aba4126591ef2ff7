"""Replanning the rest of a day after events. `emlrp.checker.replanned` checks the result."""
