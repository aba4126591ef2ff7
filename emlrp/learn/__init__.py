"""Demand, disaster levels and depot scores, learned from tables of examples.

scikit-learn is imported only once the tables have been read, in `validation` and below it.
"""

from emlrp.learn.estimating import estimate
from emlrp.learn.forecasting import forecast
from emlrp.learn.scoring import score_sites

__all__ = ["estimate", "forecast", "score_sites"]
