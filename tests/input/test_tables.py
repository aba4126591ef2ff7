import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from input_cases import ON_ROADS, PLAIN, case, problems_of, road, said

import emlrp

ITEMS = [{"id": "water", "per_person": 0.07}, {"id": "tents", "weight": 20}]


def site(**cells):
    return [{"id": "S1", "x": 1, "y": 1, "demand": 1} | cells]


def test_records_frames_and_arrays_agree():
    arrays = {"x": np.array([3, 6]), "y": np.array([4.0, 8.0]), "demand": (5, 2)}
    frame = pd.DataFrame(PLAIN["sites"])
    forms = [arrays, frame, frame.set_index("id"), frame.convert_dtypes(), frame.to_records(False)]
    assert {case(sites=form).fingerprint for form in forms} == {case().fingerprint}
    assert case().distance(0, 0, 2) == case().time(0, 0, 2) == 10


def test_defaults_are_applied_and_listed():
    instance = case()
    assert instance.items.ids == ("goods",)
    assert instance.settings.split_deliveries and instance.settings.shortfall
    assert instance.vehicles.count[0] == instance.depots.stock[0, 0] == np.inf
    assert "60 km/h" in said(instance) and "unlimited stock" in said(instance)


def test_people_round_up_exactly_and_the_demand_table_has_the_last_word():
    sites = {"id": ["S1", "S2", "S3"], "x": 1, "y": 1, "people": [100, 101, 50]}
    demand = [
        {"site": "S3", "item": "water", "quantity": 1},
        {"site": "s1", "item": "Tents", "quantity": 2.5, "high": 4},
    ]
    instance = case(sites=sites, items=ITEMS, demand=demand)
    assert instance.sites.demand.tolist() == [[7, 2.5], [8, 0], [1, 0]]
    assert instance.sites.demand_high[0].tolist() == [7, 4]
    assert instance.items.whole.tolist() == [True, False]


def test_stock_lists_and_prices():
    instance = case(
        sites={
            "id": ["S1", "S2", "S3"],
            "x": 1,
            "y": 1,
            "people": 9,
            "vehicles": ["", "b, c; a", "b, c"],
        },
        vehicles=[{"id": "a", "capacity": 1, "items": ["tents"]}, {"id": "b, c", "capacity": 1}],
        items=[ITEMS[0], ITEMS[1] | {"shortage_cost": 0}],
        stock=[{"depot": "A", "item": "tents", "quantity": 3}],
        settings={"shortage_cost": 8},
    )
    assert instance.sites.admits.tolist() == [[True, True], [True, True], [False, True]]
    assert instance.vehicles.carries.tolist() == [[False, True], [True, True]]
    assert instance.depots.stock.tolist() == [[0, 3]]
    assert instance.items.shortage_cost.tolist() == [8, 0]


def test_a_degree_of_latitude_times_the_detour():
    instance = case(depots={"lat": 10, "lon": 20}, sites={"lat": 11, "lon": 20, "demand": 1})
    assert instance.distance(0, 0, 1) == pytest.approx(111.195 * 1.3, rel=1e-5)
    assert "great circle times 1.3" in said(instance)


def test_a_large_matrix_equals_the_plain_formula():
    instance = emlrp.generate(2100, 5)
    x, y = instance.coordinates.T
    assert np.allclose(
        instance.networks[0].distance[::50], np.hypot(x[::50, None] - x, y[::50, None] - y)
    )


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"sites": site(demand=-1)}, "sites, row 1, column demand: -1 is negative"),
        ({"sites": site(demand=None)}, "column demand: is missing"),
        ({"sites": site(demand="lots")}, "'lots' is not a number"),
        ({"sites": site(demand=True)}, "'True' is not a number"),
        ({"sites": site(demand=float("inf"))}, "inf is above"),
        ({"sites": site(x=None)}, "column x: is missing"),
        ({"sites": site(x=None, y=None)}, "'S1' has no place"),
        ({"sites": site() * 2}, "row 2, column id: the id 'S1' is repeated from row 1"),
        ({"sites": site(prority=2)}, "did you mean 'priority'"),
        ({"sites": site(latest="08:30")}, "clock time"),
        ({"sites": site(earliest=9, latest=8)}, "8 is before earliest"),
        ({"sites": site(demand_low=2)}, "2 is above the demand"),
        ({"sites": site(vehicles="trcuk")}, "did you mean 'truck'"),
        ({"sites": [*site(), {"id": "Total", "demand": 1}]}, "totals row"),
        ({"sites": site() + site(id="TOTAL:")}, "totals row"),
        ({"sites": []}, "has no rows"),
        ({"sites": {"lat": 1, "lon": 1, "demand": 1}}, "use one kind"),
        ({"sites": {"x": [1, 2], "y": [1]}}, "differ in length"),
        ({"sites": {"x": np.zeros(30_000), "y": 0, "demand": 1}}, "the limit is 25,000"),
        ({"sites": {"x": 1, "y": 1}}, "no column 'demand' or 'people'"),
        (
            {"sites": {"x": 1, "y": 1, "people": 5}, "items": {"id": "a"}},
            "no item has a per_person",
        ),
        ({"sites": site(), "items": ITEMS}, "does not say which item"),
        ({"vehicles": None}, "has no vehicles table"),
        ({"vehicles": {"id": "t"}}, "has no column 'capacity'"),
        ({"vehicles": {"capacity": 0}}, "must be above 0"),
        ({"vehicles": {"capacity": 1, "count": 1.5}}, "not a whole number"),
        ({"vehicles": {"capacity": 1, "depot": "Z"}}, "'Z' is not an id in depots"),
        ({"depots": {"x": 0, "y": 0, "status": "shut?"}}, "not one of candidate, open, closed"),
        ({"stocck": []}, "did you mean 'stock'"),
        ({"settings": {"max_stops": 3}}, "'max_stops' is not a setting"),
        ({"settings": {"shortfall": "maybe"}}, "not yes or no"),
        ({"vehicles": {"capacity (t)": 5}, "items": {"id": "a", "weight (kg)": 1}}, "one unit"),
    ],
)
def test_one_slip_gives_one_message(tables, message):
    (problem,) = problems_of(case, **tables)
    assert message in problem


