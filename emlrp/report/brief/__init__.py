"""The plan as one self-contained page."""

from emlrp.report.brief.page import notebook_view, page, write
from emlrp.report.brief.sections import SECTIONS, Section

__all__ = ["SECTIONS", "Section", "notebook_view", "page", "write"]
