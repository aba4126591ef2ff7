"""Under each rule of the clock, alone and in mixtures, the methods agree with brute force."""

import brute_force
import pytest
from tiny_cases import CLOCK_RULES, clock_model, clock_tables, mixed_model
from uncertain_cases import best_over_scenarios, uncertain_clock_model

import emlrp
from emlrp.instance.features import IN_PROGRAMS, Feature
from emlrp.model import trip_graph


def assert_agrees(model, best, method):
    result = model.solve(method, threads=1, advice=False)
    if method != "ga":
        assert result.status == ("infeasible" if best is None else "optimal")
    standing = result.verdict and tuple(result.verdict.standing)
    assert standing == (None if best is None else pytest.approx(tuple(best), abs=1e-6))


def solved(method="highs", objective="cost", **tables):
    result = emlrp.Model(emlrp.Instance.from_tables(**tables), objective).solve(method, threads=1)
    assert result.status == "optimal"
    return result


def on_a_line(**places):
    return [{"id": name, "x": x, "y": 0} | more for name, (x, more) in places.items()]


@pytest.mark.parametrize("method", ["highs", "ga"])
@pytest.mark.parametrize("seed", range(len(CLOCK_RULES)))
def test_each_rule_alone(seed, method):
    model = clock_model(seed, [CLOCK_RULES[seed % len(CLOCK_RULES)]], sites=2, units=4)
    assert_agrees(model, brute_force.best(model), method)


