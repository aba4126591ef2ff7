"""A held plan's loads rise only as far as pickups, stock arrivals and unloading times allow."""

import numpy as np
import pytest

from emlrp import Instance, Model, Plan, Route, Stop
from emlrp.studies.stress.testing import base_states, checked

LATER = [{"depot": "Hub", "quantity": 6}, {"depot": "Hub", "quantity": 9, "available_from": 99}]


@pytest.mark.parametrize(("pickup", "stock", "unmet"), [(0, None, 0), (5, None, 3), (0, LATER, 3)])
def test_a_rise_at_the_second_stop(pickup, stock, unmet):
    case = Instance.from_tables(
        depots=[{"id": "Hub", "x": 0, "y": 0, "capacity": 9}],
        sites=[
            {"id": "Ash", "x": 1, "y": 0, "demand": 1, "pickup": pickup},
            {"id": "Birch", "x": 2, "y": 0, "demand": 4, "demand_high": 8},
        ],
        vehicles=[{"id": "truck", "capacity": 10}],
        stock=stock,
    )
    stops = Stop("Ash", {"goods": 1}, collected=pickup), Stop("Birch", {"goods": 4})
    model = Model(case)
    verdict = checked(model, Plan(("Hub",), (Route("truck-1", "Hub", stops),)))
    (state,), _ = base_states(model, verdict, 0, 0)
    quiet = np.zeros((len(state.simulator.hazards), 1), bool)
    assert state.simulator.losses(state.demand.high[:, None], quiet).unmet.sum() == pytest.approx(
        unmet
    )


@pytest.mark.parametrize(("latest", "shift", "unmet"), [(99, 99, 0), (6, 99, 3), (99, 11, 2)])
def test_a_load_rises_only_as_far_as_there_is_time_to_unload_it(latest, shift, unmet):
    """A unit takes a minute to unload. As planned, the truck is at Birch at 5, and back at 9."""
    case = Instance.from_tables(
        depots=[{"id": "Hub", "x": 0, "y": 0}],
        sites=[
            {"id": "Ash", "x": 1, "y": 0, "demand": 3, "demand_high": 7},
            {"id": "Birch", "x": 2, "y": 0, "demand": 2, "latest": latest},
        ],
        vehicles=[{"id": "truck", "capacity": 10, "unload_rate": 60, "shift": shift}],
    )
    stops = Stop("Ash", {"goods": 3}), Stop("Birch", {"goods": 2})
    model = Model(case)
    verdict = checked(model, Plan(("Hub",), (Route("truck-1", "Hub", stops),)))
    (state,), _ = base_states(model, verdict, 0, 0)
    quiet = np.zeros((len(state.simulator.hazards), 1), bool)
    losses = state.simulator.losses(state.demand.high[:, None], quiet)
    assert losses.unmet.sum() == pytest.approx(unmet)
