"""Turns a networkx graph, or a square matrix, into tables."""

from typing import Any

import numpy as np

from emlrp.errors import InputError
from emlrp.instance.cells import flags, texts
from emlrp.instance.headers import column_named
from emlrp.instance.sheet import Sheet

_OSMNX_EDGES = {
    "length": "distance (m)",
    "travel_time": "time (s)",
    **{name: name for name in ("status", "slowdown", "risk", "mode", "geometry")},
}


def graph_sheets(source: str, graph: Any) -> dict[str, Sheet]:
    """Roads and nodes. A directed graph's edges are each one-way."""
    edges = list(graph.edges(data=True))
    if not edges:
        raise InputError(f"{source}: the graph has no edges")
    keys = list(dict.fromkeys(key for *_, facts in edges for key in facts))
    osmnx = "length" in keys and ("crs" in graph.graph or "osmid" in keys)
    projected = osmnx and not in_degrees(str(graph.graph.get("crs", "epsg:4326")))
    headers = {k: _OSMNX_EDGES[k] for k in keys if k in _OSMNX_EDGES} if osmnx else _headers(keys)
    if projected:
        headers.pop("geometry", None)
    columns: list[tuple[str, Any]] = [
        (header, [facts.get(key) for *_, facts in edges]) for key, header in headers.items()
    ]
    ends = [(_name(tail), _name(head)) for tail, head, _ in edges]
    oneway = flags([facts.get("oneway") for *_, facts in edges])[0] == 1
    if not graph.is_directed():
        for row in np.flatnonzero(oneway):
            facts = edges[row][2]
            if "from" not in facts or "to" not in facts:
                between = " - ".join(map(str, ends[row]))
                raise InputError(f"{source}: {between} is one-way, which needs a directed graph")
            ends[row] = _name(facts["from"]), _name(facts["to"])
    columns += [
        *zip(("from", "to"), zip(*ends)),
        ("oneway", (oneway | graph.is_directed()).astype(float)),
    ]
    notes = {"distance": f"{source}: weights are taken as km."} if "weight" in headers else {}
    return {
        "roads": Sheet(source, columns, range(1, len(edges) + 1), notes=notes),
        "nodes": _nodes(f"{source}, nodes", graph, osmnx, projected),
    }


def in_degrees(crs: str) -> bool:
    return any(word in crs.lower() for word in ("4326", "longlat", "crs84"))


def _headers(keys: list[Any]) -> dict[Any, str]:
    meant = {key: (column_named("roads", str(key)) or ("",))[0] for key in keys}
    headers = {key: str(key) for key in keys if meant[key] not in ("from", "to", "oneway")}
    if "weight" in headers and not {"distance", "time"} & set(meant.values()):
        return headers | {"weight": "distance"}
    return {key: header for key, header in headers.items() if key != "weight"}


def _name(node: Any) -> Any:
    return str(node) if isinstance(node, tuple) else node


def _nodes(source: str, graph: Any, osmnx: bool, projected: bool) -> Sheet:
    nodes = [facts for _, facts in graph.nodes(data=True)]
    keys = dict.fromkeys(key for facts in nodes for key in facts)
    headers = {k: str(k) for k in keys if (column_named("nodes", str(k)) or ("id",))[0] != "id"}
    if osmnx and "lon" in keys:
        headers = {"lon": "lon", "lat": "lat"}
    elif osmnx:
        headers = {"x": "x (m)", "y": "y (m)"} if projected else {"x": "lon", "y": "lat"}
    columns: list[tuple[str, Any]] = [
        (header, [facts.get(key) for facts in nodes]) for key, header in headers.items()
    ]
    if "pos" in keys and not headers.keys() & {"x", "lon"}:
        columns += zip("xy", zip(*(facts.get("pos", (None, None)) for facts in nodes)))
    return Sheet(source, [("id", [*map(_name, graph)]), *columns], range(1, len(nodes) + 1))


def as_legs(source: str, table: Any) -> Sheet:
    """A travel table in long form. It may come square, with ids down and across."""
    sheet = Sheet.of(source, table)
    meant = [(column_named("travel", header) or ("",))[0] for header, _ in sheet.columns]
    if "to" in meant[1:] or "distance" in meant[1:] or not meant:
        return sheet
    (corner, ids), *body = sheet.columns
    if hasattr(table, "columns") and set(texts(getattr(table, "index", []))) >= {corner}:
        corner, ids, body = "", list(table.index), list(sheet.columns)
    if not body or not {header for header, _ in body} & set(texts(ids)):
        return sheet
    cells = [cell for _, column in body for cell in column]
    given = np.flatnonzero(texts(cells) != "")
    measure = corner if meant[0] in ("distance", "time") and corner else "distance"
    columns = [
        ("from", np.tile(texts(ids), len(body))[given]),
        ("to", np.repeat(texts([header for header, _ in body]), len(ids))[given]),
        (measure, [cells[cell] for cell in given]),
    ]
    notes = {} if measure == corner else {measure: f"{sheet.source}: the matrix is taken as km."}
    numbers = np.tile(sheet.numbers, len(body))[given].tolist()
    return Sheet(sheet.source, columns, numbers, sheet.comma_locale, notes=notes)


def is_matrix(table: Any) -> bool:
    return isinstance(table, np.ndarray) and table.ndim == 2


def matrix_legs(source: str, matrix: Any, ids: list[str]) -> Sheet:
    """A bare array of km has a row and a column for each depot, then for each site."""
    if matrix.shape != (len(ids), len(ids)):
        size = "{} by {}".format(*matrix.shape)
        raise InputError(f"{source}: is {size}, and there are {len(ids)} depots and sites")
    origin, destination = np.nonzero((matrix == matrix) & (matrix != np.inf))
    places = np.array(ids, object)
    columns = [
        ("from", places[origin]),
        ("to", places[destination]),
        ("distance", matrix[origin, destination]),
    ]
    return Sheet(source, columns, (origin + 1).tolist())
