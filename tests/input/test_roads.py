import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from input_cases import ON_ROADS, case, problems_of, road, said

import emlrp

HELICOPTER = [{"id": "truck", "capacity": 9}, {"id": "heli", "capacity": 1, "mode": "Air"}]


def on(*roads, **tables):
    return case(**ON_ROADS | {"roads": list(roads)} | tables)


def at_nodes(roads, ids, **tables):
    return case(depots={"id": ids[0]}, sites={"id": ids[1:], "demand": 1}, roads=roads, **tables)


def test_one_way_parallel_and_closed_roads():
    instance = on(
        road("A", "J", 9),
        road("A", "J", 4, risk=0.1),
        road("A", "J", 1, status="closed"),
        road("J", "S1", 0, oneway="yes", risk="20%"),
        road("S1", "A", 7),
        road("S1", "S2", 1, status="Closed"),
    )
    network = instance.networks[0]
    assert network.distance.tolist() == [[0, 4, np.inf], [7, 0, np.inf], [np.inf, np.inf, 0]]
    assert network.path(0, 1) == ("A", "J", "S1") and network.path(0, 2) == ()
    assert network.segments(0, 1).tolist() == [1, 3] and network.risks(0, 1).tolist() == [0.1, 0.2]


def test_a_place_in_another_letter_case_is_that_place_and_is_noted():
    instance = on(road("a", "S1", 2), road("s1", "S2", 3))
    assert instance.distance(0, 0, 2) == 5 and "a as A and s1 as S1" in said(instance)


def test_the_fastest_path_wins_and_the_shorter_on_a_tie():
    instance = on(
        road("A", "S1", 5, time=20),
        road("A", "S1", 30, time=0.3),
        road("A", "J", 8, time=0.1),
        road("J", "S1", 8, time=0.2),
        road("S1", "S2", 10, status="slowed", slowdown=3),
        vehicles={"id": ["a", "b"], "capacity": 1, "speed": [None, 30]},
    )
    assert instance.distance(0, 0, 1) == 16
    assert [instance.time(vehicle, 0, 2) for vehicle in (0, 1)] == pytest.approx([30.3, 80])


@pytest.mark.parametrize("places", [8, 70])
@pytest.mark.parametrize("seed", range(3))
def test_matrices_and_paths_agree_with_networkx(seed, places):
    random = np.random.default_rng(seed)
    graph = nx.MultiDiGraph()
    for tail, head in [*nx.grid_2d_graph(16, 16).to_directed().edges] * 2:
        if random.random() < 0.55:
            graph.add_edge(
                str(tail), str(head), distance=random.integers(1, 9), time=random.integers(4)
            )
    nodes = random.choice(list(graph), places, replace=False).tolist()
    network = at_nodes(graph, nodes).networks[0]

    def weight(tail, head, edges):
        return min(1000 * edge["time"] + edge["distance"] for edge in edges.values())

    for origin in range(0, places, 3):
        best = nx.single_source_dijkstra_path_length(graph, nodes[origin], weight=weight)
        expected = [best.get(node, np.inf) for node in nodes]
        assert (1000 * network.time[origin] + network.distance[origin]).tolist() == expected
        if path := network.path(origin, 1):
            assert sum(weight(a, b, graph[a][b]) for a, b in nx.utils.pairwise(path)) == expected[1]


def test_a_helicopter_goes_straight_to_what_trucks_cannot_reach():
    instance = case(roads=[road("A", "S1", 7)], vehicles=HELICOPTER)
    assert [instance.distance(vehicle, 0, 2) for vehicle in (0, 1)] == [np.inf, 10]
    assert "out of its reach: S2" in said(instance)


def test_each_mode_keeps_to_its_own_links():
    fleet = {"id": ["truck", "jeep", "boat"], "capacity": 1, "mode": ["", "4x4", "boat"]}
    links = road("A", "S1", 7), road("S1", "S2", 2, mode="4x4"), road("A", "S2", 3, mode="river")
    instance = on(*links, vehicles=fleet)
    assert [instance.distance(vehicle, 0, 2) for vehicle in range(3)] == [np.inf, 9, 3]


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"vehicles": {"capacity": 1, "mode": "raod"}}, "did you mean 'road'"),
        ({"vehicles": {"capacity": 1, "mode": "hovercraft"}}, "no road has the mode"),
        ({"roads": [road("A", "S1", 1, mode="paved")]}, "no vehicle has the mode 'paved'"),
        ({"roads": [road("A", "S1", 1, status="slowed")]}, "needs a slowdown"),
        ({"roads": [road("A", "S1", 1), road("A", "S2")]}, "row 2, column distance: is missing"),
        ({"roads": [road("A", "", 1)]}, "column to: is missing"),
        ({"roads": [{"geometry": "POINT (1 2)"}]}, "is not a LINESTRING"),
        ({"roads": [road("J", "K", 1)]}, "no coordinates to snap to"),
        (ON_ROADS, "'S2' has no place: it is on no road"),
        ({"travel": [road("A", "S1", 1)]}, "give roads or travel"),
    ],
)
def test_faulty_roads(tables, message):
    assert message in problems_of(case, **{"roads": [road("A", "S1", 7)]} | tables)[0]


def test_a_travel_table_is_taken_as_it_is():
    legs = [
        road("A", "S1", 4),
        road("S1", "A", 6),
        road("S1", "S2", 1),
        road("A", "S2", 50, time=5),
    ]
    instance = case(**ON_ROADS, travel=legs)
    assert instance.networks[0].distance.tolist() == [[0, 4, 50], [6, 0, 1], [50, 1, 0]]
    assert instance.time(0, 2, 0) == 5 and instance.time(0, 1, 0) == 6
    assert "1 pair" in said(case(**ON_ROADS, travel=legs[:3]))
    assert "repeated" in problems_of(case, **ON_ROADS, travel=[*legs, legs[0]])[0]


