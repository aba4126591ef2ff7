"""The tables and the checker for several days. All data is invented."""

import json
from dataclasses import replace

import pytest

import emlrp
from emlrp import Plan, Route, Stop
from emlrp.errors import InputError, Refused

CLOCK = {"start": "2027-04-26 06:00", "hours": "06:00-18:00"}


def case(days=3, settings=(), site=(), truck=(), hub=(), **tables):
    given = {
        "depots": [{"id": "Hub", "x": 0, "y": 0, **dict(hub)}, {"id": "Post", "x": 120, "y": 0}],
        "sites": [{"id": "Ash", "x": 60, "y": 0, "people": 10, **dict(site)}],
        "vehicles": [{"id": "truck", "capacity": 30, "count": 2, "fixed_cost": 5, **dict(truck)}],
        "items": [{"id": "water", "per_person_day": 1, "ahead": 1}],
        "settings": CLOCK | {"days": days} | dict(settings),
    }
    return emlrp.Instance(**given | tables)


def trip(day, quantity=10, depot="Hub", vehicle="truck-1", to=None, **more):
    stop = Stop("", {"water": quantity}, depot=to) if to else Stop("Ash", {"water": quantity})
    return Route(vehicle, depot, (stop,), day=day, **more)


def check(instance, *routes, opened=("Hub", "Post")):
    return emlrp.check(instance, Plan(opened, routes))


def test_camps_that_take_turns_score_the_mean_of_both_losses():
    sites = [{"id": n, "x": x, "y": 0, "people": 10} for n, x in (("Ash", 300), ("Elm", -300))]
    second = Route("truck-1", "Hub", (Stop("Elm", {"water": 10}),), day=2)
    verdict = check(case(2, sites=sites), trip(1), second)
    assert verdict.ok and verdict.cost == 1210
    assert verdict.deprivation_by_day == pytest.approx((0.5, (0.5 + 0.15625) / 2))
    assert [(u.site, u.day, u.quantity) for u in verdict.unmet] == [("Elm", 1, 10), ("Ash", 2, 10)]


def test_rations_brought_ahead_meet_the_next_day_and_no_earlier_one():
    verdict = check(case(), trip(2, 15))
    assert verdict.ok
    assert verdict.ledger.books.met.ravel().tolist() == [0, 10, 5]
    assert verdict.ledger.books.held.ravel().tolist() == [0, 5, 0]


def test_a_waiting_need_is_met_late_and_the_newest_goes_short():
    demand = [{"site": "Ash", "quantity": 10}, {"site": "Ash", "quantity": 6, "day": 2}]
    verdict = check(case(items=[{"id": "water"}], demand=demand), trip(3, 12))
    assert verdict.ok and verdict.deprivation_by_day == pytest.approx((1, 1, 0.15625 / 2))
    assert [(line.day, line.quantity) for line in verdict.unmet] == [(2, 4)]


def test_a_day_with_no_need_yet_scores_nothing():
    demand = [{"site": "Ash", "quantity": 10, "day": 3}]
    assert check(case(items=[{"id": "water"}], demand=demand)).deprivation_by_day == (0, 0, 1)


def test_a_vehicle_pauses_on_the_road_when_its_shift_ends():
    verdict = check(case(site={"x": 500}, truck={"shift": 400, "cost_per_hour": 6}), trip(1))
    (route,) = verdict.plan.routes
    assert verdict.ok and (route.day, route.stops[0].day) == (1, 2)
    assert (route.stops[0].arrival, route.back) == (1440 + 100, 2880 + 200)
    assert (verdict.costs["vehicles"], verdict.costs["hire"]) == (15, 100)
    nights = [(p.place, p.towards) for p in verdict.ledger.positions["truck-1"]]
    assert nights == [(0, 2), (2, 0), (0, None)]


def test_clock_times_recur_and_a_trip_waits_for_that_days_stock():
    stock = [{"depot": "Hub", "quantity": 10, "day": 2, "available_from": "13:00"}]
    daily = case(site={"earliest": "09:00"}, truck={"count": 1})
    assert [r.stops[0].arrival for r in check(daily, trip(1), trip(3)).plan.routes] == [180, 3060]
    assert check(case(stock=stock), trip(2)).plan.routes[0].departure == 1440 + 420


