"""The depot search against HiGHS, on invented cases."""

import sys
from pathlib import Path

import numpy as np
import pytest

from emlrp import Layout
from emlrp.families.layout import solving
from emlrp.families.layout.search import Subproblem
from emlrp.solvers.run import Run

sys.path.insert(0, str(Path(__file__).parents[2] / "benchmarks"))
from layout import invented


def small(seed=0, **settings):
    case = invented(seed, sites=24, depots=7, scenarios=3)
    return case.with_tables(settings=settings) if settings else case


@pytest.mark.parametrize("attitude", ["expected", "cvar:0.5", "worst"])
def test_a_cut_is_below_every_selection_and_near_its_neighbours(attitude):
    model, rng = Layout(small(), uncertainty=attitude), np.random.default_rng(0)
    subproblem, found = Subproblem(model.data, model.optima, Run()), [None]
    for _ in range(15):
        depots = np.flatnonzero(rng.random(7) < 0.5)
        selection = frozenset((3 * depots + rng.integers(3, size=len(depots))).tolist())
        found.append(subproblem.evaluate(selection, found[-1]))
    values = np.array([each.value for each in found[1:]])
    bounds = [
        [a.constant + a.slopes[list(b.selection)].sum() for b in found[1:]] for a in found[1:]
    ]
    assert (bounds <= values * (1 + 1e-6)).all()
    assert np.median(np.sort(bounds, axis=0)[-2] / values) > 0.7


@pytest.mark.parametrize(
    ("settings", "options"),
    [
        ({}, {"uncertainty": "expected"}),
        ({}, {"uncertainty": "cvar:0.5"}),
        ({}, {"uncertainty": "regret"}),
        ({"max_depots": 2, "budget": 20_000}, {"uncertainty": "worst"}),
        ({"budget": 30_000}, {"objective": "time"}),
        ({}, {"at_most": {"unmet": 25}}),
    ],
)
def test_the_search_alone_reaches_the_optimum(settings, options):
    model = Layout(small(1, **settings), **options)
    best = model.solve("highs")
    found = solving.by_search(model.data, model.optima, Run(iterations=80), prove=False)
    verdict = model.check(found.plan)
    assert best.status == "optimal" and found.status == "feasible" and verdict.ok
    assert verdict.rank[:2] == pytest.approx(best.verdict.rank[:2], rel=1e-3, abs=1e-6)


def test_the_search_keeps_locks_and_single_sources():
    case = small(1, split_deliveries=False)
    rows = case.tables["depots"].records()
    rows[0]["status"], rows[1]["status"] = "open", "closed"
    model = Layout(case.with_tables(depots=rows))
    plan = solving.by_search(model.data, model.optima, Run(iterations=20), prove=False).plan
    assert model.check(plan).ok and "D0" in plan.open and "D1" not in plan.open


def test_auto_searches_a_large_case_and_repeats():
    case = invented(2, sites=100, depots=30, scenarios=5)
    one, other = (Layout(case).solve(iterations=10) for _ in range(2))
    assert (one.stats["chose"], one.stopped_by) == ("depot search", "iterations")
    assert one.status == "feasible" and one.plan == other.plan


def test_auto_still_proves_after_its_search(monkeypatch):
    monkeypatch.setattr(solving, "_MANY_DEPOTS", 0)
    monkeypatch.setattr(solving, "_MANY_PAIRS", 0)
    result = Layout(small()).solve()
    assert (result.status, result.stats["chose"]) == ("optimal", "depot search, then highs")


def test_regret_against_unproved_optima_claims_no_proof(monkeypatch):
    monkeypatch.setattr(solving, "is_large", lambda terms: True)
    monkeypatch.setattr(solving, "_PROOF_SECONDS", 1e9)
    result = Layout(small(), uncertainty="regret").solve(time_limit=1000)
    assert (result.status, result.bound) == ("feasible", None)
    assert "the true regret may be higher" in " ".join(result.notes)
