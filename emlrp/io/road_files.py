"""Road networks as GraphML and TNTP files."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from emlrp.errors import InputError
from emlrp.instance.cells import numbers, texts
from emlrp.instance.headers import column_named
from emlrp.instance.network.graphs import graph_sheets
from emlrp.instance.sheet import Sheet
from emlrp.io.text import check_size, read_text


def read_graphml(path: Path) -> dict[str, Sheet]:
    import networkx

    check_size(path)
    try:
        graph = networkx.read_graphml(path, force_multigraph=True)
    except (SyntaxError, ValueError, KeyError, OSError, networkx.NetworkXError) as error:
        raise InputError(f"{path}: cannot be read as GraphML ({error}); is it cut off?") from error
    return graph_sheets(str(path), graph)


def read_tntp_links(path: Path) -> dict[str, Sheet]:
    """Links are one-way, and no path passes through a node below <FIRST THRU NODE>."""
    text = read_text(path)
    rows = _rows(path, text, 5)
    stated = dict(re.findall(r"<(NUMBER OF LINKS|FIRST THRU NODE)>\s*(\d{1,9})", text))
    if len(rows) != int(stated.get("NUMBER OF LINKS", len(rows))):
        count = stated["NUMBER OF LINKS"]
        raise InputError(f"{path}: has {len(rows):,} links but declares {count}; is it cut off?")
    tail, head, _, length, time = zip(*rows.values())
    spare = {"length": length, "free_flow_time": time}
    columns = [("from", tail), ("to", head), ("oneway", np.ones(len(rows)))]
    notes = {}
    for column, label, cells, default in (
        ("distance", "length", length, "km"),
        ("time", "free.?flow.?time", time, "minutes"),
    ):
        unit = re.search(rf"{label}\s*\(([^)]+)\)", text[:5000], re.IGNORECASE)
        columns.append((f"{column} ({unit[1]})" if unit else column, cells))
        if not unit:
            notes[column] = f"{path}: states no unit of {column}, so it is taken as {default}."
    sheets = {"roads": Sheet(str(path), columns, list(rows), notes=notes, spare=spare)}
    first = int(stated.get("FIRST THRU NODE", 1))
    if zones := [
        node for node in dict.fromkeys(tail + head) if node.isdecimal() and int(node) < first
    ]:
        sheets["nodes"] = Sheet.of(f"{path}, zones", {"id": zones, "through": False})
    return sheets


def read_tntp_nodes(path: Path) -> Sheet:
    rows = _rows(path, read_text(path), 3)
    ids, x, y = zip(*rows.values())
    east, north = numbers(x, ".")[0], numbers(y, ".")[0]
    degrees = (abs(east) <= 180).all() and (abs(north) <= 90).all() and (east % 1).any()
    axes = ("lon", "lat") if degrees else ("x", "y")
    note = f"{path}: X and Y are taken as {'longitude and latitude' if degrees else 'km'}."
    columns = [("id", ids), *zip(axes, (x, y))]
    return Sheet(str(path), columns, list(rows), notes={axes[0]: note}, spare={"X": x, "Y": y})


def _rows(path: Path, text: str, width: int) -> dict[int, list[str]]:
    """The first cells of each data line, by line number."""
    rows: dict[int, list[str]] = {}
    for number, line in enumerate(text.splitlines(), 1):
        cells = line.replace(";", " ").split()
        if cells and cells[0][0] not in "<~" and (rows or cells[0][0].isdigit()):
            if len(cells) < width:
                raise InputError(f"{path}, row {number}: has {len(cells)} cells; is it cut off?")
            rows[number] = cells[:width]
    if not rows:
        raise InputError(f"{path}: has no rows in the TNTP form")
    return rows


def with_barred(nodes: Sheet, implied: Sheet) -> Sheet:
    """A nodes table that also bars paths from the nodes that a road file bars them from."""
    facts = dict(implied.columns)
    named = {(column_named("nodes", header) or ("",))[0]: cells for header, cells in nodes.columns}
    if "through" not in facts or "through" in named or "id" not in named:
        return nodes
    through = dict(zip(texts(facts["id"]), facts["through"]))
    listed = list(texts(named["id"]))
    more = sorted(through.keys() - set(listed))
    columns = [
        (header, [*cells, *(more if cells is named["id"] else [None] * len(more))])
        for header, cells in nodes.columns
    ]
    columns.append(("through", [through.get(node) for node in listed + more]))
    return replace(nodes, columns=columns, numbers=[*nodes.numbers, *[0] * len(more)])
