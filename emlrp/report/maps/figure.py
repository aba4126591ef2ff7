"""Matplotlib figures of a plan's scene, and of a road network's connected components."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke

from emlrp.errors import InputError
from emlrp.files import whole_file
from emlrp.instance import Instance
from emlrp.instance.network.linked import Components, components_by_mode
from emlrp.report.fonts import fit_fonts, save_figure
from emlrp.report.maps.ground import Projection, has_coordinates
from emlrp.report.maps.scene import COLOURS, Scene
from emlrp.result import Result
from emlrp.wording import counted

_SIZE = (9, 7)
_MOST_LABELS = 40
_INK, _ALERT, _PAPER = "#14232B", "#B3261E", "#F4F3EC"
# marker, area, fill (None for the depot's colour), edge
_LOOKS = {
    "unused": ("s", 36, "white", "#77828A"),
    "idle": ("o", 10, "#9AA3A9", "white"),
    "served": ("o", 36, None, "white"),
    "short": ("^", 52, "#FFD9A8", _ALERT),
    "unserved": ("X", 90, _ALERT, "white"),
    "done": ("o", 130, "none", _INK),
    "broken": ("D", 70, _INK, _ALERT),
    "failed": ("s", 110, "white", _ALERT),
    "depot": ("s", 110, None, _INK),
    "hub": ("p", 190, None, _INK),
}
_LAYERS: dict[str, dict[str, Any]] = {
    "lake": {"color": "#A9CDE3", "linewidth": 0.8},
    "coast": {"color": "#7FB2D3", "linewidth": 1.1},
    "river": {"color": "#A9CDE3", "linewidth": 0.8},
    "path": {"color": "#DAD7C8", "linewidth": 0.5},
    "road": {"color": "#CDCABB", "linewidth": 0.8},
    "main road": {"color": "#B9AE8E", "linewidth": 1.2},
    "slowed": {"color": "#ECD27C", "linewidth": 4},
    "closed": {"color": _ALERT, "linewidth": 1.8, "linestyle": (0, (1.5, 1.5))},
}
_IN_LEGEND = {"road": "Open road", "slowed": "Slowed road", "closed": "Closed road"}
_CROSS: dict[str, Any] = {"marker": "x", "markeredgewidth": 1.8}


def write(result: Result, path: Path) -> None:
    """Write a result's map as .png, .svg or .pdf."""
    figure = Figure(figsize=_SIZE, layout="constrained")
    result.plot(figure.add_subplot())
    save_figure(figure, path, dpi=160, bbox_inches="tight")


def draw(scene: Scene | None, case: str, title: str, ax: Axes | None = None) -> Axes:
    """Draw a scene on `ax` or a new figure. Raises `InputError` if there is no scene."""
    if scene is None:
        raise InputError(f"a map needs places, and {case} has no coordinates")
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=_SIZE, layout="constrained").add_subplot()
    size = float(np.clip((120 / len(scene.marks)) ** 0.3, 0.35, 1))
    keys = [*_marks(ax, scene, size), *_lines(ax, scene, size)]
    _base_labels(ax, scene)
    margin = 0.06 * ((scene.high - scene.low).max() or 1)
    ax.update_datalim([scene.low - margin, scene.high + margin])
    ax.margins(0)
    ax.set_aspect("equal", adjustable="datalim")
    ax.set_facecolor(_PAPER)
    ax.spines[:].set_color("#DCDFDC")
    ax.tick_params(colors="#55636C", labelsize=8, length=0)
    if scene.to_scale:
        ax.set_xlabel("km")
    else:
        ax.set(xticks=[], yticks=[])
    ax.set_title(f"{case}: {title}", loc="left", parse_math=False)
    place: dict[str, Any] = {
        "loc": "upper center",
        "bbox_to_anchor": (0.5, -0.07),
        "ncols": 5,
        "frameon": False,
    }
    legend = ax.legend(keys, ["key"] * len(keys), fontsize=9, **place)
    for text, key in zip(legend.get_texts(), keys):
        text.set(text=key.get_label(), parse_math=False)
    fit_fonts(ax)
    return ax


