"""Where bundled files live, and how files are written."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from emlrp.errors import InputError


def bundled(folder: Literal["instances", "solvers"]) -> Path:
    """A shipped folder: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    installed = package / "_bundled" / folder
    return installed if installed.is_dir() else package.parent / folder


@contextmanager
def whole_file(path: str | Path) -> Iterator[Path]:
    """Yield a draft to write, which replaces `path` only once it is complete."""
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}{target.suffix}")
    try:
        yield draft
        draft.replace(target)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}") from error
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        elif draft.exists():
            draft.unlink()
