"""OpenStreetMap's tags, in each format that brings them. All of the extracts are invented."""

import csv
import json
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from extracts import KM, LONG, ROUND, SHORT, extract, geojson, line, on_map, two_ways
from input_cases import problems_of, said

import emlrp
from emlrp.instance.network.modes import SPEEDS

DIRECT, AROUND = KM, 11 * KM


def there_and_back(instance, row=0):
    return [instance.distance(row, 0, 1), instance.distance(row, 1, 0)]


def as_geojson(folder, tags):
    return geojson(folder / "roads.geojson", line(LONG, highway="secondary"), line(SHORT, **tags))


def as_csv(folder, tags):
    with (folder / "roads.csv").open("w", newline="") as file:
        table = csv.DictWriter(file, dict.fromkeys(["highway", "geometry", *tags]))
        table.writeheader()
        for points, own in ((LONG, {"highway": "secondary"}), (SHORT, tags)):
            text = ", ".join(f"{x} {y}" for x, y in points)
            table.writerow(own | {"geometry": f"LINESTRING ({text})"})
    return folder / "roads.csv"


@pytest.mark.parametrize("write", [two_ways, as_geojson, as_csv])
@pytest.mark.parametrize(
    ("tags", "users"),
    [
        ({"highway": "tertiary"}, "truck car 4x4 motorbike mule"),
        ({"highway": "steps"}, "mule"),
        ({"highway": "path"}, "motorbike mule"),
        ({"highway": "track"}, "4x4 motorbike mule"),
        ({"highway": "track", "tracktype": "grade1"}, "truck car 4x4 motorbike mule"),
        ({"highway": "motorway", "oneway": "no"}, "truck car 4x4 motorbike"),
        ({"highway": "tertiary", "access": "no"}, ""),
        ({"highway": "tertiary", "access": "private"}, "mule"),
        ({"highway": "tertiary", "access": "no", "motorcycle": "yes"}, "motorbike"),
        ({"highway": "tertiary", "hgv": "no"}, "car 4x4 motorbike mule"),
        ({"highway": "pedestrian", "hgv": "yes"}, "truck mule"),
        ({"highway": "tertiary", "ford": "yes"}, "4x4 motorbike mule"),
        ({"highway": "tertiary", "surface": "mud"}, "4x4 motorbike mule"),
        ({"highway": "tertiary", "maxweight": "3500 kg"}, "car 4x4 motorbike mule"),
        ({"highway": "tertiary", "maxweight": "1,5"}, "motorbike mule"),
        ({"highway": "tertiary", "smoothness": "impassable"}, ""),
        ({"highway": "tertiary", "bridge": "collapsed"}, ""),
        ({"highway": "tertiary", "passable": "no"}, ""),
        ({"highway": "construction"}, ""),
        ({"route": "ferry"}, "truck car 4x4 motorbike mule"),
        ({"route": "ferry", "foot": "yes"}, "mule"),
        ({"waterway": "river"}, ""),
    ],
)
def test_who_may_use_a_way(tmp_path, write, tags, users):
    modes = ["truck", "car", "4x4", "motorbike", "mule"]
    fleet = {"id": modes, "mode": modes, "capacity": [3000, 500, 500, 50, 50], "speed": 3}
    fleet["weight"] = [4000, 1200, 2000, 150, 300]
    instance = on_map(write(tmp_path, tags), vehicles=fleet)
    found = [m for row, m in enumerate(modes) if instance.distance(row, 0, 1) < 2 * DIRECT]
    assert found == users.split()


@pytest.mark.parametrize("write", [two_ways, as_geojson, as_csv])
@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({"oneway": "yes"}, [DIRECT, AROUND]),
        ({"oneway": "-1"}, [AROUND, DIRECT]),
        ({"oneway": "alternating"}, [DIRECT, DIRECT]),
        ({"oneway": "reversible"}, [AROUND, AROUND]),
        ({"junction": "roundabout"}, [DIRECT, AROUND]),
        ({"junction": "roundabout", "oneway": "no"}, [DIRECT, DIRECT]),
    ],
)
def test_direction_binds_vehicles_and_not_walkers(tmp_path, write, tags, expected):
    fleet = {"id": ["truck", "porter"], "mode": ["", "porter"], "capacity": 1}
    instance = on_map(write(tmp_path, tags | {"highway": "tertiary"}), vehicles=fleet)
    assert there_and_back(instance) == pytest.approx(expected, rel=1e-4)
    assert there_and_back(instance, 1) == pytest.approx([DIRECT, DIRECT], rel=1e-4)


