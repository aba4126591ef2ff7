"""The plan as one self-contained page."""

from emlrp.report.brief.page import notebook_view, page, write
from emlrp.report.brief.sections import Section

__all__ = ["Section", "notebook_view", "page", "write"]
