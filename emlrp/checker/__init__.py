"""Checks and prices any plan. It shares no logic with any solver."""

from emlrp.checker.ledger import Violation
from emlrp.checker.verdict import Verdict, check

__all__ = ["Verdict", "Violation", "check"]