def test_a_vehicle_waits_overnight_for_a_window_on_a_later_day():
    dated = case(site={"earliest": "day 2 09:00", "latest": "day 2 10:00"})
    (stop,) = check(dated, trip(1)).plan.routes[0].stops
    assert (stop.day, stop.arrival) == (2, 1440 + 180)


def test_a_transfer_is_in_stock_from_the_next_morning():
    stocked = case(stock=[{"depot": "Hub", "quantity": 25}])
    verdict = check(stocked, trip(1, 20, to="Post"), trip(2, 15, "Post", "truck-2"))
    assert verdict.ok and verdict.ledger.stock[..., 0].tolist() == [[5, 20], [5, 5], [5, 5]]
    record = json.loads(emlrp.Result.of(verdict).to_json())
    assert record["routes"][0]["stops"][0]["depot"] == "Post"
    assert record["days"][1]["stock"] == {"Hub": {"water": 5}, "Post": {"water": 5}}
    assert emlrp.check(stocked, emlrp.read_plan(record)).plan == verdict.plan
    assert "Need met so far" in str(emlrp.Result.of(verdict))


STOCK = [{"depot": "Hub", "quantity": 10}, {"depot": "Hub", "quantity": 10, "day": 3}]
PLANTED = [
    ("stock", {"stock": STOCK}, [trip(1), trip(2)]),
    ("stock", {"stock": STOCK}, [trip(1, to="Post"), trip(1, 10, "Post", "truck-2")]),
    ("surplus", {}, [trip(1, 21)]),
    ("surplus", {}, [trip(3, 11)]),
    ("one_depot", {}, [trip(1), trip(2, depot="Post")]),
    ("transfer", {}, [trip(1, to="Hub")]),
    ("day", {}, [trip(4)]),
    ("day", {}, [trip(2), trip(1)]),
    ("day", {"truck": {"first_day": 2}}, [trip(1)]),
    ("day", {"truck": {"last_day": 2}}, [trip(3)]),
    ("day", {"site": {"release": "day 2 08:00"}}, [trip(1)]),
    ("shift", {"site": {"x": 400}}, [trip(3)]),
    ("shift", {"site": {"x": 400}, "truck": {"overnight": False}}, [trip(1)]),
    ("duty", {"truck": {"duty": 100, "overnight": False}}, [trip(2)]),
    ("trips", {"truck": {"trips": 1}}, [trip(1, 5), trip(1, 5)]),
    ("deadline", {"site": {"latest": "06:30"}}, [trip(2)]),
    ("deadline", {"site": {"latest": 600}}, [trip(2)]),
    (
        "depot_hours",
        {"hub": {"closes": "08:00"}},
        [trip(2, departure=1440), trip(2, 1), trip(2, 1)],
    ),
    ("depot_capacity", {"hub": {"capacity": 15}}, [trip(1), trip(2, to="Post")]),
    ("capacity", {}, [trip(1, 31, to="Post")]),
    ("whole", {}, [trip(1, 1.5, to="Post")]),
    ("min_drop", {"settings": {"min_drop": 12}}, [trip(1), trip(2, 9)]),
    ("split_deliveries", {"settings": {"split_deliveries": False}}, [trip(1, 5), trip(1, 5)]),
    ("shortfall", {"settings": {"shortfall": False}}, [trip(1, 20)]),
    ("max_cost", {"settings": {"max_cost": 249}}, [trip(1), trip(2)]),
    (
        "period",
        {"truck": {"mode": "air", "speed": 15}, "settings": {"hours": "6:00-12:00; 13:00-18:00"}},
        [trip(1)],
    ),
]


@pytest.mark.parametrize(("rule", "changes", "routes"), PLANTED)
def test_a_planted_violation_is_the_only_one(rule, changes, routes):
    assert {v.rule for v in check(case(**changes), *routes).violations} == {rule}


def test_limits_count_for_each_day():
    limited = case(
        truck={"trips": 1, "shift": 120, "duty": 120},
        settings={"split_deliveries": False, "shortfall": False, "min_drop": 12},
    )
    verdict = check(limited, trip(1), trip(2), trip(3))
    assert verdict.ok and verdict.costs["vehicles"] == 15 and verdict.deprivation == 0


