"""The commands about a case itself: `cases`, `init`, `generate`, `validate` and `export`."""

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import emlrp
from emlrp.cli import options, terminal
from emlrp.errors import InputError
from emlrp.wording import counted, listed, number

if TYPE_CHECKING:
    from emlrp.instance import Instance

Name = Annotated[str | None, typer.Argument(metavar="[NAME]", help="The case to copy.")]
Target = Annotated[
    Path | None, typer.Argument(metavar="[TO]", help="The copy's name.  [default: the case's]")
]
Template = Annotated[
    Path,
    typer.Argument(metavar="[FILE]", help="An .xlsx or .json file, or a folder for CSV files."),
]
Sites = Annotated[int, typer.Option(metavar="N", help="The number of sites.")]
Depots = Annotated[int, typer.Option(metavar="N", help="The number of candidate depots.")]
Seed = Annotated[int, typer.Option(metavar="N", help="The same seed gives the same case.")]
Kind = Annotated[
    str,
    typer.Option(
        metavar="NAME",
        help="plain: one item and one type of vehicle. relief: five items, a mixed fleet, "
        "deadlines and short stock.",
    ),
]
Generated = Annotated[
    Path | None,
    typer.Option(
        "--out",
        "-o",
        metavar="FILE",
        help="A .json or .xlsx file, or a folder for CSV files.  [default: NAME.json]",
    ),
]
ProgramFile = Annotated[
    Path, typer.Option("--out", "-o", metavar="FILE", help="An .mps or .lp file.")
]
Formulation = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="routes, arcs or trips.  [default: chosen for the case]"),
]


def cases(name: Name = None, target: Target = None) -> None:
    """List the bundled cases, or copy one as a template."""
    from emlrp.io.bundled import bundled_cases, copy_case

    if name is None:
        _list(bundled_cases())
    else:
        target = copy_case(name, target)
        print(f"Copied {name} to {target}. Edit it, then run: emlrp solve {target}")


def _list(cases: dict[str, Path]) -> None:
    from emlrp.io import read
    from emlrp.report.summary import aligned

    rows = []
    for name, path in cases.items():
        case = read(path)
        sizes = {"site": case.sites, "depot": case.depots, "item": case.items}
        counts = (counted(len(table), noun) for noun, table in sizes.items())
        rows.append((name, *counts, counted(len(case.vehicles), "vehicle type")))
    print("\n".join(aligned(rows)))
    print("\nAll are invented. `emlrp solve NAME` solves one; `emlrp cases NAME FOLDER` copies it.")


def init(target: Template = Path("case.xlsx")) -> None:
    """Write a template workbook with notes and example rows."""
    from emlrp.io.saving import write_template

    write_template(target)
    print(f"Wrote {target}. Replace its example rows, then run: emlrp validate {target}")


def generate(
    sites: Sites = 50,
    depots: Depots = 5,
    seed: Seed = 0,
    kind: Kind = "plain",
    out: Generated = None,
) -> None:
    """Write an invented case of any size."""
    from emlrp.io.bundled import refuse_existing

    instance = emlrp.generate(sites, depots, seed=seed, kind=kind)
    out = out or Path(f"{instance.name}.json")
    refuse_existing(out)
    instance.save(out)
    print(f"Wrote {out}. Solve it with: emlrp solve {out}")


def export(
    case: options.Case,
    out: ProgramFile,
    formulation: Formulation = None,
    objective: options.Objective = None,
    uncertainty: options.Uncertainty = None,
    vehicles: options.Vehicles = None,
    max_depots: options.MaxDepots = None,
    rules: options.Rules = None,
) -> None:
    """Write a case's 0-1 program as MPS or LP, for any other solver."""
    from emlrp.report.formats import check_target

    limits = {"vehicles": vehicles, "max_depots": max_depots, "rules": rules}
    model = options.read_model(
        case, families=True, objective=objective, uncertainty=uncertainty, **limits
    )
    check_target(out, (".mps", ".lp"), model.instance.sources)
    program = model.program(formulation)
    program.save(out)
    rows, variables = program.matrix.shape
    print(f"Wrote {out}: {counted(variables, 'variable')}, {counted(rows, 'row')}")


_MAP = typer.Option("--map", help="Draw the pieces of the road network: .png, .svg or .pdf.")
_MOST_PIECES = 20


