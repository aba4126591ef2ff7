"""A preset is a TOML file that names a method, with its parameters and limits."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from emlrp.errors import InputError
from emlrp.files import bundled
from emlrp.io.text import read_toml
from emlrp.solvers import registry
from emlrp.wording import suggestion

LIMITS = ("time_limit", "iterations", "seed", "threads")
_KEYS = ("solver", "summary", "parameters", *LIMITS)


@dataclass(frozen=True)
class Preset:
    name: str
    solver: str
    summary: str = ""
    parameters: dict[str, Any] = field(default_factory=dict)
    limits: dict[str, Any] = field(default_factory=dict)


def resolve(name: str | Path) -> Preset:
    """Return the preset for a method's name, a bundled preset's name or a `.toml` file."""
    name = str(name)
    if name.lower().endswith(".toml"):
        path = Path(name)
        return _preset(path, read_toml(path))
    if name.lower() in registry.BUILT_IN:
        return Preset(name.lower(), name.lower())
    return bundled_presets().get(name) or Preset(name, name)


def bundled_presets() -> dict[str, Preset]:
    """Return the bundled presets by name. Comparison recipes in their folder are skipped."""
    files = {path: read_toml(path) for path in sorted(bundled("solvers").glob("*.toml"))}
    return {path.stem: _preset(path, table) for path, table in files.items() if "solver" in table}


def _preset(path: Path, table: dict[str, Any]) -> Preset:
    problems = [
        f"{path}: unknown key {key!r}{suggestion(key, _KEYS)}; parameters go under [parameters]"
        for key in table
        if key not in _KEYS
    ]
    if not isinstance(table.get("solver"), str):
        problems.append(f'{path}: a preset names its method, as in solver = "ga"')
    if not isinstance(parameters := table.get("parameters", {}), dict):
        problems.append(f"{path}: parameters is a table, written [parameters]")
    if problems:
        raise InputError(*problems)
    limits = {key: table[key] for key in LIMITS if key in table}
    return Preset(path.stem, table["solver"], str(table.get("summary", "")), parameters, limits)
