"""Emergency location-routing: build the 0-1 model once, solve it by any method."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from emlrp import solvers as solvers
    from emlrp.errors import EmlrpError as EmlrpError
    from emlrp.errors import InputError as InputError
    from emlrp.errors import Refused as Refused
    from emlrp.families.coverage import Coverage as Coverage
    from emlrp.families.echelons import TwoEchelon as TwoEchelon
    from emlrp.families.layout import Layout as Layout
    from emlrp.instance import Instance as Instance
    from emlrp.instance.generate import generate as generate
    from emlrp.io import bundled_cases as bundled_cases
    from emlrp.io import copy_case as copy_case
    from emlrp.io import read as read
    from emlrp.learn import estimate as estimate
    from emlrp.learn import forecast as forecast
    from emlrp.learn import score_sites as score_sites
    from emlrp.model import Model as Model
    from emlrp.model.model import check as check
    from emlrp.objective import Objective as Objective
    from emlrp.plan import Plan as Plan
    from emlrp.plan import Route as Route
    from emlrp.plan import Stop as Stop
    from emlrp.program import Program as Program
    from emlrp.program.builder import Builder as Builder
    from emlrp.replanning.replan import replan as replan
    from emlrp.report.reading import read_plan as read_plan
    from emlrp.result import Result as Result
    from emlrp.solvers.two_stage import TwoStage as TwoStage
    from emlrp.studies.compare import compare as compare
    from emlrp.studies.pareto import pareto as pareto
    from emlrp.studies.stress import stress as stress
    from emlrp.studies.sweep import sweep as sweep
    from emlrp.studies.uncertainty_value import information_value as information_value
    from emlrp.studies.uncertainty_value import protection_price as protection_price
    from emlrp.studies.whatif import whatif as whatif
    from emlrp.uncertainty import Box as Box
    from emlrp.uncertainty import Budget as Budget
    from emlrp.uncertainty import CVaR as CVaR
    from emlrp.uncertainty import Expected as Expected
    from emlrp.uncertainty import Fuzzy as Fuzzy
    from emlrp.uncertainty import Grey as Grey
    from emlrp.uncertainty import Regret as Regret
    from emlrp.uncertainty import Worst as Worst

__version__ = "0.1.0"

# Names load on first use, which keeps `emlrp --help` quick.
_HOMES = {
    "Builder": "program.builder",
    "Coverage": "families.coverage",
    "EmlrpError": "errors",
    "InputError": "errors",
    "Instance": "instance",
    "Layout": "families.layout",
    "Model": "model",
    "Objective": "objective",
    "Plan": "plan",
    "Program": "program",
    "Refused": "errors",
    "Result": "result",
    "Route": "plan",
    "Stop": "plan",
    "TwoEchelon": "families.echelons",
    "TwoStage": "solvers.two_stage",
    **dict.fromkeys(("Box", "Budget", "Fuzzy", "Grey"), "uncertainty"),
    **dict.fromkeys(("Expected", "CVaR", "Worst", "Regret"), "uncertainty"),
    "bundled_cases": "io",
    "copy_case": "io",
    "check": "model.model",
    "compare": "studies.compare",
    "pareto": "studies.pareto",
    "sweep": "studies.sweep",
    "whatif": "studies.whatif",
    "protection_price": "studies.uncertainty_value",
    "information_value": "studies.uncertainty_value",
    "replan": "replanning.replan",
    "stress": "studies.stress",
    "generate": "instance.generate",
    "estimate": "learn",
    "forecast": "learn",
    "score_sites": "learn",
    "read": "io",
    "read_plan": "report.reading",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "solvers":
        return import_module("emlrp.solvers")
    if name not in _HOMES:
        raise AttributeError(f"module 'emlrp' has no attribute {name!r}")
    return getattr(import_module(f"emlrp.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES, "solvers"})