def test_a_square_matrix_and_a_town_that_is_depot_and_site():
    ids = ["A", "S1"]
    square = pd.DataFrame([[0, 4], [6, 0]], index=ids, columns=ids)
    instance = case(depots={"id": "A"}, sites={"id": ids, "demand": 1}, travel=square)
    assert instance.networks[0].distance.tolist() == [[0, 0, 4], [0, 0, 4], [6, 6, 0]]


def test_places_snap_to_nodes_or_part_way_along_and_far_ones_are_named():
    graph = nx.DiGraph()
    graph.add_nodes_from([(1, {"pos": (0, 0)}), (2, {"pos": (20, 0)}), (3, {"pos": (20.1, 0.1)})])
    graph.add_edges_from([(1, 2), (2, 1)], distance=40)
    graph.add_edge(2, 3, distance=1)  # a stub with no way back
    sites = {"id": ["1", "Mid", "Far"], "x": [20.1, 10, 10], "y": [0.1, 2, 30], "demand": 1}
    instance = case(sites=sites, roads=graph)
    for matrix in (instance.networks[0].distance, instance.networks[0].distance.T):
        assert matrix[0] == pytest.approx([0, 40.14, 22, np.inf], abs=0.06)
    assert "Mid (2.0 km)" in said(instance) and "out of its reach: Far (30.0 km)" in said(instance)
    assert instance.networks[0].line(0, 2) == pytest.approx(
        np.array([[0, 0], [10, 0], [10, 2]]), abs=0.03
    )


def test_geojson_lines_meet_at_shared_vertices(tmp_path):
    def line(points, **properties):
        shape = {"type": "LineString", "coordinates": points}
        return {"type": "Feature", "geometry": shape, "properties": properties | {"source": "GPS"}}

    features = [
        line([[10, 0], [10.1, 0], [10.2, 0]], risk=0.3),
        line([[10.1, 0.1], [10.1, 0], [10.1, -0.1]], oneway="-1"),
    ]
    path = tmp_path / "roads.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    sites = {"lon": [10.1, 10.2], "lat": [0.1, 0], "demand": 1}
    network = case(depots={"lon": 10, "lat": 0}, sites=sites, roads=path).networks[0]
    assert network.distance[0] == pytest.approx([0, 22.239, 22.239], abs=1e-3)
    assert network.distance[1, 0] == np.inf and network.risks(0, 2).tolist() == [0.3]
    assert network.line(0, 1).round(6).tolist() == [[10, 0], [10.1, 0], [10.1, 0.1]]


def test_roads_go_to_networkx_and_back():
    instance = emlrp.read("earthquake")
    again = instance.with_tables(roads=instance.roads.graph())
    assert np.allclose(again.networks[0].time, instance.networks[0].time)


def test_sioux_falls(shared):
    folder = shared / "data/field/roads_sioux_falls"
    for nodes in ("SiouxFalls_node.tntp", "SiouxFallsCoordinates.geojson"):
        instance = at_nodes(folder / "SiouxFalls_net.tntp", range(1, 25), nodes=folder / nodes)
        time = instance.networks[0].time
        assert (time[0, 19], time[0, 23], time.max(), time.sum()) == (22, 15, 23, 6254)
        assert instance.geographic and instance.coordinates[0] == pytest.approx(
            [-96.7704, 43.6128], 1e-5
        )


def test_anaheim(shared):
    folder = shared / "data/field/roads_anaheim"
    for more in ({}, {"nodes": folder / "anaheim_nodes.geojson"}):
        instance = at_nodes(folder / "Anaheim_net.tntp", range(1, 39), **more)
        time = instance.networks[0].time
        found = time[0, 19], time[0, 37], time[37, 0], time.sum()
        assert found == pytest.approx((20.752993, 12.943780, 12.443780, 17490.321212))
        assert instance.roads.distance.sum() == pytest.approx(2_459_915 * 0.0003048)
    through_zones = at_nodes(folder / "anaheim.geojson", range(1, 39)).networks[0].time
    assert through_zones.sum() == pytest.approx(15865.942485)


def test_piedmont(shared, tmp_path):
    path = shared / "data/field/roads_piedmont_osmnx/piedmont.graphml"
    for roads in (path, nx.read_graphml(path)):
        instance = at_nodes(roads, [53017091, 53075602])
        assert instance.networks[0].distance.ravel() == pytest.approx([0, 0.340127, 0.340127, 0])
        assert instance.roads.distance.sum() == pytest.approx(113.090519)
    instance.save(tmp_path / "case.json")
    assert emlrp.read(tmp_path / "case.json").fingerprint == instance.fingerprint
    places = {
        "depots": {"lat": 37.82, "lon": -122.23},
        "sites": {"lat": 37.83, "lon": -122.24, "demand": 1},
    }
    bare = path.with_name("piedmont_no_coordinates.graphml")  # its edges' lines place most nodes
    assert 1.4 < case(roads=bare, **places).distance(0, 0, 1) < 3


def test_nicaragua_names_the_places_far_from_its_roads(shared):
    folder = shared / "data/field/nicaragua_hurricanes"
    instance = case(
        depots={"file": str(folder / "warehouses.geojson"), "columns": {"id": "ware_id"}},
        sites={"file": str(folder / "demand_nodes.geojson"), "columns": {"id": "dem_id"}},
        roads=folder / "top_right_main_roads.geojson",
    )
    assert instance.sites.demand.sum() == pytest.approx(14695.547)
    assert 0 < instance.reachable.sum() < 28
    lost = np.array(instance.sites.ids)[~instance.reachable[:, 0]]
    assert all(f"{site} (" in said(instance) for site in lost)
