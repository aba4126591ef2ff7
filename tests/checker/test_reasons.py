import math
import random

import pytest
from relief_case import FIRST, PLAN, SECOND, case, trip

from emlrp import Model, Plan, check

WITHOUT_R = Plan(("A",), (FIRST, SECOND))  # R lacks 8 water
NO_VANS = {("vehicles", "van"): {"count": 0}}
ONLY_A = {("depots", "B"): {"status": "closed"}, ("depots", "C"): {"status": "closed"}}
A_IS_FULL = {("depots", "A"): {"capacity": 30}}
NO_TRUCK_AT_R = {("sites", "R"): {"vehicles": "van"}, ("vehicles", "van"): {"capacity": 7}}
STOCK = [
    {"depot": "A", "item": "water", "quantity": 24},
    {"depot": "A", "item": "tents", "quantity": 9},
]
ROADS = [{"from": a, "to": b, "distance": 5} for a, b in ["AP", "PQ", "CQ", "BC"]]
CLOSED = {"from": "B", "to": "R", "distance": 5, "status": "closed"}

REASONS = [
    ("no access", "may call at R", NO_VANS | {("sites", "R"): {"vehicles": "van"}}, {}),
    ("cut off", "Reopening a road to R", {}, {"roads": [*ROADS, CLOSED]}),
    ("deadline: even", "later deadline for R", {("sites", "R"): {"latest": 9}}, {}),
    (
        "deadline: the",
        "One more truck at A",
        NO_VANS | ONLY_A | {("sites", "R"): {"latest": 50}},
        {},
    ),
    (
        "no vehicle time: even",
        "Longer shifts",
        NO_VANS | ONLY_A | {("vehicles", "truck"): {"shift": 50}},
        {},
    ),
    (
        "no trips left",
        "One more truck at A",
        NO_VANS | {("vehicles", "truck"): {"trips": 2}, ("sites", "R"): {"latest": 50}},
        {},
    ),
    (
        "no vehicle time: another",
        "One more truck at A",
        NO_VANS | ONLY_A | {("vehicles", "truck"): {"shift": 80}},
        {},
    ),
    ("no spare vehicle", "One more truck at B", NO_VANS | A_IS_FULL, {}),
    ("minimum drop", "lower min_drop", NO_TRUCK_AT_R, {"settings": {"min_drop": 10}}),
    ("cost limit", "higher max_cost", {}, {"settings": {"max_cost": 150}}),
    ("no stock", "More stock: 8 water", {}, {"stock": STOCK}),
    ("depot capacity", "More depot capacity", ONLY_A | A_IS_FULL, {}),
    ("depot limit", "one more depot, such as B", A_IS_FULL, {"settings": {"max_depots": 1}}),
    ("budget", "larger budget", A_IS_FULL, {"settings": {"budget": 149}}),
    ("cheaper to leave short", "higher shortage cost", {}, {"settings": {"shortage_cost": 1}}),
    ("not planned", "Planning deliveries to R", {}, {"settings": {"shortage_cost": 100}}),
    ("not planned", "Planning deliveries to R", {}, {}),
]


@pytest.mark.parametrize(("reason", "remedy", "changes", "more"), REASONS)
def test_reason_and_remedy(reason, remedy, changes, more):
    verdict = check(case(changes, **more), WITHOUT_R)
    assert verdict.ok
    (line,) = verdict.unmet
    assert (line.site, line.item, line.quantity) == ("R", "water", 8)
    assert line.reason.startswith(reason)
    (advice,) = verdict.shortage.remedies()
    assert remedy in advice.remedy
    assert advice.share is None


def reasons(verdict):
    return {(line.site, line.item): line.reason.partition(":")[0] for line in verdict.unmet}


def test_an_item_that_nothing_carries():
    dry = {("vehicles", name): {"items": "water"} for name in ("truck", "van")}
    assert reasons(check(case(dry), Plan((), ())))["Q", "tents"] == "no vehicle"


def test_a_site_larger_than_its_one_load():
    instance = case({("vehicles", "truck"): {"capacity": 15}}, settings={"split_deliveries": False})
    plan = Plan(("A",), (trip("truck-1", "A", ("P", {"water": 15})),))
    assert reasons(check(instance, plan))["P", "water"] == "one stop only"