@pytest.mark.parametrize("method", ["highs", "ga"])
@pytest.mark.parametrize("seed", range(1018, 1030))
def test_mixtures(seed, method):
    model = clock_model(seed, sites=2 + seed // 16 % 2, units=4)
    assert_agrees(model, brute_force.best(model), method)


@pytest.mark.parametrize("seed", range(6))
def test_mixtures_under_uncertainty(seed):
    model = uncertain_clock_model(seed, ("budget:1", "expected", "budget:0.5", "worst")[seed % 4])
    best = best_over_scenarios(model) if seed % 2 else brute_force.best(model)
    assert_agrees(model, best, "highs")


@pytest.mark.parametrize("seed", range(4))
def test_arc_flow_takes_late_starts_and_ranges(seed):
    model = clock_model(seed, ["available_from", "opens", "range"], sites=3, units=4)
    model.formulation = "arcs"
    assert_agrees(model, brute_force.best(model), "highs")


@pytest.mark.parametrize("seed", range(4))
def test_trips_take_the_rules_of_the_other_formulations(seed):
    model = mixed_model(seed, sites=2, most=2)
    model.formulation = "trips"
    assert_agrees(model, brute_force.best(model), "highs")


@pytest.mark.parametrize("method", ["auto", "scip", "cbc", "implicit"])
def test_other_methods(method):
    model = clock_model(3, ["pickup", "duty", "reloads"], sites=2, units=3)
    assert_agrees(model, brute_force.best(model), method)


def test_the_programs_take_every_rule_of_the_tables():
    assert set(Feature) - IN_PROGRAMS >= {Feature.UNDER_WAY}
    for rule in CLOCK_RULES:
        assert emlrp.Instance.from_tables(**clock_tables(0, [rule])).features <= IN_PROGRAMS


def test_a_formulation_refuses_by_name_the_rules_that_it_lacks():
    with pytest.raises(emlrp.Refused, match=r"arcs cannot take a vehicle's duty\. Use trips"):
        clock_model(0, ["duty"]).program("arcs")


def test_a_trip_comes_back_for_a_pickup_once_it_has_room():
    result = solved(
        depots=on_a_line(Hub=(0, {})),
        sites=on_a_line(
            A=(10, {"demand": 2, "pickup": 2}),
            B=(20, {"demand": 0, "pickup": 2, "latest": 20}),
            C=(30, {"demand": 2}),
        ),
        vehicles=[{"id": "van", "capacity": 4, "count": 1, "trips": 1}],
    )
    assert (result.unmet, result.cost) == ((), 60)
    assert [stop.site for stop in result.routes[0].stops] == ["A", "B", "C", "A"]


def test_a_split_delivery_can_take_a_vehicle_to_another_depot_and_back():
    van = {"id": "van", "capacity": 5, "count": 1, "depot": "West", "reloads": "any", "range": 50}
    result = solved(
        depots=on_a_line(West=(0, {}), East=(50, {})),
        sites=on_a_line(A=(20, {"demand": 2}), B=(60, {"demand": 1})),
        vehicles=[van],
        settings={"shortage_cost": 500},
    )
    assert (result.unmet, result.cost) == ((), 120)
    assert [route.depot for route in result.routes] == ["West", "East", "East"]


def test_a_departure_is_stated_only_where_it_pays():
    tables = {
        "depots": on_a_line(Hub=(0, {})),
        "sites": on_a_line(A=(10, {"demand": 1}), B=(20, {"demand": 1, "earliest": 100})),
        "vehicles": [{"id": "van", "capacity": 2, "count": 1, "cost_per_hour": 60}],
    }
    assert solved(objective="cost + 0.1*arrival", **tables).routes[0].departure == 80
    assert solved(objective="cost + 5*arrival", **tables).routes[0].departure == 0


def test_a_front_that_hire_makes_continuous_is_traced_in_steps():
    case = emlrp.Instance.from_tables(
        depots=on_a_line(Hub=(0, {})),
        sites=on_a_line(
            A=(10, {"demand": 1, "latest": 20}), B=(20, {"demand": 1, "earliest": 100})
        ),
        vehicles=[{"id": "van", "capacity": 2, "count": 1, "trips": 1, "cost_per_hour": 60}],
    )
    front = emlrp.pareto(case, "highs")
    assert front.points[0] == pytest.approx((150, 120))
    assert front.points[-1][1] < 113
    assert len(front.points) < 10
    assert not front.exact


def test_a_trip_that_ends_at_its_last_stop_has_no_segment_after_it():
    result = solved(
        depots=on_a_line(Hub=(0, {})),
        sites=on_a_line(A=(10, {"demand": 1}), B=(20, {"demand": 1})),
        vehicles=[{"id": "van", "capacity": 2, "ends": "anywhere"}],
        settings={"split_deliveries": False, "segment_cost": 1, "max_route_segments": 2},
    )
    assert result.cost == 22


def test_a_guessed_number_of_trips_proves_nothing(monkeypatch):
    monkeypatch.setattr(trip_graph, "_MOST_PROVEN_TRIPS", 0)
    case = emlrp.Instance.from_tables(
        depots=on_a_line(Hub=(0, {})),
        sites=on_a_line(A=(10, {"demand": 6}), B=(-10, {"demand": 6})),
        vehicles=[{"id": "van", "capacity": 12, "unload_rate": 6, "shift": 30}],
    )
    result = emlrp.Model(case).solve("highs", threads=1)
    assert result.status == "feasible"
    assert result.unmet
    assert "caps the number of trips" in " ".join(result.notes)


@pytest.mark.parametrize("method", ["auto", "highs", "implicit"])
def test_a_hundred_million_loads_are_refused(method):
    tables = {"depots": on_a_line(Hub=(0, {})), "sites": on_a_line(A=(5, {"demand": 1e9}))}
    case = emlrp.Instance.from_tables(**tables, vehicles=[{"id": "van", "capacity": 10}])
    with pytest.raises(emlrp.Refused, match=r"100,000,000 loads.*same unit"):
        emlrp.Model(case).solve(method)
    few = [{"id": "van", "capacity": 10, "count": 1, "trips": 2}]
    assert len(solved(method, **tables, vehicles=few).routes) == 2


def test_a_large_case_is_refused_before_anything_is_built(monkeypatch):
    monkeypatch.setattr("emlrp.program.builder.Builder.variables", None)
    with pytest.raises(emlrp.Refused, match="too large to formulate"):
        emlrp.Model(emlrp.generate(400, 10)).solve("highs")
