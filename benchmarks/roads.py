"""Times a travel matrix on a country-sized road network, made by tiling a real extract.

    python benchmarks/roads.py EXTRACT.osm.pbf FOLDER [--nodes 2000000] [--places 1000]

Each timed step runs in a process of its own. If pyroutingkit is installed, its customizable
contraction hierarchy is timed on the same graph.
"""

import argparse
import csv
import os
import resource
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import numpy as np

MAIN = ("trunk", "primary", "secondary")


def tile(extract, folder, nodes, places):
    """Write a case on copies of the extract's roads. Two invented roads link each to the next."""
    import osmium
    from osmium.osm import mutable

    number, points, ways = {}, [], []
    for way in osmium.FileProcessor(extract).with_locations():
        if way.is_way() and "highway" in way.tags and all(n.location.valid() for n in way.nodes):
            for node in way.nodes:
                if number.setdefault(node.ref, len(points)) == len(points):
                    points.append((node.lon, node.lat))
            ways.append(([number[node.ref] for node in way.nodes], dict(way.tags)))
    points, size = np.array(points), len(points)
    count = -(-nodes // size)
    side, step = int(np.ceil(count**0.5)), np.ptp(points, axis=0)
    shifts = [step * divmod(copy, side) for copy in range(count)]
    two_way = [w for w, tags in ways if tags["highway"] in MAIN and tags.get("oneway") != "yes"]
    main = np.concatenate(two_way)
    links = []
    for axis, jump in ((0, side), (1, 1)):
        order = main[np.argsort(points[main, axis])]
        for copy in (c for c in range(count - jump) if axis == 0 or (c + 1) % side):
            for rank in (0, len(order) // 8):
                links.append([copy * size + order[-1 - rank], (copy + jump) * size + order[rank]])
    folder.mkdir(parents=True, exist_ok=True)
    with osmium.SimpleWriter(folder / "roads.osm.pbf", overwrite=True) as writer:
        for at, point in enumerate(np.vstack([points + shift for shift in shifts]).tolist(), 1):
            writer.add_node(mutable.Node(id=at, location=point))
        copies = (([c * size + n for n in w], tags) for c in range(count) for w, tags in ways)
        linking = ((link, {"highway": "primary"}) for link in links)
        for at, (way, tags) in enumerate([*copies, *linking], 1):
            writer.add_way(mutable.Way(id=at, nodes=[int(n) + 1 for n in way], tags=tags))
    random = np.random.default_rng(0)
    streets = np.concatenate([w for w, tags in ways if tags["highway"] in (*MAIN, "residential")])
    spots = points[random.choice(streets, places)] + random.choice(shifts, places)
    spots += random.normal(0, 0.0003, spots.shape)
    tables = {
        "depots": [("lon", "lat"), *spots[:20]],
        "sites": [("lon", "lat", "demand"), *((*spot, 100) for spot in spots[20:])],
        "vehicles": [("id", "capacity"), ("truck", 2000)],
    }
    for table, rows in tables.items():
        with (folder / f"{table}.csv").open("w", newline="") as file:
            csv.writer(file).writerows(rows)
    print(f"{count * size:,} road nodes, {count * len(ways):,} ways, {places:,} places")


@contextmanager
def timed(label):
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    spent = f"{time.perf_counter() - wall:.1f} s ({time.process_time() - cpu:.1f} s of CPU)"
    print(f"{label}: {spent}, peak {peak:.2f} GB", flush=True)


def matrix(folder, step):
    with timed(f"import, read and matrix, {step}"):
        import emlrp

        case = emlrp.read(folder)
        case.distance(0, 0, 1)
    if step != "cached":
        return
    from emlrp.instance.apply_events import with_road_events
    from emlrp.instance.events import event_rows
    from emlrp.instance.problems import Problems

    network = case.networks[0]
    print(f"{np.isfinite(network.distance).mean():.1%} of pairs have a way")
    line = network.line(0, int(np.nan_to_num(network.distance[0], posinf=0).argmax()))
    event = {"event": "road_closed"} | dict(zip(("lon", "lat"), line[len(line) // 2]))
    with timed("matrix after one closure"):
        closed = with_road_events(case, event_rows([event], Problems()), Problems())
        changed = (closed.networks[0].time > network.time + 1e-6).mean()
    print(f"{changed:.1%} of legs take longer")
    with timed("  the shortest paths alone"):
        network._shortest_paths()
    if find_spec("pyroutingkit"):
        hierarchy(network)


def hierarchy(network):
    from pyroutingkit import CCH

    arcs, (lon, lat) = network._arcs, network.roads.points.astype(np.float32).T
    cch, places = CCH(), np.maximum(network.access.node, 0).astype(np.uint32)
    with timed("  pyroutingkit: building the hierarchy"):
        ends = arcs.tail.astype(np.uint32), arcs.head.astype(np.uint32)
        cch.build_topology(*ends, lat.copy(), lon.copy(), node_count=len(lon))
    with timed("  pyroutingkit: weights, and a matrix of times with no lengths"):
        cch.customize_weights((network._amounts[1] * 60_000).round().astype(np.uint32))
        cch.distances_many_to_many(places, places)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("extract", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--nodes", type=int, default=2_000_000)
    parser.add_argument("--places", type=int, default=1000)
    parser.add_argument("--step", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.step == "tile":
        tile(args.extract, args.folder, args.nodes, args.places)
    elif args.step:
        matrix(args.folder, args.step)
    else:
        cache = args.folder / "benchmark-cache"
        shutil.rmtree(cache, ignore_errors=True)
        for step in ("tile", "uncached", "cached")[(args.folder / "roads.osm.pbf").exists() :]:
            command = [sys.executable, *sys.argv, "--step", step]
            subprocess.run(command, check=True, env=os.environ | {"EMLRP_CACHE": str(cache)})
