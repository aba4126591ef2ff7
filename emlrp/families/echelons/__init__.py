"""Two echelons: hubs feed transfer stations, from which local vehicles tour the sites."""

from emlrp.families.echelons import document  # noqa: F401  (it registers the outputs)
from emlrp.families.echelons.data import EchelonPlan, EchelonScenarioPlan
from emlrp.families.echelons.model import TwoEchelon

__all__ = ["EchelonPlan", "EchelonScenarioPlan", "TwoEchelon"]
