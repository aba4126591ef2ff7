"""A figure of a road network's connected components, for finding where it is broken."""

from pathlib import Path

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from emlrp.errors import InputError
from emlrp.files import whole_file
from emlrp.instance import Instance
from emlrp.instance.network.linked import Components, components_by_mode
from emlrp.report.fonts import save_figure
from emlrp.report.maps.ground import Surveyed, has_coordinates
from emlrp.report.maps.scene import COLOURS
from emlrp.wording import counted

SUFFIXES = (".png", ".svg", ".pdf")
_MAIN, _UNUSABLE, _CLOSED = "#77828A", "#E3E1D6", "#B3261E"
_MOST_LABELS = 40


def write(instance: Instance, path: Path) -> None:
    """Draw a panel for each road network of a case. Raises `InputError` if it has none to draw."""
    found = components_by_mode(instance)
    if not found or not has_coordinates(instance):
        raise InputError(f"{path}: a map of the roads needs roads, and places with coordinates")
    figure = Figure(figsize=(10, 8 * len(found)), layout="constrained")
    for number, (vehicles, parts) in enumerate(found.items(), 1):
        _panel(figure, (len(found), 1, number), instance, vehicles, parts)
    figure.supxlabel(instance.map_credit, x=0.99, ha="right", fontsize=8, parse_math=False)
    with whole_file(path) as draft:
        save_figure(figure, draft, dpi=160)


def _panel(
    figure: Figure,
    position: tuple[int, int, int],
    instance: Instance,
    title: str,
    parts: Components,
) -> None:
    assert instance.roads is not None
    ax, ground, roads = figure.add_subplot(*position), Surveyed(instance), instance.roads
    points, starts = ground.roads()
    lines = np.split(points, starts[1:-1])
    pieces = roads.pieces
    rank = np.full(len(roads), len(parts.km))
    np.minimum.at(rank, pieces.road[parts.of_piece >= 0], parts.of_piece[parts.of_piece >= 0])
    for own, colour, width in ((rank == len(parts.km), _UNUSABLE, 0.5), (rank == 0, _MAIN, 0.7)):
        chosen = [lines[road] for road in np.flatnonzero(own)]
        ax.add_collection(LineCollection(chosen, colors=colour, linewidths=width))
    others = np.flatnonzero(parts.of_piece > 0)
    apart = zip(pieces.road[others], pieces.start[others], pieces.end[others])
    colours = [COLOURS[(number - 1) % len(COLOURS)] for number in parts.of_piece[others]]
    cut_off = [ground.flat(roads.polylines.line(*part)) for part in apart]
    ax.add_collection(LineCollection(cut_off, colors=colours, linewidths=2.2, capstyle="round"))
    sections = roads.restrictions()
    road, start, end, _ = sections.where(np.isinf(sections.factor))
    middles = ground.flat(roads.polylines.point(road, (start + end) / 2))
    ax.plot(*middles.T, "x", color=_CLOSED, markersize=5, label="Closed road")
    lost, names = parts.of_place != 0, [*instance.depots.names, *instance.sites.names]
    ax.plot(*ground.places[~lost].T, "o", color="#14232B", ms=3, label="On the largest piece")
    ax.plot(*ground.places[lost].T, "o", color=_CLOSED, mfc="none", ms=8, label="Not on it")
    for place in np.flatnonzero(lost)[:_MOST_LABELS]:
        at = tuple(ground.places[place])
        ax.annotate(names[place], at, (6, 4), textcoords="offset points", size=8, parse_math=False)
    ax.set_aspect("equal", adjustable="datalim")
    ax.autoscale_view()
    ax.set_xlabel("km")
    ax.legend(fontsize=8, loc="upper right")
    legend = "the largest is grey, and roads that are not usable are pale"
    ax.set_title(
        f"{title}: {counted(len(parts.km), 'piece')}; {legend}", loc="left", parse_math=False
    )
