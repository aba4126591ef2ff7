"""Demand, disaster levels and depot scores, learned from tables of examples.

scikit-learn is imported only after the tables have been read and checked.
"""

from emlrp.learn.estimating import estimate, forecast
from emlrp.learn.scoring import score_sites

__all__ = ["estimate", "forecast", "score_sites"]
