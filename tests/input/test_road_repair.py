"""Repairs to a network of lines, and where places join it. All of the maps are invented."""

import json

import numpy as np
import pytest
from extracts import KM, LONG, extract, geojson, line, on_map
from input_cases import said

METRE = 0.01 / KM / 1000  # in degrees
MAIN = [(30, 0), (30.05, 0)]


def km_to(tmp_path, point, *lines, **tables):
    site = {"id": "S", "lon": point[0], "lat": point[1], "demand": 1}
    return on_map(geojson(tmp_path / "roads.geojson", *lines), sites=site, **tables).distance(
        0, 0, 1
    )


@pytest.mark.parametrize(("gap", "expected"), [(0.01, 1), (4, 1), (9, 11)])
def test_ends_that_nearly_meet_are_joined(tmp_path, gap, expected):
    halves = line([(30, 0), (30.005, 0)]), line([(30.005 + gap * METRE, 0), (30.01, 0)])
    assert km_to(tmp_path, (30.01, 0), line(LONG), *halves) == pytest.approx(expected * KM, 0.005)


@pytest.mark.parametrize("short_by", [0, 2, -2])
def test_a_side_road_joins_the_line_that_it_ends_on(tmp_path, short_by):
    side = line([(30.02, short_by * METRE), (30.02, 0.1)])
    assert km_to(tmp_path, (30.02, 0.1), line(MAIN), side) == pytest.approx(12 * KM, 0.001)
    assert km_to(tmp_path, (30.02, 0.1), line(MAIN), side, settings={"join_distance": 0}) == np.inf


def test_a_bridge_over_a_road_is_no_junction(tmp_path):
    below, across = [(30, 0), (30.02, 0), (30.05, 0)], [(30.02, -0.1), (30.02, 0), (30.02, 0.1)]
    assert km_to(tmp_path, across[-1], line(below), line(across)) == pytest.approx(12 * KM)
    assert km_to(tmp_path, across[-1], line(below), line(across, bridge="yes")) == np.inf
    assert km_to(tmp_path, across[-1], line(MAIN), line(across[::2])) == np.inf
    under = line([(30.02, METRE), (30.02, 0.1)])
    assert km_to(tmp_path, across[-1], line(MAIN, bridge="yes"), under) == np.inf


def test_an_extracts_dead_end_is_no_short_cut(tmp_path):
    ways = LONG, [(30, 0), (30.01 - 3 * METRE, 0)]
    roads = extract(tmp_path / "roads.osm", *((way, {"highway": "primary"}) for way in ways))
    assert on_map(roads).distance(0, 0, 1) == pytest.approx(11 * KM, 1e-4)


def test_a_stray_piece_does_not_cut_a_site_off(tmp_path):
    stray = line([(30.03, 0.0007), (30.0303, 0.0007)])
    assert km_to(tmp_path, (30.03, 0.0006), line(MAIN), stray) == pytest.approx(3.078 * KM, 1e-3)


def test_a_site_above_a_tunnel_joins_the_road_at_ground_level(tmp_path):
    tunnel = line([(30, 0), (30.02, 0.002), (30.05, 0)], tunnel="yes")
    assert km_to(tmp_path, (30.02, 0.002), line(MAIN), tunnel) == pytest.approx(2.26 * KM)


@pytest.mark.parametrize("why", [{"status": "closed"}, {"access": "no"}, {"ford": "yes"}])
def test_a_village_behind_a_closed_road_stays_cut_off(tmp_path, why):
    main = line([(30, 0), (30.02, 0), (30.05, 0)], highway="primary")
    bridge = line([(30.02, 0), (30.02, 0.002)], highway="tertiary", **why)
    street = line([(30.02, 0.002), (30.02, 0.003)], highway="residential")
    assert km_to(tmp_path, (30.02, 0.003), main, bridge, street) == np.inf


def test_a_village_up_a_footpath_needs_porters(tmp_path):
    main = [(30, 0), (30.02, 0), (30.05, 0)], {"highway": "primary"}
    roads = extract(
        tmp_path / "roads.osm", main, ([(30.02, 0), (30.02, 0.03)], {"highway": "path"})
    )
    instance = on_map(
        roads,
        sites={"id": "S", "lon": 30.02, "lat": 0.03, "demand": 1},
        vehicles={"id": ["truck", "porter"], "mode": ["", "porter"], "capacity": 1},
    )
    assert [instance.distance(row, 0, 1) for row in (0, 1)] == pytest.approx([np.inf, 5 * KM])
    assert "that it may not use, so out of its reach: S" in said(instance)


