"""Stress tests that plan the routes anew."""

import pytest
from valley_case import ONE_TRIP, valley

import emlrp


def test_rerouting_takes_the_bypass_but_opens_no_depot():
    test = emlrp.stress(valley({"AB": 1}), ONE_TRIP, 10, reroute=3, iterations=300, jobs=1)
    assert (test.rerouted.fixed.mean.value, test.rerouted.outcomes.mean.value) == (5, 0)
    assert test.rerouted.cost.value == 5 + 7 + 100
    cut = emlrp.stress(valley({"BC": 1}), ONE_TRIP, 10, reroute=3, iterations=300, jobs=1)
    assert [(point.id, point.mean.value) for point in cut.rerouted.sites] == [("C", 2)]


def test_rerouting_never_does_worse_on_the_same_samples():
    case = valley({"AB": 0.3, "WestA": 0.1}, vehicles=[{"id": "truck", "capacity": 9, "count": 1}])
    again = emlrp.stress(case, ONE_TRIP, 10, spread=0.5, reroute=12, iterations=300).rerouted
    assert (again.outcomes.unmet <= again.fixed.unmet + 1e-9).all()
    assert again.outcomes.mean.value < again.fixed.mean.value


def test_a_cluster_finds_what_this_machine_does():
    distributed = pytest.importorskip("distributed")
    options = {"spread": 0.3, "reroute": 4, "iterations": 200}
    case = valley({"BC": 0.5})
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, processes=False, protocol="tcp", host="127.0.0.1",
        dashboard_address="127.0.0.1:0", scheduler_kwargs={"dashboard": False},
    ) as cluster:  # fmt: skip
        there = emlrp.stress(case, ONE_TRIP, 10, scheduler=cluster.scheduler_address, **options)
    here = emlrp.stress(case, ONE_TRIP, 10, jobs=1, **options)
    assert there.rerouted.outcomes.unmet == pytest.approx(here.rerouted.outcomes.unmet)
