"""Where bundled files live, and how files are written."""

import csv
import io
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from emlrp.errors import InputError


def bundled(folder: Literal["instances", "solvers"]) -> Path:
    """Return a shipped folder: inside the package in a wheel and beside it in a checkout."""
    package = Path(__file__).parent
    installed = package / "_bundled" / folder
    return installed if installed.is_dir() else package.parent / folder


@contextmanager
def whole_file(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` only once it is completely written.

    Raises:
        InputError: The file cannot be written.
    """
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}{target.suffix}")
    try:
        yield draft
        if draft.is_dir() and target.is_dir() and not any(target.iterdir()):
            for file in list(draft.iterdir()):  # Windows cannot replace a folder, even an empty one
                file.replace(target / file.name)
        else:
            draft.replace(target)
    except UnicodeEncodeError as error:
        text = error.object[max(0, error.start - 20) : error.end + 20]
        cause = f"{text!a} has half of a character (a lone surrogate)"
        raise InputError(f"{path}: cannot be written: {cause}") from error
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}") from error
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        elif draft.exists():
            draft.unlink()


def write_csv(rows: Iterable[Iterable[Any]], path: Path, for_editing: bool = False) -> None:
    """Write rows in UTF-8, with an apostrophe before text that a spreadsheet would run.

    Spreadsheets need a byte-order mark to read and save text beyond ASCII, but it hinders scripts.
    So a file has one only if it holds such text, or is `for_editing`.
    """
    cells = [[_not_a_formula(cell) for cell in row] for row in rows]
    texts = (cell for row in cells for cell in row if isinstance(cell, str))
    marked = for_editing or not all(map(str.isascii, texts))
    with path.open("w", encoding="utf-8-sig" if marked else "ascii", newline="") as file:
        csv.writer(file).writerows(cells)


def _not_a_formula(cell: Any) -> Any:
    runs = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if runs else cell


@contextmanager
def new_workbook(path: Path) -> Iterator[Any]:
    """Yield an XlsxWriter workbook, and then write it to `path`.

    It is built in memory, so that a failed write is an `OSError` and not the library's own error.
    """
    import xlsxwriter

    content = io.BytesIO()
    workbook = xlsxwriter.Workbook(content, {"in_memory": True})
    yield workbook
    workbook.close()
    path.write_bytes(content.getvalue())
