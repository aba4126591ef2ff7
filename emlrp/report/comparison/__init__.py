"""A comparison as a page, tables and figures."""

from emlrp.report.comparison.documents import frame, text
from emlrp.report.comparison.page import fragment
from emlrp.report.comparison.saving import check_output, save, save_records

__all__ = ["check_output", "fragment", "frame", "save", "save_records", "text"]
