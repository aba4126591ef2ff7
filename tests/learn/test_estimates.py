import json
import random
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import PoissonRegressor, Ridge, RidgeClassifier

import emlrp
from emlrp.learn import learners
from emlrp.learn.dataset import Examples
from emlrp.learn.demand import Residuals
from emlrp.learn.learners import Hyperparameter
from emlrp.learn.method import TUNERS, USUAL_LEARNERS
from emlrp.learn.tuners import tune

HISTORY = emlrp.bundled_cases()["history"]
QUICK = {"learners": "linear,lssvm-rbf", "evaluations": 8}


def areas(count, seed=0):
    rng = np.random.default_rng(seed)
    people, shaking = rng.integers(100, 5000, count), rng.uniform(5, 9, count)
    kits = people * 0.01 * np.exp(0.6 * (shaking - 5) + rng.normal(0, 0.15, count))
    return pd.DataFrame({"people": people, "shaking": shaking, "kits": kits.round()})


def covered(found, actual):
    return np.mean((found.demand_low <= actual) & (actual <= found.demand_high))


def test_intervals_cover_unseen_earthquakes():
    rows = pd.read_csv(HISTORY / "past.csv").drop(columns="level")
    past, now = rows[:600], rows[600:]
    found = emlrp.estimate(past, now.drop(columns="kits"), "kits", **QUICK)
    assert 0.85 <= covered(found, now.kits) <= 0.95
    assert (found.demand_low >= 0).all() and (found.demand_high % 1 == 0).all()
    assert ((found.demand_low <= found.demand) & (found.demand <= found.demand_high)).all()
    assert found.beats_mean and "'event' are held out together" in str(found)


def test_intervals_cover_the_diabetes_data():
    rows, inside = datasets.load_diabetes(as_frame=True).frame, []
    for fold in range(3):
        held = rows.index % 3 == fold
        found = emlrp.estimate(rows[~held], rows[held], "target", **QUICK)
        inside.append(covered(found, rows.target[held]))
    assert 0.85 <= np.mean(inside) <= 0.95


@pytest.mark.parametrize("coverage", [0.6, 0.9])
def test_small_and_large_areas_are_covered_alike(coverage):
    now = areas(2000, 1)
    found = emlrp.estimate(areas(500), now, "kits", coverage=coverage, **QUICK)
    inside = (found.demand_low <= now.kits) & (now.kits <= found.demand_high)
    for part in (found.demand < 60, found.demand > 150):
        assert inside[part].mean() == pytest.approx(coverage, abs=0.08)


def test_few_errors_still_give_the_promised_coverage():
    rng = np.random.default_rng(0)
    ends = [
        Residuals.of(np.full(20, 0.5), rng.random(20), np.arange(20)).interval(
            np.array([[0.5]]), 0.9
        )
        for _ in range(300)
    ]
    assert np.mean([high - low for low, high in ends]) == pytest.approx(0.9, abs=0.015)


@pytest.mark.parametrize("learner", USUAL_LEARNERS)
def test_every_learner_learns_numbers_and_classes(learner):
    now, options = areas(100, 1), {"learners": learner, "evaluations": 4}
    options |= {"evaluations": 1} if learner == "forest" else {}  # its grid has five times as many
    found = emlrp.estimate(areas(90), now, "kits", **options)
    assert found.learner == learner and np.std(found.demand - now.kits) < 0.5 * now.kits.std()
    iris = datasets.load_iris(as_frame=True).frame
    levels = emlrp.estimate(iris[::2], iris[1::2], "target", pca=3, **options)
    assert np.mean(iris.target[1::2].astype(str) == levels.level) > 0.85


def test_noise_is_called_noise():
    rng = np.random.default_rng(4)
    rows = pd.DataFrame(rng.random((80, 5)) * 100, columns=[*"abcd", "need"])
    found = emlrp.estimate(rows, rows[:5], "need", **QUICK)
    assert not found.beats_mean and "Nothing beats the plain mean" in str(found)
    assert found.demand == pytest.approx(rows.need.mean(), abs=0.01)


def test_no_row_has_a_say_in_its_own_prediction():
    rows, changed = areas(60), areas(60)
    changed.loc[7, "kits"] *= 5
    one, other = (
        emlrp.estimate(table, rows[:1], "kits", learners="lssvm-mixed", evaluations=6, pca=2)
        for table in (rows, changed)
    )
    same = one.validation.chosen.predicted == other.validation.chosen.predicted
    assert same[7] and not same.all()


