"""The files that `--out` names: refused before the work, written after it."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from emlrp.cli.terminal import tell
from emlrp.errors import InputError

if TYPE_CHECKING:
    from emlrp.instance import Instance
    from emlrp.result import Result


def check_outputs(
    paths: Sequence[Path],
    inputs: Iterable[Path],
    instance: "Instance | None",
    family: str = "routing",
) -> None:
    from emlrp.report import formats

    protected = [*inputs, *(instance.sources if instance else ())]
    for path in paths:
        formats.check_target(
            path, formats.suffixes_for(family) if instance else [".json"], protected
        )
        if instance:
            formats.check_suits(path, instance)


def write_outputs(result: "Result", paths: Sequence[Path]) -> None:
    """One file that fails does not cost the others."""
    from emlrp.report.formats import NEED_NO_PLAN

    problems: list[str] = []
    for path in paths:
        if result.objective is None and path.suffix.lower() not in NEED_NO_PLAN:
            tell(f"Did not write {path}: there is no plan.")
            continue
        try:
            result.save(path)
            tell(f"Wrote {path}")
        except InputError as error:
            problems += error.problems
    if problems:
        raise InputError(*problems)
