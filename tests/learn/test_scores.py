import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import emlrp
from emlrp.cli import application
from emlrp.learn.learners import ant_centres, kmeans_centres, scatter

HISTORY = emlrp.bundled_cases()["history"]
RATED = pd.read_csv(HISTORY / "ratings.csv")


@pytest.fixture(scope="module")
def scores():
    return emlrp.score_sites(RATED, HISTORY / "candidates.csv", "rating", evaluations=16)


@pytest.fixture(scope="module")
def case():
    whole = emlrp.read("history")
    return whole.with_tables(sites=whole.tables["sites"].records()[:5])


@pytest.mark.parametrize("seed", range(3))
def test_ants_find_the_clusters_that_are_there(seed):
    rng = np.random.default_rng(seed)
    corners = 10.0 * np.array([[x, y] for x in range(3) for y in range(3)])
    x = np.repeat(corners, 15, axis=0) + rng.normal(size=(135, 2))
    found = ant_centres(x, 9, seed)
    assert scatter(corners, found) < 0.5
    assert scatter(x, found) <= 1.01 * scatter(x, kmeans_centres(x, 9, seed))


def test_scores_match_unseen_ratings_on_any_scale():
    rows = RATED.assign(rating=RATED.rating - 60)
    found = emlrp.score_sites(rows[:90], rows[90:], "rating", evaluations=16)
    assert np.sqrt(np.mean((found.score - rows.rating[90:]) ** 2)) < 0.4 * rows.rating.std()


def test_both_kinds_of_centres_are_reported(scores, tmp_path):
    assert scores.learner == "rbf-ants" and "rbf-kmeans" in str(scores)
    scores.save(tmp_path / "scores.html")
    assert "cold_chain: yes" in (tmp_path / "scores.html").read_text()
    for centres in scores.centres:
        assert (
            (centres.points[:, [0, 3, 4]] > 0.99) & (centres.points[:, [0, 3, 4]] < 10.01)
        ).all()


def test_a_threshold_or_a_weight_moves_the_plan(scores, case):
    model = emlrp.Model(case)
    plain = model.solve("highs")
    assert list(plain.plan.open) == ["Quarry"]
    assert "Quarry" not in scores.apply(model, min_score=45).solve("highs").plan.open
    assert list(scores.apply(model, weight=50).solve("highs").plan.open) == ["Airstrip"]
    penalty = 0.01 * (RATED.rating.max() - scores.score[2])
    slight = scores.apply(model, weight=0.01).solve("highs")
    assert slight.objective == pytest.approx(plain.objective + penalty)
    with pytest.raises(emlrp.Refused, match="must include cost"):
        scores.apply(emlrp.Model(case, "arrival"), weight=1)


def test_a_budget_still_counts_true_costs(scores, case):
    model = emlrp.Model(case.with_tables(settings={"budget": 170}))
    assert list(scores.apply(model, weight=50).solve("highs").plan.open) == ["School"]


def test_the_command_writes_a_depots_table(tmp_path):
    case = emlrp.copy_case("history", tmp_path / "case")
    rows = pd.read_csv(case / "candidates.csv").rename(columns={"open_cost": "Opening cost"})
    rows.assign(status=["", "open", "", ""]).to_csv(case / "candidates.csv", index=False)
    words = f"score {case}/ratings.csv {case}/candidates.csv --target rating --evaluations 8"
    words += f" --min-score 70 --weight 2 --out {case}/depots.csv"
    result = CliRunner().invoke(application(), words.split())
    assert result.exit_code == 0 and "Locked open, and so kept" in result.output
    depots, written = emlrp.read(case).depots, pd.read_csv(case / "depots.csv")
    assert depots.locked_open[1] and depots.locked_closed[2] and not depots.locked_closed[0]
    penalty = 2 * (RATED.rating.max() - written.score)
    assert np.allclose(depots.open_cost, rows["Opening cost"] + penalty)
