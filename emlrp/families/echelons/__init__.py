"""Two echelons: hubs feed transfer stations, from which local vehicles tour the sites."""

from emlrp.families.echelons import document  # noqa: F401  (it registers the outputs)
from emlrp.families.echelons.model import TwoEchelon
from emlrp.families.echelons.plan import EchelonPlan, EchelonScenarioPlan

__all__ = ["EchelonPlan", "EchelonScenarioPlan", "TwoEchelon"]