def test_a_city_larger_than_any_past_area_needs_more_than_any():
    now = {"people": [4000, 80_000], "shaking": 8}
    found = emlrp.estimate(areas(200), now, "kits", learners="lssvm-rbf", evaluations=8)
    assert found.demand[1] / found.demand[0] == pytest.approx(20, rel=0.35)
    assert "outside its past range" in str(found)


def test_an_unknown_cell_widens_its_interval():
    past, now = areas(300), areas(400, 1)
    past.loc[::9, "shaking"] = np.nan
    now.loc[:199, "people"] = np.nan
    found = emlrp.estimate(past, now, "kits", **QUICK)
    width = found.demand_high - found.demand_low
    assert width[:200].mean() > 2 * width[200:].mean()
    assert 0.83 <= covered(found, now.kits) <= 0.96


def test_one_slip_does_not_spoil_the_history():
    past, now = areas(100), areas(50, 1)
    slipped = past.assign(kits=past.kits.where(past.index != 3, 90_000))
    found = emlrp.estimate(slipped, now, "kits", **QUICK)
    clean = emlrp.estimate(past, now, "kits", **QUICK)
    assert np.median(abs(found.demand / clean.demand - 1)) < 0.1
    assert "row 4, column kits: 90,000 is over 8 times" in str(found)


def test_a_disaster_that_strikes_a_city_is_no_slip():
    city = pd.DataFrame({"people": [400_000], "shaking": [7], "kits": [13_000]})
    found = emlrp.estimate(pd.concat([areas(100), city]), city, "kits", **QUICK)
    assert found.dataset.examples.y.max() == 13_000
    assert found.demand[0] == pytest.approx(13_000, rel=0.25)


def test_an_exact_rule_is_found_and_covered():
    rows = areas(200).assign(kits=lambda rows: 3 * rows.shaking + 0.01 * rows.people)
    found = emlrp.estimate(rows[:60], rows[60:], "kits", **QUICK)
    assert found.demand == pytest.approx(rows.kits[60:], abs=0.01)
    assert covered(found, rows.kits[60:]) > 0.85


@pytest.mark.parametrize("need", [0, 7])
def test_a_constant_history(need):
    found = emlrp.estimate(areas(30).assign(kits=need), areas(2), "kits", evaluations=2)
    assert found.added == dict.fromkeys(("demand", "demand_low", "demand_high"), [need] * 2)


def test_a_seed_repeats_and_global_randomness_is_untouched():
    state = random.getstate()
    runs = [emlrp.estimate(areas(40), areas(3), "kits", tuners="ga", **QUICK) for _ in range(2)]
    assert runs[0].records() == runs[1].records() and random.getstate() == state


def test_tuners_match_the_grid_on_a_fifth_of_its_evaluations():
    rows = datasets.load_diabetes(as_frame=True).frame[:240]
    found = emlrp.estimate(
        rows, rows[:1], "target", learners="lssvm-rbf", tuners="all", evaluations=45
    )
    trials = {trial.tuner: trial for trial in found.trials}
    for tuner in TUNERS[1:]:
        assert 5 * trials[tuner].evaluations <= trials["grid"].evaluations
        assert trials[tuner].curve[-1] <= 1.01 * trials["grid"].curve[-1]


def test_the_grid_visits_every_choice_once():
    seen, sides = [], [Hyperparameter("degree", 2, 4, (2, 3, 4)), Hyperparameter("C", 1, 1e4)]
    best = tune("grid", lambda v: seen.append(tuple(v.values())) or -v["C"], sides, 3, 0)
    assert np.allclose(seen, [(d, 10.0**k) for d in (2, 3, 4) for k in range(5)])
    assert best.values["C"] == pytest.approx(1e4)


def test_least_squares_solves_its_system():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(30, 3)), rng.normal(size=(30, 2))
    values = {"C": 7, "gamma": 0.5, "degree": 3, "weight": 0.3}
    gram = learners.mixed(x, x, values)
    by_hand = (
        0.3 * np.exp(-0.5 * np.mean((x[0] - x[1]) ** 2)) + 0.7 * ((1 + x[0] @ x[1] / 3) / 2) ** 3
    )
    weights, bias = learners.least_squares(gram, y, values)
    assert gram[0, 1] == pytest.approx(by_hand)
    assert np.allclose(gram @ weights + weights / 7 + bias, y) and np.allclose(weights.sum(0), 0)


