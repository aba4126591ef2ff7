"""Recognises what a path holds, and reads it."""

from dataclasses import replace
from pathlib import Path

from emlrp.instance import Instance
from emlrp.instance.build import build
from emlrp.instance.problems import Problems
from emlrp.instance.sheet import Sheet
from emlrp.io import classic
from emlrp.io.text import parse_json, read_text


def read(path: str | Path) -> Instance:
    path = Path(path)
    text = read_text(path)
    if text.lstrip().startswith("{"):
        tables = parse_json(path, text)
        if "vehicle_capacity" not in tables:
            sheets = {
                k: Sheet.of(f"{path}, {k}", v)
                for k, v in tables.items()
                if k not in ("format", "name")
            }
            return build(path.stem, sheets, Problems())
        tables = classic.read_schneider(path, tables)
    else:
        lines = classic.number_lines(path, text)
        tables = (classic.read_akca if len(lines[0]) == 5 else classic.read_prodhon)(path, lines)
    sheets = {k: Sheet.of(f"{path}, {k}", v) for k, v in tables.items()}
    return replace(build(path.stem, sheets, Problems()), notes=())