def test_a_transfer_needs_an_open_depot_and_the_setting_days():
    verdict = check(case(), trip(1, to="Post"), opened=("Hub",))
    assert [v.rule for v in verdict.violations] == ["depot_not_open"]
    one_day = replace(case(), horizon=None)
    assert "transfer" in [v.rule for v in check(one_day, trip(1, to="Post")).violations]


def test_each_unmet_need_has_the_reason_of_its_day():
    late = case(stock=[{"depot": "Hub", "quantity": 30, "day": 2}], truck={"last_day": 2})
    late = late.with_tables(items=[{"id": "water", "per_person_day": 1}])
    reasons = [line.reason.split(":")[0] for line in check(late).unmet]
    assert reasons == ["late stock", "not planned", "no vehicle"]


@pytest.mark.parametrize(
    ("changes", "routes", "reason"),
    [
        ({"truck": {"available_from": "10:00"}, "hub": {"closes": "09:00"}}, [], "depot hours"),
        ({"site": {"latest": "10:00"}, "hub": {"opens": "09:30"}}, [], "deadline"),
        ({"site": {"latest": "10:00", "release": "09:30"}}, [], "deadline"),
        ({"site": {"latest": "10:00", "release": "09:00"}}, [], "not planned"),
        (
            {
                "site": {"latest": "10:00"},
                "stock": [{"depot": "Hub", "quantity": 20, "available_from": "11:00"}],
            },
            [],
            "late stock",
        ),
        ({"site": {"release": "16:30"}}, [], "too far"),
        (
            {"stock": [{"depot": "Hub", "quantity": 20, "available_from": "16:30"}]},
            [],
            "late stock",
        ),
        ({"truck": {"unload_rate": 5, "duty": 180}}, [trip(1, 5)], "no vehicle time"),
        ({"truck": {"unload_rate": 5, "duty": 192}}, [trip(1, 5)], "not planned"),
    ],
)
def test_the_reason_follows_the_clock_of_its_day(changes, routes, reason):
    truck = {"depot": "Hub", "count": 1} | changes.get("truck", {})
    (line,) = check(case(1, **changes | {"truck": truck}), *routes).unmet
    assert line.reason.startswith(reason)


def test_a_hub_that_is_short_of_stock_which_lies_elsewhere_needs_transfers():
    fleet = [{"id": n, "capacity": 9, "depot": d} for n, d in (("truck", "Hub"), ("mule", "Post"))]
    stock = [{"depot": "Hub", "quantity": 30}]
    (line,) = check(case(1, site={"vehicles": "mule"}, vehicles=fleet, stock=stock)).unmet
    assert line.reason.startswith("stock elsewhere")


def test_demand_attitudes_apply_to_each_day():
    demand = [{"site": "Ash", "quantity": 4, "high": 8, "day": day} for day in (1, 3)]
    ranged = case(items=[{"id": "water"}], demand=demand, stock=STOCK[:1], truck={"capacity": 7})
    assert emlrp.Model(ranged, uncertainty="box").instance.horizon.waiting.ravel().tolist() == [
        8,
        0,
        8,
    ]
    protected = emlrp.Model(ranged, uncertainty="budget:1")
    assert check(protected, trip(1, 3)).ok
    for routes in ([trip(1, 4)], [trip(1, 3), trip(3, 3)]):
        assert {v.rule for v in check(protected, *routes).violations} == {"protection"}


def test_columns_of_days_need_the_setting_and_other_features_are_refused_by_name():
    with pytest.raises(InputError, match=r"per_person_day.*needs the setting days"):
        case(days=None)
    with pytest.raises(InputError, match="needs start"):
        case(settings={"start": None, "hours": None})
    with pytest.raises(Refused, match="scenarios"):
        emlrp.Model(case(scenarios=[{"id": "storm"}]))
    with pytest.raises(Refused, match="several days"):
        emlrp.Model(case()).program()


def test_a_saved_case_reads_back_the_same(tmp_path):
    week = case(stock=STOCK, site={"latest": "15:00"}, truck={"first_day": 2})
    week.save(tmp_path / "week.json")
    assert emlrp.read(tmp_path / "week.json").fingerprint == week.fingerprint != case().fingerprint
