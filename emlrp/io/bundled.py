"""The invented cases that ship with emlrp."""

import shutil
from pathlib import Path

from emlrp.errors import InputError
from emlrp.files import bundled, whole_file
from emlrp.wording import suggestion


def bundled_cases() -> dict[str, Path]:
    """Return each bundled case's path by its name. `emlrp.read` takes either."""
    paths = sorted(bundled("instances").iterdir())
    return {path.stem: path for path in paths if path.name[0] != "." and path.suffix != ".md"}


def copy_case(name: str, target: str | Path | None = None) -> Path:
    """Copy a bundled case, to edit as a case of your own.

    Args:
        name: One of the names in `bundled_cases()`.
        target: A new file or folder. By default the copy goes in the current folder.

    Returns:
        The path of the copy.

    Raises:
        InputError: There is no such case, or the target exists or cannot be written.
    """
    cases = bundled_cases()
    if name not in cases:
        hint = suggestion(name, cases)
        raise InputError(f"there is no bundled case {name!r}{hint}. There are: {', '.join(cases)}")
    source = cases[name]
    target = Path(target or source.name)
    refuse_existing(target)
    with whole_file(target) as draft:
        if source.is_dir():
            draft.mkdir()
            for file in filter(Path.is_file, source.iterdir()):
                shutil.copyfile(file, draft / file.name)
        else:
            shutil.copyfile(source, draft)
    return target


def refuse_existing(target: Path) -> None:
    """Refuse a file that exists, or a folder that is not empty."""
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{target}: exists already, and is left as it is. Choose another name.")
