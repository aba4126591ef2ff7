from relief_case import trip

from emlrp import Instance, Plan, Result, check
from emlrp.report.brief import page


def result(*routes, **settings):
    """A plan for an invented case of four villages."""
    rows = [("Alder", "North", 600), ("Birch", "North", 100), ("Cedar", "<South>", 200)]
    sites = [
        {"id": name, "x": 10, "y": 0, "people": people, "district": district}
        for name, district, people in [*rows, ("Dale", "<South>", 100)]
    ]
    instance = Instance(
        depots=[{"id": "Hub", "x": 0, "y": 0}],
        sites=sites,
        items=[{"id": "water", "per_person": 10}],
        vehicles=[
            {"id": "truck", "capacity": 9000},
            {"id": "heli", "capacity": 50, "fixed_cost": 9},
        ],
        settings=settings,
    )
    return Result.of(check(instance, Plan(("Hub",), routes)))


TRUCK = trip("truck-1", "Hub", ("Alder", {"water": 5000}), ("Birch", {"water": 200}))


def test_the_summary_and_the_brief_lead_with_who_gets_nothing():
    lines = str(result(TRUCK)).splitlines()
    assert lines[2] == (
        "300 people (30%) at 2 sites get nothing: Cedar (<South>, 200 people) and "
        "Dale (<South>, 100 people)."
    )
    assert lines[3] == "1 other site gets under half the overall fill of 52%: Birch (20%)."
    assert "min_share" in lines[4]
    html = page(result(TRUCK))
    assert "<h1>300 people (30%) at 2 sites get nothing." in html
    assert "Birch (20%)" in html and "<South>" not in html


def test_a_min_share_that_is_missed_is_said():
    assert "min_share of 0.25 is not reached at 3 sites" in str(result(TRUCK, min_share=0.25))


def test_districts_have_totals():
    assert result(TRUCK).frames()["districts"].values.tolist() == [
        ["<South>", 2, 2, 300, 300, 3000, 0, 0],
        ["North", 2, 0, 700, 0, 7000, 5200, 5200 / 7000],
    ]


def test_a_vehicle_is_named_only_if_it_costs_much_for_little():
    def summary(water):
        return str(result(TRUCK, trip("heli-1", "Hub", ("Dale", {"water": water}))))

    assert "heli-1 adds 29 (145%) to the cost for under 0.1% of the need: 9 water" in summary(9)
    assert " adds " not in summary(10)


def test_min_share_is_not_suggested_when_nothing_is_delivered():
    text = str(Result.of(check(result(TRUCK).instance, Plan((), ()))))
    assert "get nothing" in text and "min_share" not in text
