"""A comparison as a page, tables and figures."""

from emlrp.report.comparison.documents import (
    check_output,
    fragment,
    frame,
    save,
    save_records,
    text,
)

__all__ = ["check_output", "fragment", "frame", "save", "save_records", "text"]
