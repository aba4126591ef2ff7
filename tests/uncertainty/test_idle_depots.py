"""A depot at which no trip loads closes only if that makes the plan no worse."""

import pytest

import emlrp
from emlrp import Plan, Route, Stop
from emlrp.solvers.scenarios import without_idle_depots


@pytest.mark.parametrize("end", [None, "Far"])
def test_a_depot_at_which_a_trip_ends_stays_open(end):
    depots = {"Hub": 0, "Far": 110, "Idle": -50}
    case = emlrp.Instance(  # invented data
        depots=[{"id": name, "x": x, "y": 0, "open_cost": 5} for name, x in depots.items()],
        sites=[{"id": "Ash", "x": 100, "y": 0, "demand": 1}],
        vehicles=[{"id": "van", "capacity": 1, "depot": "Hub", "ends": "depot"}],
    )
    route = Route("van-1", "Hub", (Stop("Ash", {case.items.ids[0]: 1}),), end=end)
    verdict = without_idle_depots(emlrp.Model(case), Plan(tuple(depots), (route,)))
    assert (verdict.plan.open, verdict.cost) == (("Hub", "Far"), 120)
