"""Every column is either a feature that methods can refuse, or known to need none."""

import pytest

from emlrp import Instance, Model, Refused
from emlrp.instance.features import BASIC, Feature
from emlrp.instance.schema import TABLES
from emlrp.solvers import solve
from emlrp.solvers.protocol import Supports

# A value that is not the default, and the feature that it must switch on.
FEATURES = {
    "depots": {
        "capacity": (5, "DEPOT_CAPACITY"),
        "status": ("open", "OPENING_LIMITS"),
        "opens": (5, "DEPOT_HOURS"),
        "closes": (5, "DEPOT_HOURS"),
    },
    "sites": {
        "earliest": (5, "EARLIEST"),
        "latest": (5, "DEADLINES"),
        "release": (5, "RELEASE"),
        "pickup": (5, "PICKUPS"),
        "vehicles": ("none", "ACCESS"),
    },
    "vehicles": {
        "volume": (5, "VOLUME"),
        "count": (5, "FLEET_SIZE"),
        "depot": ("Hub", "HOME_DEPOTS"),
        "trips": (5, "RELOADS"),
        "available_from": (5, "LATE_START"),
        "shift": (5, "SHIFTS"),
        "duty": (5, "DUTY"),
        "range": (5, "RANGE"),
        "unload_rate": (5, "UNLOAD_RATE"),
        "cost_per_hour": (5, "HIRE"),
        "reloads": ("any", "RELOADS_ANYWHERE"),
        "ends": ("depot", "ENDS_AT_DEPOT"),
        "overnight": (False, "SAME_DAY"),
        "items": ("none", "ACCESS"),
    },
    "items": {"shortage_cost": (5, "SHORTAGE_PRICES")},
    "stock": {"quantity": (5, "STOCK"), "available_from": (5, "STOCK_ARRIVALS")},
    "settings": {
        "hours": ("08:00-17:00", "HOURS"),
        "days": (2, "DAYS"),
        "split_deliveries": (True, "SPLITS"),
        "min_share": (0.5, "MIN_SHARE"),
        "min_drop": (5, "MIN_DROP"),
        "max_cost": (5, "MAX_COST"),
        "max_depots": (5, "OPENING_LIMITS"),
        "budget": (5, "OPENING_LIMITS"),
        "shortage_cost": (5, "SHORTAGE_PRICES"),
        "risk_cost": (5, "RISK_PRICES"),
        "segment_cost": (5, "RISK_PRICES"),
        "max_route_risk": (0.5, "RISK_LIMITS"),
        "max_route_segments": (5, "RISK_LIMITS"),
    },
}
PLACE = "id name x y lat lon node"
# Data that every method reads, that shapes travel or demand beforehand, or that one family reads.
# The columns of days are errors without the setting `days`, which is the feature.
NO_FEATURE = {
    "depots": f"{PLACE} open_cost load_time risk busy echelon transfer_time transfer_cost",
    "sites": f"{PLACE} demand people demand_low demand_high priority district service_time"
    " depots_needed call_chance group level contact phone remarks",
    "vehicles": "id capacity fixed_cost cost_per_km speed mode echelon weight first_day last_day",
    "items": "id weight volume per_person priority holding_cost supply per_person_day ahead",
    "demand": "site item quantity low high day",
    "stock": "depot item day",
    "settings": "model response_time start shortfall shortage max_road_risk detour snap_limit"
    " distance_rule decimal_mark note format weight_unit join_distance currency language"
    " whole_units",
}


def case(table="settings", **cells):
    tables = {
        "depots": {"id": "Hub", "x": 0, "y": 0},
        "sites": {"id": "Ash", "x": 3, "y": 0, "demand": 1},
        "vehicles": {"id": "truck", "capacity": 10, "trips": 1},
        "items": {"id": "rice"},
        "stock": {"depot": "Hub", "quantity": "unlimited"},
        "settings": {"split_deliveries": False, "start": "08:00"},
    }
    return Instance.from_tables(**tables | {table: tables[table] | cells})


@pytest.mark.parametrize("table", NO_FEATURE)
def test_every_column_is_classified(table):
    assert not TABLES[table].keys() - FEATURES.get(table, {}) - set(NO_FEATURE[table].split())


@pytest.mark.parametrize(("table", "column"), [(t, c) for t in FEATURES for c in FEATURES[t]])
def test_a_column_switches_its_feature_on(table, column):
    value, name = FEATURES[table][column]
    assert Feature[name] in case(table, **{column: value}).features - case().features


class Unaware:
    supports = Supports("lists no features", proves=True)

    def solve_model(self, model, run, start=None):
        raise AssertionError("it must not be asked")


def test_a_method_refuses_by_name_what_it_does_not_list():
    assert case().features <= BASIC
    with pytest.raises(Refused, match="cannot take a vehicle's duty and a vehicle's range"):
        solve(case("vehicles", range=50, duty=60), Unaware())


@pytest.mark.parametrize("family", ["coverage", "layout"])
def test_a_family_refuses_by_name(family):
    with pytest.raises(Refused, match=f"the {family} model cannot take working hours"):
        Model(case(model=family, hours="08:00-17:00", response_time=30))
