"""Trends, validation in order of time, and forecasts. All data but Madagascar's is invented."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor

import emlrp
from emlrp.learn.dataset import Examples
from emlrp.learn.method import Trial
from emlrp.learn.validation import select

INVENTED = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/invented_history.py"))


def falling(header):
    steps = np.arange(60) // 2
    return pd.DataFrame({header: 1980 + steps, "need": 1000 - 30 * steps + np.arange(60) % 2})


@pytest.mark.parametrize("learner", ["linear", "lssvm-rbf"])
@pytest.mark.parametrize("header", ["Year", "campaign"])
def test_a_trend_in_time_stops_at_the_last_past_time(header, learner):
    now = {header: [2009, 2015, 2040]}
    found = emlrp.estimate(falling(header), now, "need", learners=learner, evaluations=6)
    assert len(set(found.demand)) == 1 and found.demand[0] == pytest.approx(130, rel=0.25)


def test_far_beyond_the_past_an_estimate_changes_at_most_in_proportion():
    past = {"km": np.arange(10, 51), "need": 2000 - 30 * np.arange(10, 51)}
    found = emlrp.estimate(past, {"km": [55, 60, 120]}, "need", learners="linear")
    assert found.demand == pytest.approx([350, 250, 125], abs=1)


def test_a_hamlet_smaller_than_any_past_area_needs_less_than_any():
    past = {"people": np.arange(100, 4100, 100), "need": np.arange(200, 8200, 200)}
    assert emlrp.estimate(past, {"people": [5]}, "need", learners="linear").demand == [10]


@pytest.mark.parametrize("dated", [False, True])
def test_a_row_is_predicted_from_earlier_events_alone(dated):
    rows = INVENTED["storms"](0)
    changed = rows.assign(affected=rows.affected * np.where(rows.year >= 2012, 2, 1))
    if dated:
        rows, changed = (
            t.assign(date=t.year.astype(str) + "-03-01").drop(columns="year")
            for t in (rows, changed)
        )
    one, other = (
        emlrp.estimate(table[::-1], rows[:1], "affected", learners="linear", group="event")
        for table in (rows, changed)
    )
    earlier = one.validation.examples.y == other.validation.examples.y
    same = one.validation.chosen.predicted == other.validation.chosen.predicted
    assert earlier.sum() > 30 and same[earlier].all() and not same.all()
    assert "each predicted from earlier ones" in str(one)


def test_selection_prefers_the_simplest_close_learner_and_counts_events_once():
    rng = np.random.default_rng(0)
    y, noise = rng.normal(size=200), rng.normal(0, 0.3, (2, 200))
    rows = Examples(np.zeros((200, 1)), y, np.ones(1, bool), np.arange(200))

    def chosen(examples, **predicted):
        trials = [Trial(name, "", examples.error(p), p) for name, p in predicted.items()]
        return select(examples, sorted(trials, key=lambda t: t.error), trials[0]).learner

    noise /= np.linalg.norm(noise, axis=1, keepdims=True) / 4
    assert chosen(rows, mean=0 * y, linear=y + 1.02 * noise[0], network=y + noise[1]) == "linear"
    assert chosen(rows, mean=0 * y, linear=y + 1.5 * noise[0], network=y + noise[1]) == "network"
    in_one_event = y * (np.arange(200) < 40)
    events = Examples(rows.x, y, rows.measured, np.arange(200) // 40)
    assert chosen(rows, mean=0 * y, linear=in_one_event) == "linear"
    assert chosen(events, mean=0 * y, linear=in_one_event) == "mean"


def test_forecasts_of_a_shared_walk_are_covered_and_near_the_last_value():
    inside, ratios = [], []
    for seed in range(60):
        rows = INVENTED["shared_walk"](1000 + seed, sites=20, weeks=7)
        last, actual = rows.kits.to_numpy().reshape(7, 20)[-2:]
        options = {"learners": "linear,lssvm-rbf", "evaluations": 1}
        found = emlrp.forecast(rows[:-20], target="kits", period="week", **options)
        inside.append((found.demand_low <= actual) & (actual <= found.demand_high))
        ratios.append(np.linalg.norm(found.demand - actual) / np.linalg.norm(last - actual))
    assert 0.85 <= np.mean(inside) <= 0.96 and np.mean(ratios) < 1.05


def test_a_forecast_total_changes_no_more_than_it_has_before():
    rows = {"week": range(30), "kits": [100, 110] * 15}
    wild = DummyRegressor(strategy="constant", constant=500)
    assert emlrp.forecast(rows, target="kits", period="week", learners=wild).demand == [121]


def test_madagascar_is_stable_and_never_zero(shared):
    past, now = (shared / f"faults/estimates/madagascar_{name}.csv" for name in ("past", "now"))
    found = [emlrp.estimate(past, now, "TotAffected", evaluations=2, seed=s) for s in range(2)]
    totals = [each.demand.sum() for each in found]
    assert max(totals) <= 1.2 * min(totals) and all(each.demand.all() for each in found)