def test_folds_keep_groups_whole():
    groups = np.random.default_rng(0).integers(0, 12, 100)
    folds = Examples(np.zeros((100, 1)), np.zeros(100), np.ones(1, bool), groups).folds(6)
    assert len(set(zip(groups, folds))) == 12 and len(set(folds)) == 6


def test_a_forecast_follows_each_sites_trend_and_season():
    rows = [
        {
            "site": site,
            "day": f"2024-{1 + day // 28}-{1 + day % 28}",
            "kits": size * (20 + day + 9 * (day % 2)),
        }
        for site, size in (("A", 1), ("B", 3), ("C", 10))
        for day in range(30)
    ]
    random.Random(0).shuffle(rows)
    found = emlrp.forecast(rows, {"id": ["C", "A"]}, target="kits", period="day", **QUICK)
    assert found.demand == pytest.approx([500, 50], rel=0.03)
    assert "last value" in str(found) and "'2024-2-2'" in str(found)


def test_one_sites_history_is_enough():
    rows = {"week": range(40), "need": [100 + 5 * week for week in range(40)]}
    found = emlrp.forecast(rows, target="need", period="week", **QUICK)
    assert found.demand == pytest.approx([300], abs=2)


def test_a_scikit_learn_estimator_is_used_and_left_unfitted():
    now, own = areas(100, 1), GradientBoostingRegressor(n_estimators=30, subsample=0.8)
    one, other = (emlrp.estimate(areas(150), now, "kits", learners=own) for _ in range(2))
    assert one.learner == "GradientBoostingRegressor" and not hasattr(own, "estimators_")
    assert np.std(one.demand - now.kits) < 0.5 * now.kits.std() and one.added == other.added
    several = ["linear", PoissonRegressor(), Ridge(), Ridge(alpha=1e6)]
    found = emlrp.estimate(areas(60), now, "kits", learners=several)
    errors = {trial.learner: trial.error for trial in found.trials}
    assert errors["PoissonRegressor"] < errors["Ridge"] < errors["Ridge 2"]
    iris = datasets.load_iris(as_frame=True).frame
    levels = emlrp.estimate(iris[::2], iris[1::2], "target", learners=RidgeClassifier())
    assert np.mean(iris.target[1::2].astype(str) == levels.level) > 0.75


@pytest.mark.parametrize(
    ("own", "said"),
    [
        (RidgeClassifier(), "needs a regressor"),
        (Ridge, "such as Ridge"),
        (Ridge(alpha=-1), "Ridge cannot be fitted: The 'alpha' parameter"),
    ],
)
def test_an_unusable_estimator_is_explained(own, said):
    with pytest.raises(emlrp.InputError, match=said):
        emlrp.estimate(areas(30), areas(2), "kits", learners=own)


def test_the_command_makes_a_case_that_solves(tmp_path):
    case = emlrp.copy_case("history", tmp_path / "case")
    command = [sys.executable, "-m", "emlrp", "estimate", case / "past.csv", case / "now.csv"]
    options = ["--target", "KITS", "--learner", "linear", "--out", case / "sites.csv", "--json"]
    printed = json.loads(subprocess.run(command + options, capture_output=True, check=True).stdout)
    instance = emlrp.read(case)
    assert instance.sites.demand_high[:, 0].tolist() == [r["demand_high"] for r in printed["rows"]]
    assert emlrp.Model(instance).solve("highs").status == "optimal"


def test_scenarios_join_a_case_and_spare_the_users_own(tmp_path):
    case = emlrp.copy_case("history", tmp_path / "case")
    found = emlrp.estimate(case / "past.csv", case / "now.csv", "kits", learners="linear")
    found.save_scenarios(case, 3)
    found.save_scenarios(case, 200)
    instance = emlrp.read(case)
    samples = [instance.in_scenario(k).sites.demand[:, 0] for k in range(200)]
    assert 0.85 <= covered(found, np.array(samples)) <= 0.95
    (case / "scenarios.csv").write_text("id\nflood\n")
    with pytest.raises(emlrp.InputError, match="holds scenarios already"):
        found.save_scenarios(case, 3)
    assert (case / "scenarios.csv").read_text() == "id\nflood\n"