@pytest.mark.parametrize(
    "lines",
    [
        [[(179.95, 0), (180, 0)], [(-180, 0), (-179.9, 0)]],
        [[(179.95, 0), (-179.9, 0)]],
    ],
)
def test_roads_cross_the_180th_meridian(tmp_path, lines):
    depot = {"lon": 179.95, "lat": 0}
    assert km_to(tmp_path, (-179.95, 0), *map(line, lines), depots=depot) == pytest.approx(10 * KM)


def test_a_line_drawn_backwards_is_turned_round():
    roads = [
        {"from": "J", "to": "K", "geometry": "LINESTRING (20 0, 0 0)"},
        {"from": "K", "to": "L", "geometry": "LINESTRING (20 0, 20 9)"},
    ]
    sites = {"x": [2, 20], "y": [0, 9], "demand": 1}
    for nodes in (None, {"id": "J", "x": 0, "y": 0}):
        instance = on_map(roads, depots={"x": 0, "y": 0}, sites=sites, nodes=nodes)
        assert instance.networks[0].distance[0] == pytest.approx([0, 2, 29])


def test_osmnx_lines_are_two_way_unless_both_directions_are_listed(tmp_path):
    ahead = line(MAIN, u=1, v=2, oneway=False)
    back = line(MAIN[::-1], u=2, v=1, oneway=False)
    for features, oneway in (([ahead], [False]), ([ahead, back], [True, True])):
        instance = on_map(geojson(tmp_path / "roads.geojson", *features))
        assert instance.roads.oneway.tolist() == oneway
        assert instance.networks[0].distance.ravel() == pytest.approx([0, KM, KM, 0])


def test_graphml_defaults_apply(tmp_path):
    (tmp_path / "roads.graphml").write_text(
        '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">'
        '<key id="d" for="edge" attr.name="distance" attr.type="double"><default>7</default></key>'
        '<graph edgedefault="undirected"><edge source="A" target="S"/></graph></graphml>'
    )
    assert on_map(tmp_path / "roads.graphml").distance(0, 0, 1) == 7


def test_validate_reports_and_draws_the_pieces(tmp_path, capsys):
    from emlrp.cli.cases import validate

    roads = geojson(tmp_path / "roads.geojson", line(MAIN), line([(30, 0.02), (30.03, 0.02)]))
    on_map(roads, sites={"id": "S", "lon": 30.01, "lat": 0.02, "demand": 1}).save(
        tmp_path / "c.json"
    )
    validate(tmp_path / "c.json", True, tmp_path / "pieces.svg")
    (found,) = json.loads(capsys.readouterr().out)["road_pieces"]
    assert [piece["places"] for piece in found["with_places"]] == [["A"], ["S"]]
    assert (
        found["km"] == pytest.approx(8 * KM) and "2 pieces" in (tmp_path / "pieces.svg").read_text()
    )


def test_the_cache_follows_every_change(tmp_path, monkeypatch):
    from emlrp.instance.network import cache, linked
    from emlrp.io import osm

    monkeypatch.setenv("EMLRP_CACHE", str(tmp_path / "cache"))
    for module, name in ((cache, "LEAST_ROADS"), (linked, "LEAST_ROADS"), (osm, "_WORTH_CACHING")):
        monkeypatch.setattr(module, name, 0)

    def km(highway, lon=30.01, **tables):
        ways = (
            (LONG, {"highway": "primary"}),
            ([(30, 0), (30.01, 0)], {"highway": highway, "ref": "B"}),
        )
        sites = {"lon": lon, "lat": 0, "demand": 1}
        instance = on_map(extract(tmp_path / "roads.osm", *ways), sites=sites, **tables)
        return instance.distance(0, 0, 1) / KM

    assert km("primary") == pytest.approx(1)
    stored = list((tmp_path / "cache/roads").iterdir())
    assert km("primary") == pytest.approx(1) and len(stored) == 4
    assert km("steps") == km("primary", closures={"road": "B"}) == pytest.approx(11, 1e-4)
    assert km("primary", lon=30.005) == pytest.approx(0.5)
    for file in stored:
        file.write_bytes(b"damaged")
    assert km("primary") == pytest.approx(1)
