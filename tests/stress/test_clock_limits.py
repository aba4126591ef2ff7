"""A held plan's loads rise only into the room that pickups leave and the stock that has arrived."""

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
