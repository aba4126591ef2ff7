import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest
from typer.testing import CliRunner

import emlrp
from emlrp import InputError, Instance, Model, Plan, Refused, check
from emlrp.cli import application
from emlrp.solvers import registry
from emlrp.solvers.advice.insertion import extended
from emlrp.solvers.protocol import ModelOutcome, Supports


@dataclass(frozen=True)
class Inserting:
    """A quick method whose plans can be worked out by hand."""

    idle: bool = False
    supports = Supports("inserts", proves=False, warm_start=True)

    def solve_model(self, model, run, start=None):
        verdict = check(model, start or Plan((), ()))
        return ModelOutcome(
            status="feasible", plan=extended(model.instance, verdict, lambda: self.idle)
        )


@pytest.fixture(autouse=True, scope="module")
def _registered():
    registry.register("inserting", Inserting)
    yield
    registry._registered.pop("inserting")


def valley(**more):
    """An invented case. The van brings 10 an hour to Town for two hours, and Farm is cut off."""
    tables = {
        "depots": [{"id": "Hub"}, {"id": "Barn", "status": "closed"}],
        "sites": [{"id": "Town", "demand": 100}, {"id": "Farm", "demand": 10}],
        "vehicles": [{"id": "van", "capacity": 10, "count": 1, "shift": 120}],
        "roads": [
            {"from": "Hub", "to": "Town", "distance": 30},
            {"from": "Barn", "to": "Town", "distance": 10},
            {"from": "Hub", "to": "Farm", "distance": 30, "status": "closed"},
        ],
    }
    return Instance(**tables | more)


def delivered(results):
    return [result.checked.ledger.received.sum() for result in results]


@pytest.mark.parametrize(
    ("name", "values", "totals"),
    [
        ("vehicles.count", [3, 1, 2], [60, 20, 40]),
        ("vehicles.van.capacity", ["x0.5", "x2", 7], [10, 40, 14]),
        ("sites.Town.demand", ["x0.125", 5], [13, 5]),
        ("depots.Barn.status", ["closed", "open"], [20, 60]),
        ("max_depots", [0, "unlimited"], [0, 20]),
        ("solver.idle", [False, True], [20, 0]),
    ],
)
def test_a_sweep_changes_what_it_names(name, values, totals):
    found = emlrp.sweep(valley(), name, values, "inserting")
    assert list(found.results) == values
    assert delivered(found.results.values()) == totals


def test_a_sweep_of_a_level_is_the_price_of_protection():
    case = valley(sites=[{"id": "Town", "demand": 10, "demand_high": 20}])
    found = emlrp.sweep(case, "grey", [0, 1], "inserting")
    price = emlrp.protection_price(case, "grey", [0, 1], "inserting")
    assert delivered(found.results.values()) == delivered(price.results.values()) == [10, 20]


@pytest.mark.parametrize(
    ("name", "values", "words"),
    [
        ("count", [1], ["vehicles.count"]),
        ("vehicles.vann.count", [1], ["'vann' is not an id", "van"]),
        ("vehicles.count", [-1, 2, "many"], ["count=-1", "count=many"]),
        ("stock.quantity", [1], ["no table of stock"]),
        ("vehicles.trips", ["x2"], ["no number to multiply"]),
        ("min_share", [], ["from 1 to"]),
        ("min_share", [""], ["blank"]),
    ],
)
def test_bad_sweeps_are_refused_with_every_cause(name, values, words):
    with pytest.raises(InputError) as error:
        emlrp.sweep(valley(), name, values, "inserting")
    assert all(word in str(error.value) for word in words)


def loss(town, farm=0):
    points = {0: 1, 20: 0.375, 30: 0.28125, 40: 0.21875, 60: 0.125, 100: 0}
    return (100 * points[town] + 10 * points[farm]) / 110


class Pickling(ThreadPoolExecutor):
    """Tasks and results are copied, as on a cluster."""

    def submit(self, function, task):
        def copy(thing):
            return pickle.loads(pickle.dumps(thing))

        return super().submit(lambda: copy(copy(function)(copy(task))))


@pytest.mark.parametrize("spread", [False, True])
def test_whatif_ranks_changes_and_grows_the_fleet(spread):
    with Pickling(2) as executor:
        study = emlrp.whatif(valley(), None, "inserting", executor=executor if spread else None)
    assert study.present.deprivation == pytest.approx(loss(20))
    shares = {each.remedy: each.share for each in study.remedies}
    assert shares["One more van"] == pytest.approx(1 - loss(40) / loss(20))
    assert shares["A shift an hour longer for each van"] == pytest.approx(1 - loss(30) / loss(20))
    assert {"Another depot: Barn", "Reopening the road from Hub to Farm"} < set(shares)
    assert list(shares.values()) == sorted(shares.values(), reverse=True)
    for _, share, result in study.remedies:
        again = check(result.instance, result.plan)
        assert again.ok and again.deprivation == pytest.approx(loss(20) * (1 - share))
    assert [row["vehicles"] for row in study.to_dict()["fleets"]] == [1, 2, 3, 4, 5]
    assert delivered(study.fleets) == [20, 40, 60, 80, 100]
    assert "What is left: cut off" in str(study)


def test_a_better_plan_that_needs_no_change_is_no_gain():
    model = Model(valley())
    study = emlrp.whatif(model, Plan((), ()), "inserting", idle=True)
    assert study.present.deprivation == pytest.approx(loss(20))
    shares = {each.remedy: each.share for each in study.remedies}
    assert shares["One more van"] == pytest.approx(1 - loss(40) / loss(20))


def test_whatif_starts_no_further_search_once_its_time_is_up():
    study = emlrp.whatif(valley(), solver="inserting", time_limit=1e-9)
    assert study.present.solver == "inserting"
    assert {each.result.solver for each in study.remedies} == {"given"}
    assert "too short" in study.notes[0]


def test_whatif_refuses_scenarios_and_broken_plans():
    with pytest.raises(Refused, match="one scenario"):
        emlrp.whatif(emlrp.read("floods"))
    with pytest.raises(InputError, match="locked closed"):
        emlrp.whatif(valley(), Plan(("Barn",), ()))


def test_the_commands_write_tables_and_figures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    valley().save("case.json")

    def run(line):
        return CliRunner().invoke(application(), [*line.split(), "--solver", "inserting"])

    done = run("sweep case.json --vary vehicles.count=1:5:2,6 --json -o s.csv -o s.svg")
    assert [row["value"] for row in json.loads(done.stdout)["rows"]] == [1, 3, 5, 6]
    assert len((tmp_path / "s.csv").read_text().splitlines()) == 5
    assert "One more van" in run("whatif case.json -o w.csv -o w.svg").stdout
    assert "One more van" in (tmp_path / "w.csv").read_text()
    assert "Deprivation" in (tmp_path / "w.svg").read_text()
    assert run("whatif case.json -o case.json").exit_code == 2
