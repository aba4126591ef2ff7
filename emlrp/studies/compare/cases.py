"""The cases of a comparison: models, instances, programs, files, folders and globs."""

import glob
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any

import cloudpickle

import emlrp
from emlrp.errors import InputError, Refused
from emlrp.instance import Instance
from emlrp.instance.digest import digest
from emlrp.instance.headers import table_named
from emlrp.model import Model
from emlrp.program import Program

MODEL_OPTIONS = ("objective", "uncertainty", "vehicles", "max_depots", "rules")
_PROGRAM = re.compile(r"\.(mps|lp)(\.gz)?$", re.IGNORECASE)
_NO_CASE = re.compile(
    r"^([.~]|(source|readme|licen[cs]e)(\.txt)?$)"
    r"|\.(sol|csv|md|html|tex|svg|pdf|png|toml|py|jsonl|runs|records)$",
    re.IGNORECASE,
)
_GENERATOR_KEYS = ("sites", "depots", "seed", "kind")


@dataclass(frozen=True, eq=False)
class StudyCase:
    """One case of a comparison, with its model or program."""

    name: str
    problem: Model | Program | None = field(default=None, repr=False)
    size: int = 0  # sites, or a bare program's variables
    fingerprint: str = ""
    pickled: bytes = field(default=b"", repr=False)
    path: Path | None = None
    refusal: str = ""  # why no method can take it

    @property
    def sign(self) -> int:
        """1 if the objective is minimised, and -1 if it is maximised."""
        return -1 if getattr(self.problem, "maximise", False) else 1


def gather_cases(given: Any, options: Mapping[str, Any]) -> list[StudyCase]:
    """Return the cases, smallest first, with the `MODEL_OPTIONS` in `options` applied.

    Raises:
        InputError: A case cannot be read, or there is none. It lists every problem.
    """
    single = isinstance(given, str | Mapping) or not isinstance(given, Iterable)
    cases: list[StudyCase] = []
    problems: list[str] = []
    for entry in [given] if single else given:
        try:
            sources = list(_sources(entry, options))
        except InputError as error:
            sources, problems = [], [*problems, *error.problems]
        for source, own_options in sources:
            try:
                cases.append(_case(source, own_options))
            except InputError as error:
                problems += error.problems
    if problems or not cases:
        raise InputError(*dict.fromkeys(problems) or ["name at least one case"])
    # A case that is named twice would count twice in every mean.
    cases = list({(case.name, case.fingerprint): case for case in cases}.values())
    named = map(lambda case, name: replace(case, name=name), cases, distinct(c.name for c in cases))
    return sorted(named, key=lambda case: case.size)


def _sources(entry: Any, options: Mapping[str, Any]) -> Iterator[tuple[Any, Mapping[str, Any]]]:
    if isinstance(entry, Mapping):
        own = {key: value for key, value in entry.items() if key in MODEL_OPTIONS}
        rest = {key: value for key, value in entry.items() if key not in own}
        if set(rest) == {"path"}:
            yield from _sources(rest["path"], {**options, **own})
        elif {"sites", "depots"} <= set(rest) <= set(_GENERATOR_KEYS):
            yield emlrp.generate(**rest), {**options, **own}
        else:
            raise InputError(
                f"case {dict(entry)}: give a path, or else sites and depots (with seed and kind); "
                f"either may have {', '.join(MODEL_OPTIONS)}"
            )
    elif isinstance(entry, str | Path):
        yield from ((path, options) for path in _paths(Path(entry)))
    else:
        yield entry, options


def _paths(path: Path) -> list[Path]:
    if path.exists():
        found = _inside(path)
    elif glob.has_magic(str(path)):
        matches = map(Path, sorted(glob.glob(str(path), recursive=True)))  # noqa: PTH207
        found = [case for m in matches for case in _found(m)]
    else:
        return [path]  # a bundled case's name, or else `read` reports the error
    if not found:
        raise InputError(f"{path}: there is no case there")
    return found


def _inside(path: Path) -> list[Path]:
    """Return a folder itself if it has a case's tables, and otherwise the cases in it."""
    if not path.is_dir():
        return [path]
    members = sorted(path.iterdir())
    if any(m.name == "case.toml" or (table_named(m.stem) and m.is_file()) for m in members):
        return [path]
    return [case for member in members for case in _found(member)]


def _found(path: Path) -> list[Path]:
    """Return the cases at a path that a folder or glob gave, skipping names that are no case's."""
    return [] if _NO_CASE.search(path.name) else _inside(path)


def _case(source: Any, options: Mapping[str, Any]) -> StudyCase:
    path = source if isinstance(source, Path) else None
    try:
        if path:
            source = Program.read(path) if _PROGRAM.search(path.name) else emlrp.read(path)
        problem = _problem(source, options)
    except Refused as error:
        return StudyCase(path.stem if path else source.name, path=path, refusal=str(error))
    if isinstance(problem, Program):
        name, size, matrix = problem.name, len(problem.cost), problem.matrix
        parts = [v for v in vars(problem).values() if not isinstance(v, Mapping | type(matrix))]
        fingerprint = digest(parts, matrix.data, matrix.indices, matrix.indptr)
    else:
        name, size = problem.instance.name, len(problem.instance.sites)
        fingerprint = problem.fingerprint
    return StudyCase(name, problem, size, fingerprint, cloudpickle.dumps(problem), path)


def _problem(source: Any, options: Mapping[str, Any]) -> Model | Program:
    if isinstance(source, Instance):
        instance = source.with_limits(*map(options.get, ("vehicles", "max_depots", "rules")))
        return Model(instance, options.get("objective", "cost"), options.get("uncertainty"))
    if not isinstance(source, Model | Program):
        raise InputError(f"a case is a model, an instance, a program or a path, not {source!r:.80}")
    if options:
        kind = type(source).__name__
        raise InputError(f"{', '.join(options)} cannot be changed for a ready {kind}")
    return source


def distinct(names: Iterable[str]) -> list[str]:
    """Return the names with repeats numbered: `ga`, `ga (2)` and so on."""
    taken: dict[str, None] = {}
    for name in names:
        choices = (name if number == 1 else f"{name} ({number})" for number in count(1))
        taken[next(choice for choice in choices if choice not in taken)] = None
    return list(taken)
