"""A study's settings, from keywords and from a TOML recipe."""

import os
import shlex
from collections.abc import Iterable, Mapping
from numbers import Integral
from pathlib import Path
from typing import Any

from emlrp.errors import InputError
from emlrp.files import bundled
from emlrp.io.text import read_toml
from emlrp.solvers.limits import valid_limits
from emlrp.studies.compare.cases import MODEL_OPTIONS
from emlrp.wording import suggestion

DEFAULT_SECONDS = 10.0
MOST_RUNS = 1_000_000
_OPTIONS = ("time_limit", "iterations", "seeds", "threads", *MODEL_OPTIONS, "best_known")
_KEYS = ("summary", "cases", "solvers", *_OPTIONS)


def bundled_recipes() -> dict[str, Path]:
    """Return the shipped recipes' paths by name."""
    paths = sorted(bundled("solvers").glob("*.toml"))
    return {path.stem: path for path in paths if "solvers" in read_toml(path)}


def is_recipe(path: Any) -> bool:
    """Return whether a path is a TOML recipe, and not a case, which may be TOML too."""
    named = isinstance(path, str | Path) and str(path).lower().endswith(".toml")
    return (
        named
        and Path(path).is_file()
        and not {"cases", "solvers"}.isdisjoint(read_toml(Path(path)))
    )


def read_recipe(name: str | Path) -> dict[str, Any]:
    """Return the settings in a recipe, given by name or path.

    Paths in it are relative to its folder, and may hold environment variables.

    Raises:
        InputError: The recipe or one of its keys is unknown.
    """
    path = Path(name)
    if path.suffix.lower() != ".toml":
        known = bundled_recipes()
        if str(name) not in known:
            hint = suggestion(str(name), known)
            raise InputError(f"there is no recipe {str(name)!r}{hint}. Bundled: {', '.join(known)}")
        path = known[str(name)]
    table = read_toml(path)
    problems = [f"{path}: unknown key {k!r}{suggestion(k, _KEYS)}" for k in table if k not in _KEYS]
    problems += [
        f"{path}: {key} must be a list, in square brackets"
        for key in ("cases", "solvers")
        if not isinstance(table.get(key, []), list)
    ]
    if problems:
        raise InputError(*problems)
    for key in {"cases", "best_known"} & set(table):
        table[key] = _located(table[key], path.parent)
    if "solvers" in table:
        table["solvers"] = [_solver(entry, path.parent) for entry in table["solvers"]]
    return table


def _solver(entry: Any, folder: Path) -> Any:
    """Return an entry of `solvers` with any preset file's path made relative to `folder`."""
    if isinstance(entry, dict):
        return entry | {"solver": _solver(entry["solver"], folder)} if "solver" in entry else entry
    return folder / entry if str(entry).endswith(".toml") else str(entry)


def _located(entry: Any, folder: Path) -> Any:
    if isinstance(entry, list):
        return [_located(member, folder) for member in entry]
    if isinstance(entry, dict) and "path" in entry:
        return entry | {"path": _located(entry["path"], folder)}
    if not isinstance(entry, str):
        return entry
    text = os.path.expandvars(entry)
    is_a_name = not set(text) & set("/\\.*?")  # of a bundled case
    return text if is_a_name and not (folder / text).exists() else str(folder / text)


def study_limits(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return each run's limits. Raises `InputError` for an invalid one."""
    given = {
        key: settings[key] for key in ("time_limit", "iterations", "threads") if key in settings
    }
    default = {"threads": 1} | ({} if "iterations" in given else {"time_limit": DEFAULT_SECONDS})
    limits = valid_limits(default | given)
    del limits["seed"]
    return limits


def study_seeds(seeds: Any) -> list[int]:
    """Return the seeds in a list, or 1 to N for a count. Raises `InputError` otherwise."""
    if isinstance(seeds, Integral) and 0 < int(seeds) <= MOST_RUNS:
        return list(range(1, int(seeds) + 1))
    listed = list(seeds) if isinstance(seeds, Iterable) and not isinstance(seeds, str) else []
    if not listed:
        raise InputError(f"seeds must be a count from 1 to {MOST_RUNS:,} or a list, not {seeds!r}")
    return list(dict.fromkeys(valid_limits({"seed": seed})["seed"] for seed in listed))


def command(given: Mapping[str, Any], recipe: str | Path | None, methods: list[str]) -> str:
    """Return the shell command that repeats a study, or a Python call if it was given objects."""
    cases, solvers = _words(given.get("cases", [])), _words(given.get("solvers", []))
    options = {key: given[key] for key in _OPTIONS if key in given}
    plain = all(isinstance(value, str | Path | int | float) for value in options.values())
    if cases is None or solvers is None or not plain:
        options = options | ({"recipe": str(recipe)} if recipe else {})
        keywords = "".join(f", {key}={value!r:.200}" for key, value in options.items())
        return f"emlrp.compare({cases or 'cases'}, {solvers or methods}{keywords})"
    flags = {"recipe": recipe, "solvers": ",".join(solvers) or None} | options
    pairs = [(f"--{k.replace('_', '-')}", _spelt(v)) for k, v in flags.items() if v is not None]
    words = [word for pair in pairs for word in pair]
    return shlex.join(["emlrp", "compare", *cases, *words, "--out", "report.html"])


def _words(given: Any) -> list[str] | None:
    listed = given if isinstance(given, list | tuple) else [given]
    return list(map(str, listed)) if all(isinstance(x, str | Path) for x in listed) else None


def _spelt(value: Any) -> str:
    return f"{value:.12g}" if isinstance(value, float) else str(value)