def test_speed_is_the_least_of_class_surface_limit_and_vehicle(tmp_path):
    def speed(tags, vehicle=None, **tables):
        fleet = {"capacity": 1} | (vehicle or {})
        instance = on_map(
            two_ways(tmp_path, {"highway": "primary"} | tags), vehicles=fleet, **tables
        )
        return 60 * instance.distance(0, 0, 1) / instance.time(0, 0, 1)

    assert speed({}) == pytest.approx(50)
    assert speed({}, {"mode": "car"}) == pytest.approx(65)
    assert speed({}, {"speed": 45}) == pytest.approx(45)
    assert speed({"surface": "gravel"}) == pytest.approx(25)
    assert speed({"maxspeed": "20 mph"}) == pytest.approx(32.187, abs=1e-3)
    assert speed({"ford": "yes"}, speeds={"road_class": "ford", "truck": 7}) == pytest.approx(7)
    wrong = problems_of(speed, {}, speeds={"road_class": "primery", "truck": 7})
    assert "did you mean 'primary'" in wrong[0]


def test_a_boat_keeps_to_the_river(tmp_path):
    roads = extract(
        tmp_path / "roads.osm", (LONG, {"waterway": "river"}), (SHORT, {"highway": "primary"})
    )
    instance = on_map(roads, vehicles={"id": ["t", "b"], "mode": ["", "boat"], "capacity": 1})
    assert [instance.distance(row, 0, 1) for row in (0, 1)] == pytest.approx([DIRECT, AROUND], 1e-4)


@pytest.mark.parametrize(
    "node", [{"ford": "yes"}, {"barrier": "bollard"}, {"barrier": "gate", "motorcar": "no"}]
)
def test_a_node_can_bar_a_way(tmp_path, node):
    short = [SHORT[0], (30.005, 0), SHORT[1]]
    ways = (LONG, {"highway": "primary"}), (short, {"highway": "primary"})
    roads = extract(tmp_path / "roads.osm", *ways, nodes={short[1]: node})
    fleet = {"id": ["t", "m"], "mode": ["", "motorbike"], "capacity": 1}
    instance = on_map(roads, vehicles=fleet)
    assert [instance.distance(row, 0, 1) for row in (0, 1)] == pytest.approx([AROUND, DIRECT], 1e-4)


def test_a_weight_limit_bars_only_the_vehicles_that_pass_it():
    roads = [
        {"from": "A", "to": "S", "distance": 3, "max_weight": 5000},
        {"from": "A", "to": "S", "distance": 8},
    ]
    fleet = {"id": ["at", "over"], "capacity": 3000, "weight": [2000, 2001]}
    sites = {"id": "S", "demand": 1}
    instance = emlrp.Instance(depots={"id": "A"}, sites=sites, vehicles=fleet, roads=roads)
    assert [there_and_back(instance, row) for row in (0, 1)] == [[3, 3], [8, 8]]
    assert "over is too heavy for A - S" in said(instance)


def test_tonnes_are_converted_to_the_unit_of_the_case(tmp_path):
    roads = two_ways(tmp_path, {"highway": "primary", "maxweight": "7.5"})
    assumed = on_map(roads, vehicles={"capacity": 9})
    assert assumed.distance(0, 0, 1) < 2 and "taken as kg" in said(assumed)
    assert (
        on_map(roads, vehicles={"capacity": 9}, settings={"weight_unit": "t"}).distance(0, 0, 1) > 9
    )
    assert on_map(roads, vehicles={"capacity (t)": 9}).distance(0, 0, 1) > 9


def test_a_word_that_may_be_a_closure_is_refused(tmp_path):
    roads = as_geojson(tmp_path, {"highway": "primary", "passable": "4x4 only"})
    assert "row 2, column passable: '4x4 only'" in problems_of(on_map, roads)[0]
    roads = geojson(roads, line(SHORT, condition="badly damaged"))
    assert "'condition' looks like a limit or a closure" in problems_of(on_map, roads)[0]


@pytest.mark.parametrize(
    ("header", "cell", "km"),
    [("Passable?", "no", 8), ("closed", "yes", 8), ("closed", "no", 3), ("State", "Washed out", 8)],
)
def test_a_closure_in_a_tables_own_words_is_obeyed(header, cell, km):
    ends = {"from": "A", "to": "S"}
    roads = [ends | {"distance": 3, header: cell}, ends | {"distance": 8}]
    assert on_map(roads).distance(0, 0, 1) == km


def test_an_osmnx_graph_keeps_its_tags():
    graph = nx.MultiDiGraph(crs="epsg:4326")
    graph.add_nodes_from([(1, {"x": 30, "y": 0}), (2, {"x": 30.01, "y": 0})])
    for ends in ((1, 2), (2, 1)):
        graph.add_edge(*ends, length=1200, highway=["residential", "steps"])
        graph.add_edge(*ends, length=5000, highway="primary")
    assert there_and_back(on_map(graph)) == [5, 5]


@pytest.mark.parametrize(("suffix", "crs"), [("gpkg", 32636), ("shp", 3857), ("kml", 4326)])
def test_gis_formats_in_any_projection(tmp_path, suffix, crs):
    raw, pyproj = pytest.importorskip("pyogrio.raw"), pytest.importorskip("pyproj")
    import shapely

    change = pyproj.Transformer.from_crs(4326, crs, always_xy=True)
    lines = [shapely.LineString([change.transform(*p) for p in points]) for points in (LONG, SHORT)]
    path, classes = tmp_path / f"roads.{suffix}", np.array(["secondary", "footway"], object)
    facts = {"crs": f"EPSG:{crs}", "geometry_type": "LineString"}
    facts["driver"] = {"gpkg": "GPKG", "shp": "ESRI Shapefile", "kml": "KML"}[suffix]
    raw.write(path, shapely.to_wkb(lines), [classes], ["highway"], **facts)
    assert there_and_back(on_map(path)) == pytest.approx([AROUND, AROUND], rel=1e-4)