def test_every_problem_is_told_at_once():
    problems = problems_of(
        case,
        depots={"x": "west", "y": 0},
        sites=site(demand=-1, priority=0),
        stock=[{"depot": "Z", "quantity": 1}],
    )
    assert len(problems) == 4


def test_swapped_blank_and_outlying_coordinates():
    def places(lat, lon):
        sites = {"lat": [27.1, 27.2, 27.3, lat], "lon": [85.1, 85.2, 85.3, lon], "demand": 1}
        return case(depots={"lat": 27, "lon": 85}, sites=sites)

    assert (
        "row 4, column lat: latitude and longitude look swapped" in problems_of(places, 85, 27)[0]
    )
    assert "0, 0" in problems_of(places, 0, 0)[0]
    assert "S4 (row 4" in said(places(37, 85))


def test_x_and_y_that_look_like_degrees_are_questioned():
    sites = {"x": [85.312, 85.401], "y": [27.713, 27.654], "demand": 1}
    assert "name them lon, lat" in said(case(depots={"x": 85.3, "y": 27.7}, sites=sites))
    assert "degrees" not in said(case())


def test_limits():
    limited = case().with_limits(vehicles=2).with_limits(max_depots=1)
    assert (limited.vehicles.count[0], limited.settings.max_depots) == (2, 1)
    assert limited.limits == {"vehicles": 2, "max_depots": 1}
    assert "as many as needed" not in said(limited)
    mixed = emlrp.read("earthquake")
    assert "several types" in problems_of(mixed.with_limits, vehicles=2)[0]
    assert mixed.with_limits({"pickup": 9}).vehicles.count[1] == 9
    assert problems_of(case().with_limits, max_depots=-1)


def test_changed_tables_reuse_networks_that_are_the_same():
    instance = emlrp.read("earthquake")
    sites, roads = instance.tables["sites"].records(), instance.tables["roads"].records()
    sites[0]["people"] += 100
    busier = instance.with_tables(sites=sites, settings={"max_depots": 3})
    assert busier.networks == instance.networks and busier.fingerprint != instance.fingerprint
    assert busier.notes[0] == instance.notes[0] and busier.settings.max_depots == 3
    roads[0]["status"] = "closed"
    blocked = instance.with_tables(roads=roads)
    assert [new is old for new, old in zip(blocked.networks, instance.networks)] == [0, 0, 1]


def test_an_instance_changed_by_hand_is_not_saved_as_it_was(tmp_path):
    instance = case()
    changed = replace(instance, sites=replace(instance.sites, priority=np.array([2.0, 2.0])))
    with pytest.raises(emlrp.Refused):
        changed.save(tmp_path / "case.json")


def test_pickled_instances_are_equal_and_stay_read_only():
    for instance in (emlrp.read("earthquake"), emlrp.generate(30, 3)):
        copy = pickle.loads(pickle.dumps(instance))
        assert copy.fingerprint == instance.fingerprint
        assert (copy.networks[0].distance == instance.networks[0].distance).all()
        copy = pickle.loads(pickle.dumps(instance))
        assert not copy.sites.demand.flags.writeable
        assert not copy.networks[0].distance.flags.writeable


