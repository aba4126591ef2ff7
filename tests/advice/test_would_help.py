import math
import random

import pytest
from relief_case import FIRST, SECOND, Scripted, case

from emlrp import Instance, Model, Plan, Result, check, clock
from emlrp.solvers import solve
from emlrp.solvers.advice import advise, seconds_to_reserve
from emlrp.solvers.advice.insertion import extended
from emlrp.solvers.protocol import ModelOutcome
from emlrp.solvers.run import Run


def two_towns():
    """An invented case. Each town admits one type of vehicle."""
    return Instance(
        depots=[{"id": "Hub", "x": 0, "y": 0, "load_time": 30}],
        sites=[
            {"id": "Near", "x": 10, "y": 0, "demand": 700, "vehicles": "truck"},
            {"id": "Far", "x": 90, "y": 0, "demand": 800, "vehicles": "heli"},
        ],
        vehicles=[
            {"id": "truck", "capacity": 100, "count": 1, "speed": 30, "shift": 480},
            {"id": "heli", "capacity": 40, "count": 1, "speed": 180, "shift": 480},
        ],
    )


def greedy(model):
    return extended(model.instance, check(model, Plan((), ())), lambda: False)


def advice_for(model, plan=None, run=None):
    verdict = check(model, plan or greedy(model))
    assert verdict.ok
    return verdict, advise(model, verdict, run or Run(), math.inf)


def test_shares_are_those_worked_out_by_hand():
    model = Model(two_towns())
    result = solve(model, Scripted(lambda run: ModelOutcome(status="feasible", plan=greedy(model))))
    # Near gets 600 of 700, and Far 200 of 800. Another helicopter brings Far to a half.
    near, far = 100 * 0.3125, 800 * 0.3125
    assert result.deprivation == pytest.approx((near + far) / 1500)
    assert result.to_dict()["would_help"] == [
        {"remedy": "One more heli at Hub", "share": pytest.approx(far / 2 / (near + far))},
        {"remedy": "One more truck at Hub", "share": pytest.approx(near / (near + far))},
    ]
    assert "One more heli at Hub (removes 44.4% of the deprivation)" in str(result)


def test_a_remedy_that_was_not_tried_has_no_figure():
    model = Model(two_towns())
    solver = Scripted(lambda run: ModelOutcome(status="feasible", plan=greedy(model)))
    (run := Run()).interrupt.set()
    verdict, late = advice_for(model, run=run)
    for advice in (
        late,
        Result.of(verdict).would_help,
        solve(model, solver, advice=False).would_help,
    ):
        assert advice and all(each.share is None for each in advice)
    assert "(not tried)" in str(Result.of(verdict))


def test_only_a_small_case_is_advised_once_the_time_is_up():
    small = two_towns()
    hamlets = [{"id": f"H{k}", "x": 1, "y": k, "demand": 500} for k in range(9)]
    larger = small.with_tables(sites=[*small.tables["sites"].records(), *hamlets])
    for instance, tried in ((small, True), (larger, False)):
        _, advice = advice_for(Model(instance), run=Run(time_limit=1e-9))
        assert [each.share is not None for each in advice] == [tried] * 2


@pytest.mark.parametrize(("iterations", "most"), [(None, 1.0), (5, math.inf)])
def test_a_long_solve_with_no_limit_leaves_advice_one_second(monkeypatch, iterations, most):
    model, left = Model(two_towns()), []
    monkeypatch.setattr(
        "emlrp.solvers.routing.advise", lambda _, __, run, ___: left.append(run.remaining()) or ()
    )
    solver = Scripted(lambda run: ModelOutcome(status="feasible", plan=greedy(model)))
    solve(model, solver, iterations=iterations, started=clock.now() - 100)
    assert left[0] <= most and (left[0] == math.inf) == (most == math.inf)


def test_time_is_kept_only_where_needs_can_go_unmet():
    assert 0 < seconds_to_reserve(two_towns(), 1) <= 0.1
    assert seconds_to_reserve(two_towns().with_limits(settings={"shortfall": False}), 1) == 0


def test_what_the_plan_could_have_done_is_not_credited_to_a_remedy():
    _, advice = advice_for(Model(case()), Plan(("A",), (FIRST, SECOND)))
    assert [(each.remedy.split()[0], each.share) for each in advice] == [("Further", 1)]


def test_stock_is_named_with_its_amount_and_with_a_vehicle_if_both_bind():
    stock = [{"depot": "Hub", "quantity": 150}]
    assert advice_for(Model(two_towns().with_tables(stock=stock)))[1][0].remedy == (
        "More stock: 650 goods at Hub"
    )
    one_load = [{"id": "heli", "capacity": 150, "count": 1, "trips": 1}]
    one_load.append({"id": "truck", "capacity": 1, "count": 0, "trips": 1})
    _, advice = advice_for(Model(two_towns().with_tables(stock=stock, vehicles=one_load)))
    assert advice[0].remedy == "One more heli at Hub, and more stock: 150 goods at Hub"


def random_model(chance):
    pick, number = chance.choice, chance.randint

    def place(name):
        return {"id": name, "x": number(0, 40), "y": number(0, 40)}

    depots = [place(f"D{k}") | {"open_cost": 20, "capacity": pick([30, 999])} for k in range(2)]
    sites = [
        place(f"S{k}")
        | {"earliest": pick([0, 0, 30]), "latest": pick([60, 999]), "service_time": 3}
        for k in range(6)
    ]
    vehicles = [
        {"id": "truck", "capacity": 25, "volume": 9, "count": 1, "shift": pick([40, 90, 150])},
        {"id": "van", "capacity": 12, "count": number(0, 1), "trips": 1, "items": "water"},
    ]
    items = [{"id": "water", "weight": 1}, {"id": "tents", "weight": 3, "volume": 2}]
    part = pick([0, 0.5])
    demand = [
        {"site": site["id"], "item": item["id"], "quantity": (need := number(1, 12) + part)}
        | {"high": need + 2}
        for site in sites
        for item in items
    ]
    stock = [
        {"depot": depot["id"], "item": item["id"], "quantity": pick([4, 999])}
        for depot in depots
        for item in items
    ]
    settings = {"split_deliveries": pick([True, False]), "min_drop": pick([0, 0, 8])}
    settings |= {"max_cost": pick([90, 9999]), "max_depots": number(1, 2)}
    tables = {"items": items, "demand": demand, "stock": stock, "settings": settings}
    instance = Instance(depots=depots, sites=sites, vehicles=vehicles, **tables)
    return Model(instance, uncertainty=pick([None, None, "budget:1"]))


def test_every_share_is_attained_by_a_plan_that_needs_its_remedy():
    chance, seen = random.Random(3), set()
    for _ in range(60):
        model = random_model(chance)
        verdict, advice = advice_for(model)
        for remedy, share, better in (each for each in advice if each.share is not None):
            again = check(model.like(better.instance), better.plan)
            assert again.ok
            assert 1 - again.deprivation / verdict.deprivation >= share - 1e-12 > 0
            assert (again.ledger.received >= verdict.ledger.received).all()
            assert check(model, better.plan).ok == remedy.startswith("Further")
            seen.add(" ".join(remedy.split()[:2]))
        shares = [each.share or 0 for each in advice]
        assert shares == sorted(shares, reverse=True)
    assert seen >= {"One more", "More stock:", "More depot", "A max_cost", "A shift", "A min_drop"}
