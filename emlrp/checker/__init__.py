"""Checks and prices any plan. It shares no logic with any solver."""

from emlrp.checker.checking import check
from emlrp.checker.days.verdict import DailyVerdict
from emlrp.checker.ledger import Violation
from emlrp.checker.scenarios import ScenarioVerdict
from emlrp.checker.verdict import BaseVerdict, Verdict

__all__ = ["BaseVerdict", "DailyVerdict", "ScenarioVerdict", "Verdict", "Violation", "check"]
