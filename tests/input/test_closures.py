"""Closing roads by name, point and area. All of the maps are invented."""

import json
from itertools import pairwise

import numpy as np
import pytest
import shapely
from extracts import KM, LONG, SHORT, extract, geojson, line, on_map
from input_cases import problems_of, said

import emlrp

FLOOD = shapely.box(30.004, -0.001, 30.006, 0.001)
# West lies on the short road, between the depot and the middle.
SITES = {"id": ["S", "West"], "lon": [30.01, 30.002], "lat": 0, "demand": 1}


@pytest.fixture
def roads(tmp_path):
    short = {"highway": "primary", "name": "Avinguda del Fòrum", "ref": "CG-1;E9"}
    ways = (LONG, {"highway": "primary", "name": "Ring Road"}), (SHORT, short)
    return extract(tmp_path / "roads.osm", *ways)


def km(instance):
    return (instance.networks[0].distance[0, 1:] / KM).round(3).tolist()


@pytest.mark.parametrize(
    ("closure", "expected"),
    [
        ({"road": "avinguda del forum"}, [11, np.inf]),
        ({"road": "CG 1"}, [11, np.inf]),
        ({"lon": 30.005, "lat": 0.0003}, [11, 0.2]),
        ({"lon": 30.001, "lat": 0}, [11, 11.8]),
        ({"lon": 30.005, "lat": 0, "radius": 0.4}, [11, np.inf]),
        ({"area": FLOOD.wkt}, [11, 0.2]),
        ({"area": FLOOD.__geo_interface__}, [11, 0.2]),
        ({"area": FLOOD.wkt, "road": "Ring Road"}, [1, 0.2]),
        ({"area": "LINESTRING (30.004 0.00005, 30.006 0.00005)"}, [11, 0.2]),
        ({"area": "LINESTRING (30.004 -0.001, 30.004 0.001)"}, [1, 0.2]),
    ],
)
def test_a_closure_means_the_same_in_a_case_a_scenario_and_an_event(roads, closure, expected):
    assert km(on_map(roads, sites=SITES, closures=[closure])) == expected
    foreseen = on_map(roads, sites=SITES, scenario_outages=[closure | {"scenario": "wet"}])
    assert km(foreseen) == [1, 0.2] and km(foreseen.in_scenario("wet")) == expected
    assert km(after(on_map(roads, sites=SITES), closure | {"event": "road closed"})) == expected


def after(instance, *events):
    from emlrp.instance.apply_events import with_road_events
    from emlrp.instance.events import event_rows
    from emlrp.instance.problems import Problems
    from emlrp.instance.sheet import Sheet
    from emlrp.io.map_files import with_outlines

    problems, (sheet, _) = Problems(), with_outlines(Sheet.of("events", events), "events", None)
    changed = with_road_events(instance, event_rows(sheet, problems), problems)
    problems.raise_any()
    return changed


def test_only_the_part_inside_an_area_is_slowed(roads):
    usual, slowed = (on_map(roads, closures=c) for c in (None, {"area": FLOOD.wkt, "slowdown": 3}))
    assert slowed.time(0, 0, 1) == pytest.approx(1.4 * usual.time(0, 0, 1))
    assert "slows Avinguda del Fòrum (CG-1, E9)" in said(slowed)


def test_reopening_lifts_what_it_names(roads):
    closed = on_map(roads, sites=SITES, closures={"road": "E9"})
    reopened = {"event": "road reopened"}
    assert km(after(closed, reopened | {"road": "CG-1"})) == [1, 0.2]
    west = shapely.box(29.9, -0.001, 30.003, 0.001).wkt
    assert km(after(closed, reopened | {"area": west})) == [11, 0.2]
    broken = on_map(roads, sites=SITES, closures={"lon": 30.005, "lat": 0})
    assert km(after(broken, reopened | {"lon": 30.0052, "lat": 0})) == [1, 0.2]


def test_a_point_closes_both_carriageways_and_not_the_road_below(tmp_path):
    bridge = {"highway": "primary", "oneway": "yes", "bridge": "yes", "name": "High Bridge"}
    ways = [
        ([(30, 0), (30.005, 0.0001), (30.01, 0)], bridge),
        ([(30.01, 0), (30.005, -0.0001), (30, 0)], bridge),
        ([(30.005, -0.01), (30.005, 0.01)], {"highway": "primary", "name": "Quay"}),
    ]
    instance = on_map(extract(tmp_path / "r.osm", *ways), closures={"lon": 30.005, "lat": 0.00005})
    assert instance.distance(0, 0, 1) == instance.distance(0, 1, 0) == np.inf
    assert "closes High Bridge." in said(instance)