def test_generated_cases_follow_their_seed():
    for kind in ("plain", "relief"):
        first, again, other = (emlrp.generate(40, 4, seed, kind) for seed in (1, 1, 2))
        assert first.fingerprint == again.fingerprint != other.fingerprint
        assert first.reachable.all() and "invented" in said(first)
    assert (first.depots.stock.sum(axis=0) < first.sites.demand.sum(axis=0)).any()


def storms(**tables):
    return case(
        **ON_ROADS
        | {
            "roads": [road("A", "S1", 10), road("S1", "S2", 5), road("A", "S2", 20)],
            "scenarios": {"id": ["calm", "rain", "flood"], "probability": 0.33},
            "scenario_demand": [{"scenario": "rain", "site": "S2", "quantity": 2.5, "high": 3}],
            "scenario_outages": [
                {"scenario": "rain", "from": "S1", "to": "A", "slowdown": 1.2},
                {"scenario": "flood", "from": "S1", "to": "S2"},
                {"scenario": "flood", "depot": "A"},
            ],
        }
        | tables
    )


def test_each_scenario_is_a_case():
    instance = storms()
    assert instance.scenarios.probability == pytest.approx([1 / 3] * 3)
    calm, rain, flood = (
        instance.in_scenario(0),
        instance.in_scenario("rain"),
        instance.in_scenario(2),
    )
    assert calm.networks == instance.networks and not len(calm.scenarios)
    assert rain.sites.demand.tolist() == [[1], [2.5]] and not rain.items.whole[0]
    assert (rain.distance(0, 0, 2), rain.time(0, 0, 2)) == (15, 17)
    assert flood.distance(0, 0, 2) == 20 and flood.roads.closed.tolist() == [0, 1, 0]
    assert flood.depots.capacity[0] == flood.depots.stock[0, 0] == 0
    assert not flood.depots.locked_closed[0]


def test_a_slowed_road_takes_each_vehicle_its_own_time():
    rain = storms(vehicles={"id": ["a", "b"], "capacity": 5, "speed": [60, 30]}).in_scenario(1)
    assert [rain.time(vehicle, 0, 1) for vehicle in (0, 1)] == [12, 24]


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"scenarios": {"id": ["calm", "rain", "flood"], "probability": 0.3}}, "sum to 0.9"),
        ({"scenario_demand": {"scenario": "snow", "site": "S1", "quantity": 1}}, "'snow'"),
        (
            {"scenario_demand": {"scenario": "rain", "site": "S1", "low": 3, "high": 2}},
            "above high",
        ),
        ({"scenario_outages": {"scenario": "rain", "from": "A", "to": "S9"}}, "no road joins"),
        ({"scenario_outages": {"scenario": "rain"}}, "give depot, or else road"),
    ],
)
def test_faulty_scenarios(tables, message):
    assert message in problems_of(storms, **tables)[0]


def test_no_junk_in_any_cell_escapes_as_another_error():
    random = np.random.default_rng(0)
    junk = [
        None,
        "",
        "x",
        -1,
        0,
        1e300,
        float("nan"),
        [],
        [1, "a"],
        {"a": 1},
        True,
        "1,2,3",
        10**400,
    ]
    tables = {name: rows.records() for name, rows in storms().tables.items() if len(rows)}
    refused = 0
    for _ in range(250):
        changed = {name: [dict(record) for record in records] for name, records in tables.items()}
        name = random.choice(list(tables))
        record = changed[name][random.integers(len(changed[name]))]
        column = random.choice(list(emlrp.instance.schema.TABLES[name]))
        record[column] = junk[random.integers(len(junk))]
        try:
            assert emlrp.Instance.from_tables(**changed).in_scenario(1).reachable.shape[0] == 2
        except emlrp.InputError:
            refused += 1
    assert 60 < refused < 250


def test_the_class_takes_tables_too():
    by_name, by_position = emlrp.Instance(**PLAIN), emlrp.Instance(*PLAIN.values())
    assert by_name.fingerprint == by_position.fingerprint == case().fingerprint
    assert "Instance(depots" in problems_of(emlrp.read, PLAIN)[0]
    assert "need names" in problems_of(case, sites=np.ones((2, 3)))[0]


def test_a_bare_matrix_has_depots_then_sites():
    km = np.array([[0, 1, 2], [3, 0, np.inf], [5, np.nan, 0]])
    instance = case(**ON_ROADS, travel=km)
    assert instance.distance(0, slice(None), slice(None)).tolist() == [
        [0, 1, 2],
        [3, 0, np.inf],
        [5, np.inf, 0],
    ]
    assert "is 2 by 2" in problems_of(case, **ON_ROADS, travel=km[:2, :2])[0]