def folder_with(tmp_path):
    (tmp_path / "depots.csv").write_text("id,lat,lon\nA,0,30\n")
    (tmp_path / "sites.csv").write_text("id,lat,lon,demand\nS,0,30.01,1\n")
    (tmp_path / "vehicles.csv").write_text("id,capacity\ntruck,9\n")
    return tmp_path


@pytest.mark.parametrize("name", ["roads.osm.pbf", "district-latest.osm.pbf"])
def test_a_folder_uses_its_extract_and_a_saved_case_needs_none(tmp_path, name):
    import osmium

    source = two_ways(tmp_path, {"highway": "footway"})
    with osmium.SimpleWriter(tmp_path / name) as writer:
        for each in osmium.FileProcessor(source):
            writer.add(each)
    source.unlink()
    instance = emlrp.read(folder_with(tmp_path))
    assert sum(there_and_back(instance)) == pytest.approx(ROUND, rel=1e-4)
    instance.save(tmp_path / "saved.json")
    again = emlrp.read(tmp_path / "saved.json")
    assert again.fingerprint == instance.fingerprint and "OpenStreetMap" in again.map_credit
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-30])
    assert "cut off" in problems_of(emlrp.read, tmp_path)[0]


@pytest.mark.parametrize(("name", "table"), [("export", "roads"), ("flood_extent", "closures")])
def test_an_unused_map_file_is_an_error(tmp_path, name, table):
    geojson(folder_with(tmp_path) / f"{name}.geojson", line(SHORT))
    assert f"looks like {table}, and is not used" in problems_of(emlrp.read, tmp_path)[0]


def test_ways_before_nodes_negative_ids_and_missing_nodes(tmp_path):
    (tmp_path / "roads.osm").write_text(
        '<osm version="0.6"><way id="-1"><nd ref="9"/><nd ref="1"/><nd ref="-2"/>'
        '<tag k="highway" v="primary"/></way>'
        '<node id="1" lat="0" lon="30"/><node id="-2" lat="0" lon="30.01"/></osm>'
    )
    assert there_and_back(on_map(tmp_path / "roads.osm")) == pytest.approx([DIRECT] * 2, rel=1e-4)


def test_a_site_may_be_a_polygon(tmp_path):
    ring = [[30, 0], [30.02, 0], [30.02, 0.02], [30, 0.02], [30, 0]]
    camp = {"geometry": {"type": "Polygon", "coordinates": [ring]}, "properties": {"demand": 1}}
    path = tmp_path / "sites.geojson"
    path.write_text(json.dumps(camp | {"type": "Feature"}))
    assert on_map(None, sites=path).coordinates[1] == pytest.approx([30.01, 0.01])


def test_andorra_agrees_with_routino(shared):
    folder = shared / "data/field/roads_osm"
    pairs = list(csv.DictReader((folder / "andorra_distances.csv").open(encoding="utf-8")))
    depots, sites = (
        {axis: [float(pair[f"{end}_{axis}"]) for pair in pairs] for axis in ("lat", "lon")}
        for end in ("from", "to")
    )
    fleet = {"id": ["truck", "car"], "mode": ["", "car"], "capacity": 1}
    instance = on_map(
        folder / "andorra.osm.pbf", depots=depots, sites=sites | {"demand": 1}, vehicles=fleet
    )
    origin = np.arange(len(pairs))
    for row in (0, 1):
        off_road = instance.networks[instance.vehicles.network[row]].access.distance
        km = instance.distance(row, origin, origin + len(pairs)) - off_road.reshape(2, -1).sum(0)
        assert km == pytest.approx([float(pair["km"]) for pair in pairs], rel=0.05)


def test_helsinki_reaches_every_site_beside_its_streets(shared):
    random = np.random.default_rng(0)
    sites = {"lon": random.uniform(24.937, 24.952, 100), "lat": random.uniform(60.165, 60.178, 100)}
    roads = shared / "data/field/roads_osm/helsinki.osm.pbf"
    instance = on_map(roads, depots={"lon": 24.945, "lat": 60.169}, sites=sites | {"demand": 1})
    network = instance.networks[0]
    assert np.isfinite(network.distance).all()
    used = {road for site in range(1, 101) for road in network.segments(0, site)}
    on_foot = [road for road in used if instance.roads.kind(road) in ("footway", "steps", "path")]
    assert all("truck" in instance.roads.allowed[road] for road in on_foot)


def test_the_manual_lists_the_default_speeds():
    manual = (Path(__file__).parents[2] / "docs/roads.md").read_text(encoding="utf-8")
    for name, speeds in SPEEDS.items():
        assert f"| `{name}` | {' | '.join(map(str, speeds))} |" in manual