def test_a_name_closes_the_unnamed_second_bore_of_a_tunnel(tmp_path):
    bore = {"highway": "primary", "oneway": "yes", "tunnel": "yes"}
    back = [(30.01, 0), (30.005, 0.0003), (30, 0)]
    ways = (LONG, {"highway": "primary"}), (SHORT, bore | {"name": "Hill Tunnel"}), (back, bore)
    instance = on_map(extract(tmp_path / "r.osm", *ways), closures={"road": "Hill Tunnel"})
    assert instance.distance(0, 1, 0) == pytest.approx(11 * KM, 1e-4)


def test_an_outline_file_may_be_the_table_or_be_named_in_one(roads, tmp_path):
    outline = {"type": "Feature", "properties": {"area": 12.5, "source": "radar"}}
    flood = geojson(tmp_path / "flood.geojson", outline | {"geometry": FLOOD.__geo_interface__})
    assert km(on_map(roads, sites=SITES, closures=flood)) == [11, 0.2]
    (tmp_path / "scenario_outages.csv").write_text("scenario,area\nwet,flood.geojson\n")
    (tmp_path / "depots.csv").write_text("id,lat,lon\nA,0,30\n")
    (tmp_path / "sites.csv").write_text("id,lat,lon,demand\nS,0,30.01,1\n")
    (tmp_path / "vehicles.csv").write_text("id,capacity\ntruck,9\n")
    case = emlrp.read(tmp_path)
    assert km(case) == [1] and km(case.in_scenario(0)) == [11] and flood.resolve() in case.sources


@pytest.mark.parametrize(
    ("closure", "message"),
    [
        ({"road": "Ring Raod"}, "did you mean 'Ring Road'"),
        ({"lon": 30.005, "lat": 0.01}, "no such road is within 200 m"),
        ({"lon": 30.005}, "column lat: is missing"),
        ({"area": "POLYGON ((0 30, 1 30, 1 31, 0 30))"}, "coordinates swapped"),
        ({"area": "north bank"}, "is not a WKT POLYGON"),
        ({"area": "missing.geojson"}, "no such file"),
        ({"note": "bridge down"}, "give road, a point, an area"),
    ],
)
def test_a_closure_that_names_no_road_is_refused(roads, closure, message):
    assert message in problems_of(on_map, roads, closures=[closure])[0]


@pytest.mark.parametrize("seed", range(4))
def test_no_route_enters_a_closed_area_and_every_other_way_stays_open(tmp_path, seed):
    import networkx

    random, ticks = np.random.default_rng(seed), [n / 100 for n in range(7)]
    streets = [[(30 + a, b) for b in ticks] for a in ticks] + [
        [(30 + a, b) for a in ticks] for b in ticks
    ]
    area = shapely.MultiPoint(random.uniform((30.001, 0.001), (30.06, 0.06), (4, 2))).convex_hull
    graph = networkx.Graph(
        step
        for street in streets
        for step in pairwise(street)
        if not area.intersects(shapely.LineString(step))
    )
    steps = networkx.single_source_shortest_path_length(graph, (30, 0))
    points = [point for street in streets[:7] for point in street][1:]
    sites = dict(zip(("lon", "lat"), zip(*points))) | {"demand": 1}
    path = geojson(tmp_path / "roads.geojson", *map(line, streets))
    instance = on_map(path, sites=sites, closures={"area": area.wkt})
    assert km(instance) == [steps.get(point, np.inf) for point in points]


@pytest.mark.parametrize("suffix", ["json", "xlsx"])
def test_a_replan_names_the_road_and_its_saved_plan_checks(roads, tmp_path, suffix):
    from emlrp.plan import Route, Stop

    model = emlrp.Model(on_map(roads))
    plan = emlrp.Plan(("A",), (Route("truck-1", "A", (Stop("S", {model.case.items.ids[0]: 1}),)),))
    ragged = FLOOD.centroid.buffer(0.001, quad_segs=600)  # too long for one cell of a workbook
    (tmp_path / "flood.geojson").write_text(json.dumps(ragged.__geo_interface__))
    events = [{"event": "road closed", "area": str(tmp_path / "flood.geojson")}]
    result = emlrp.replan(model, plan, at=0.2, events=events, time_limit=0.5)
    assert "(Avinguda del Fòrum (CG-1, E9)) closes" in str(result)
    assert result.cost == pytest.approx(22 * KM + 2 * 50 * 0.2 / 60, rel=1e-3)
    result.save(tmp_path / f"plan.{suffix}")
    (tmp_path / "flood.geojson").unlink()
    saved = emlrp.read_plan(tmp_path / f"plan.{suffix}", model.case)
    assert emlrp.check(model, saved).cost == pytest.approx(result.cost)
