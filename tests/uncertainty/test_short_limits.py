"""A time limit that is over before the search starts still allows its minimum of work."""

import pytest

import emlrp


@pytest.mark.parametrize("seed", range(6))
def test_the_scenario_search_compares_sets_of_depots(seed):
    case = emlrp.generate(5, 4, seed=seed)
    sites, depots = case.sites.ids, case.depots.ids
    case = case.with_tables(
        scenarios=[{"id": name, "probability": 0.25} for name in "abcd"],
        scenario_demand=[
            {"scenario": name, "site": site, "quantity": 0} for name, site in zip("abcd", sites)
        ],
        scenario_outages=[{"scenario": "d", "depot": depots[seed % 4]}],
    )
    model = emlrp.Model(case, uncertainty="worst")
    hurried = model.solve("ga", time_limit=1e-6, threads=1)
    assert hurried.stopped_by == "time_limit"
    assert hurried.stats["depot_sets"] == 16 and hurried.stats["iterations"] >= 4000
    best = model.solve("ga", iterations=100_000, threads=1)
    assert hurried.objective == pytest.approx(best.objective)