def test_a_constraint_that_keeps_a_site_short():
    model = Model(case())
    model.add(model.serves["truck", "R"] + model.serves["van", "R"] == 0)
    assert reasons(check(model, WITHOUT_R)) == {("R", "water"): "constraint"}


def one_more_delivery(plan, site, item, amounts):
    """Every plan that adds a direct trip, a stop to a trip, or a unit to a stop."""
    for amount in amounts:
        new = (site, {item: amount})
        for depot in "ABC":
            for vehicle in ("truck-1", "truck-2", "van-1"):
                yield Plan((*plan.open, depot), (*plan.routes, trip(vehicle, depot, new)))
        for number, route in enumerate(plan.routes):
            stops = [(stop.site, dict(stop.delivered)) for stop in route.stops]
            choices = [[*stops[:at], new, *stops[at:]] for at in range(len(stops) + 1)]
            if site in dict(stops):
                more = {item: dict(stops)[site].get(item, 0) + 1}
                choices.append([(s, load | more if s == site else load) for s, load in stops])
            for choice in choices:
                changed = trip(route.vehicle, route.depot, *choice)
                yield Plan(plan.open, (*plan.routes[:number], changed, *plan.routes[number + 1 :]))


def random_case(chance):
    pick = chance.choice
    changes = {
        ("vehicles", "truck"): {"shift": pick([48, 70, 90, "unlimited"]), "trips": pick([2, 3])},
        ("vehicles", "van"): {"count": pick([0, 0, 1]), "depot": pick("ABC")},
        ("depots", "A"): {"capacity": pick([27, 30, 60, 60])},
        ("sites", "R"): {"latest": pick([9, 15, 50, 70, 500, 500])},
    }
    settings = {"max_depots": pick([1, 2, 2]), "budget": pick([100, 160, 999])}
    settings |= {"min_drop": pick([0, 0, 5]), "max_cost": pick([140, 195, 210, 999, 999])}
    return changes, settings


def test_an_obstacle_is_named_exactly_when_no_delivery_can_be_added():
    chance, seen = random.Random(1), set()
    plan = Plan(("A",), (FIRST, trip("truck-1", "A", ("P", {"water": 7}))))
    for _ in range(150):
        changes, settings = random_case(chance)
        instance = case(changes, settings=settings)
        assert check(instance, plan).ok
        for (site, item), reason in reasons(check(instance, plan)).items():

            def possible(eased=(), site=site, item=item, changes=changes, settings=settings):
                world = case(changes, settings=settings | dict(eased))
                plans = one_more_delivery(plan, site, item, {1, world.settings.min_drop or 1})
                return any(check(world, more).ok for more in plans)

            assert possible() == (reason == "not planned"), (changes, settings, site, reason)
            if reason == "cost limit":
                assert possible({"max_cost": "unlimited"})
            if reason == "minimum drop":
                assert possible({"max_cost": "unlimited", "min_drop": 0})
            if reason == "no vehicle time":
                assert instance.vehicles.shift[0] < math.inf
            seen.add(reason)
    assert seen >= {"cost limit", "minimum drop", "no trips left", "no spare vehicle", "deadline"}
    assert seen >= {"no vehicle time", "not planned"}


def test_a_full_plan_needs_no_remedy():
    assert check(case(), PLAN).shortage.remedies() == ()


def test_a_site_that_a_travel_table_links_through_another_is_not_cut_off():
    legs = {"from": ["A", "B", "C", "P", "R"], "to": ["P", "P", "P", "Q", "R"], "distance": 5}
    found = reasons(check(case(travel=legs), Plan((), ())))
    assert (found["Q", "water"], found["R", "water"]) == ("no direct leg", "cut off")


def test_closed_depots_are_not_blamed_on_the_fleet():
    closed = case({("depots", depot): {"status": "closed"} for depot in "ABC"})
    assert {line.reason.split(":")[0] for line in check(closed, Plan((), ())).unmet} == {"no depot"}
