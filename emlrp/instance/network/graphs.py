"""Turns a networkx graph into tables."""

import re
from typing import Any

import numpy as np

from emlrp.errors import InputError
from emlrp.instance.cells import flags
from emlrp.instance.headers import column_named
from emlrp.instance.network.tags import CLOSURE_KEYS, KEYS, lenient
from emlrp.instance.sheet import Sheet

_OSMNX_EDGES = {
    "length": "distance (m)",
    "travel_time": "time (s)",
    **{name: name for name in ("status", "slowdown", "risk", "mode", "geometry")},
    **{name: name for name in ("name", "ref", "max_weight", *KEYS) if name != "oneway"},
    **{name: lenient(name) for name in CLOSURE_KEYS if name != "status"},
}


def graph_sheets(source: str, graph: Any) -> dict[str, Sheet]:
    """Return a graph's roads and nodes. A directed graph's edges are each one-way."""
    defaults = graph.graph.get("edge_default", {})  # where networkx keeps a GraphML key's default
    edges = [(tail, head, defaults | facts) for tail, head, facts in graph.edges(data=True)]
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
    if osmnx:
        columns = [(h, [*map(_names, c)] if h in ("name", "ref") else c) for h, c in columns]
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
    """Return whether a coordinate reference system's name means longitude and latitude."""
    return any(word in crs.lower() for word in ("4326", "longlat", "crs84"))


def _headers(keys: list[Any]) -> dict[Any, str]:
    meant = {key: (column_named("roads", str(key)) or ("",))[0] for key in keys}
    headers = {key: str(key) for key in keys if meant[key] not in ("from", "to", "oneway")}
    if "weight" in headers and not {"distance", "time"} & set(meant.values()):
        return headers | {"weight": "distance"}
    return {key: header for key, header in headers.items() if key != "weight"}


def _names(cell: Any) -> Any:
    """Join the names of merged ways, which OSMnx writes to GraphML as a Python list."""
    if not isinstance(cell, str) or not cell.startswith(("['", '["')):
        return cell
    return ";".join(match[2] for match in re.finditer(r"""(['"])(.*?)\1""", cell))


def _name(node: Any) -> Any:
    return str(node) if isinstance(node, tuple) else node


def _nodes(source: str, graph: Any, osmnx: bool, projected: bool) -> Sheet:
    nodes = [graph.graph.get("node_default", {}) | facts for _, facts in graph.nodes(data=True)]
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