def _lines(ax: Axes, scene: Scene, size: float) -> list[Line2D]:
    kinds = scene.dashes.items()
    keys = [Line2D([], [], color=_INK, linestyle=_dashed(dash), label=name) for name, dash in kinds]
    for layer, lines in scene.base.layers.items():
        look = _LAYERS[layer]
        ax.add_collection(LineCollection(lines, zorder=1, **look), autolim=False)
        if layer in _IN_LEGEND:
            crossed = _CROSS if layer == "closed" else {}
            keys.append(Line2D([], [], label=_IN_LEGEND[layer], **look, **crossed))
    if scene.base.barriers:
        middles = np.transpose([label.point for label in scene.base.barriers])
        ax.add_artist(Line2D(*middles, linestyle="", color=_ALERT, zorder=3, **_CROSS))
    if scene.trip_lines:
        trip_lines = LineCollection(
            [trip_line.points for trip_line in scene.trip_lines],
            colors=[trip_line.colour for trip_line in scene.trip_lines],
            linestyles=[_dashed(trip_line.dash) for trip_line in scene.trip_lines],
            linewidths=1.5 * size,
            zorder=2,
        )
        ax.add_collection(trip_lines)
    return keys


def _base_labels(ax: Axes, scene: Scene) -> None:
    look: dict[str, Any] = {"parse_math": False, "color": "#66706F", "size": 7}
    marked = {mark.name for mark in scene.marks} if len(scene.marks) <= _MOST_LABELS else set()
    for label in scene.base.names:
        if label.text not in marked:
            ax.annotate(
                label.text, tuple(label.point), (0, -11), textcoords="offset points", ha="center",
                style="italic", path_effects=[withStroke(linewidth=2, foreground=_PAPER)], **look,
            ).set_in_layout(False)  # fmt: skip
    if scene.base.credit:
        credit = f"Map data {scene.base.credit}"
        ax.text(0.995, 0.005, credit, transform=ax.transAxes, ha="right", va="bottom", **look)


def _dashed(dash: tuple[float, ...]) -> Any:
    return (0, tuple(length / 2 for length in dash)) if dash else "solid"


def _marks(ax: Axes, scene: Scene, size: float) -> list[Line2D]:
    keys: list[Line2D] = []
    for kind, (marker, area, fill, edge) in _LOOKS.items():
        marks = [mark for mark in scene.marks if mark.kind == kind]
        if not marks:
            continue
        x, y = np.transpose([mark.point for mark in marks])
        fills = fill or [mark.colour for mark in marks]
        ax.scatter(x, y, area * size**2, fills, marker=marker, edgecolors=edge, lw=size, zorder=3)
        key = Line2D([], [], ls="", marker=marker, ms=area**0.5, mfc=fill or "#55636C", mec=edge)
        key.set_label(scene.labels[kind])
        keys.insert(0, key)
        if (
            len(marks if kind in ("depot", "hub", "failed", "unserved", "broken") else scene.marks)
            <= _MOST_LABELS
        ):
            for mark in marks:
                ax.annotate(
                    mark.name, tuple(mark.point), (7, 4), textcoords="offset points", fontsize=8,
                    weight="bold" if kind == "depot" else "normal", parse_math=False,
                    path_effects=[withStroke(linewidth=2.5, foreground=_PAPER)], zorder=4,
                )  # fmt: skip
    return keys


PICTURE_SUFFIXES = (".png", ".svg", ".pdf")
_MAIN, _UNUSABLE, _CLOSED = "#77828A", "#E3E1D6", "#B3261E"


def write_components(instance: Instance, path: Path) -> None:
    """Draw a panel for each road network of a case. Raises `InputError` if it has none to draw."""
    found = components_by_mode(instance)
    if not found or not has_coordinates(instance):
        raise InputError(f"{path}: a map of the roads needs roads, and places with coordinates")
    figure = Figure(figsize=(10, 8 * len(found)), layout="constrained")
    for number, (vehicles, parts) in enumerate(found.items(), 1):
        _component_panel(figure, (len(found), 1, number), instance, vehicles, parts)
    figure.supxlabel(instance.map_credit, x=0.99, ha="right", fontsize=8, parse_math=False)
    with whole_file(path) as draft:
        save_figure(figure, draft, dpi=160)


def _component_panel(
    figure: Figure,
    position: tuple[int, int, int],
    instance: Instance,
    title: str,
    parts: Components,
) -> None:
    assert instance.roads is not None
    ax, ground, roads = figure.add_subplot(*position), Projection(instance), instance.roads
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