def validate(
    case: options.Case, as_json: options.Json = False, map_file: Annotated[Path | None, _MAP] = None
) -> None:
    """List every problem in a case by file, row and column, and every default that it assumes."""
    from emlrp.io import read

    try:
        instance = read(case)
        if instance.family in ("layout", "echelons"):  # these check their own tables
            emlrp.Model(instance)
    except InputError as error:
        if as_json:
            print(json.dumps({"ok": False, "problems": error.problems, "notes": error.notes}))
        else:
            terminal.tell("\n".join(sorted(error.problems, key=_file_and_row)))
            terminal.tell(f"\n{case} has {counted(len(error.problems), 'problem')}.")
            terminal.tell("".join(f"Note: {note}\n" for note in error.notes).rstrip())
        raise typer.Exit(terminal.BAD_REQUEST) from error
    notes = [*_out_of_reach(instance), *instance.notes]
    pieces = _pieces(instance)
    if map_file:
        from emlrp.report.formats import check_target
        from emlrp.report.maps import figure

        check_target(map_file, figure.PICTURE_SUFFIXES, instance.sources)
        figure.write_components(instance, map_file)
        terminal.tell(f"Wrote {map_file}")
    if as_json:
        found = {"notes": notes, **_sizes(instance), "road_pieces": pieces}
        print(json.dumps({"ok": True, "problems": [], **found}))
        return
    sizes = [
        counted(count, noun[:-1].replace("_", " "))
        for noun, count in _sizes(instance).items()
        if count
    ]
    print(f"{case} is valid: {listed(sizes)}.")
    need, held = (
        instance.sites.demand.sum(axis=0),
        instance.depots.stock[~instance.depots.locked_closed],
    )
    for item, needed, stock in zip(instance.items.ids[:30], need, held.sum(axis=0)):
        print(
            f"  {item}: {number(needed)} needed"
            + f", {number(stock)} held" * bool(stock < float("inf"))
        )
    for network in pieces:
        print(*_piece_lines(network), sep="\n")
    for note in notes:
        print(f"Note: {note}")


def _file_and_row(problem: str) -> tuple[str, int]:
    """Return a problem's file and row, so that problems can be listed in the order of the files."""
    where = problem.partition(": ")[0]
    row = re.search(r", row (\d+)", where)
    return re.split(", (?:row|column) ", where)[0], int(row[1]) if row else 0


def _sizes(instance: "Instance") -> dict[str, int]:
    return {
        "depots": len(instance.depots),
        "sites": len(instance.sites),
        "vehicle_types": len(instance.vehicles),
        "items": len(instance.items),
        "roads": len(instance.roads or ()),
        "scenarios": len(instance.scenarios),
    }


def _pieces(instance: "Instance") -> list[dict[str, Any]]:
    """Return each road network's connected pieces, and the places on each."""
    from emlrp.instance.network.linked import components_by_mode

    ids, found = [*instance.depots.ids, *instance.sites.ids], []
    for vehicles, parts in components_by_mode(instance).items():
        places: dict[int, list[str]] = {}
        for name, piece in zip(ids, parts.of_place.tolist()):
            places.setdefault(piece, []).append(name)
        stranded = places.pop(-1, [])
        inhabited = [{"km": float(parts.km[n]), "places": places[n]} for n in sorted(places)]
        whole = {"vehicles": vehicles, "count": len(parts.km), "km": float(parts.km.sum())}
        found.append(whole | {"with_places": inhabited, "on_no_open_road": stranded})
    return found


def _piece_lines(network: dict[str, Any]) -> list[str]:
    km, count = f"{network['km']:,.1f}", counted(network["count"], "piece")
    lines = [f"  Roads open to {network['vehicles']}: {km} km in {count}"]
    for piece in network["with_places"][:_MOST_PIECES] if network["count"] > 1 else ():
        lines.append(f"    {piece['km']:,.1f} km, with {listed(piece['places'], 6)}")
    if network["on_no_open_road"]:
        lines.append(f"    On no open road: {listed(network['on_no_open_road'], 12)}")
    return lines


def _out_of_reach(instance: "Instance") -> list[str]:
    """Return a note on unreachable sites, unless the travel matrix would be slow to compute."""
    places = len(instance.depots) + len(instance.sites)
    if places * (places + 20 * len(instance.roads or ())) > 10**7:
        return []
    lost = (instance.sites.demand > 0) & ~instance.reachable
    names = list(dict.fromkeys(instance.sites.ids[site] for site in lost.nonzero()[0]))
    return [f"Cut off, or too far to reach in time with some item: {listed(names, 100)}."] * bool(
        names
    )
