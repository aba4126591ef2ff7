"""Gaps, means, tests and the finding."""

import pytest
from made_up_study import REFUSAL, made_up, plan, proof

from emlrp.report.comparison.findings import cautions, evidence_notes, findings
from emlrp.report.comparison.tables import tables
from emlrp.studies.compare.best_known import BestKnown
from emlrp.studies.compare.methods import gather_methods
from emlrp.studies.compare.row import Row, pack, without_start


def test_the_finding_names_a_method_for_each_range_of_sizes():
    study = made_up(
        [4, 6, 10, 20, 40],
        {
            "count": lambda size, _: proof(100, size**3 / 1e3) if size < 10 else REFUSAL,
            "milp": lambda size, _: proof(100, 0.5) if size <= 10 else plan(105, 10),
            "search": lambda size, _: plan(100, 0.01),
        },
    )
    assert [finding.advice for finding in findings(study)] == [
        "From 4 to 6 sites, use count.",
        "At 10 sites, use milp.",
        "From 20 to 40 sites, use search.",
    ]
    assert "milp averaged 5.00% worse than the best plan found" in findings(study)[2].evidence
    assert (
        next(evidence_notes(study))
        == "Every case was proved up to 6 sites by count; up to 10 sites by milp."
    )


def test_a_failed_run_is_not_dropped_from_a_mean_unseen():
    methods = {
        "lucky": lambda _, seed: REFUSAL if seed else plan(100),
        "steady": lambda *_: plan(110),
    }
    study = made_up([5], methods, seeds=2)
    lucky, steady = (
        dict(zip(tables(study)["methods"].columns, row)) for row in tables(study)["methods"].rows
    )
    assert (lucky["Plans"], lucky["Mean gap"]) == ("1/2", "0.00%*")
    assert (steady["Plans"], steady["Mean gap"]) == ("2/2", "10.00%")
    assert tables(study)["failures"].rows[0][1:] == ["lucky", "1", "refused", "Too large."]
    assert findings(study)[0].advice == "At 5 sites, use steady."


@pytest.mark.parametrize(
    "shortage", [{"below_min_share": 1}, {"shortage": 1e-7}, {"fair_share": -0.5}]
)
def test_a_plan_that_serves_less_does_not_win_by_being_cheap(shortage):
    study = made_up([5], {"stingy": lambda *_: plan(10, **shortage), "full": lambda *_: plan(90)})
    assert [score.gap for score in study.scores] == [None, 0]
    assert findings(study)[0].advice == "At 5 sites, use full."
    assert "1 plan delivered less" in next(cautions(study))


def test_the_gap_to_the_best_bound_of_any_run():
    study = made_up(
        [5], {"a": lambda *_: plan(110), "b": lambda *_: {"status": "unknown", "bound": 100}}
    )
    assert (study.scores[0].gap, study.scores[0].bound_gap) == (0, pytest.approx(0.1))


@pytest.mark.parametrize("claim", [proof(100), {"status": "infeasible"}])
def test_a_refuted_proof_is_flagged_and_not_counted(claim):
    study = made_up([5], {"wrong": lambda *_: claim, "right": lambda *_: plan(90)})
    assert "a solver is wrong" in next(cautions(study))
    assert study.by_method["wrong"].proofs == 0
    assert findings(study)[0].advice == "At 5 sites, use right."


@pytest.mark.parametrize(
    ("known", "found", "record"),
    [
        (424.9, 424.899, False),
        (1467.68, 1467.672, False),
        (1467.68, 1467.6, True),
        (54793, 54792, True),
    ],
)
def test_rounding_makes_no_record(known, found, record):
    study = made_up([5], {"a": lambda *_: plan(found)}, best_known=BestKnown(known, "a table"))
    assert (bool(study.records), study.scores[0].reached) == (record, True)


def test_the_paired_test_and_its_adjustment():
    methods = {"b": lambda size, _: plan(100 + size), "a": lambda *_: plan(100)}
    (test,) = made_up(range(3, 11), methods).pairwise_tests
    assert test == ("a", "b", 8, 0, 0, pytest.approx(2 / 2**8))
    three = made_up(range(3, 11), methods | {"twin": methods["a"]}).pairwise_tests
    assert [test.p for test in three] == pytest.approx([6 / 2**8, 6 / 2**8, 1])
    assert made_up(range(3, 8), methods, seeds=5).pairwise_tests == []
    assert made_up([5], methods | {"b": lambda *_: REFUSAL}, seeds=6).pairwise_tests[0][:3] == (
        "a",
        "b",
        6,
    )


@pytest.mark.parametrize(("methods", "needed"), [(2, 6), (3, 7), (4, 8), (5, 9)])
def test_too_few_cases_are_said_to_be_and_the_number_named_suffices(methods, needed):
    entrants = {f"m{n}": lambda size, _, n=n: plan(100 + n * size) for n in range(methods)}
    few, enough = (made_up(range(3, 3 + count), entrants) for count in (needed - 1, needed))
    assert "too few cases" in list(evidence_notes(few))[-1]
    assert f"at least {needed} cases" in list(evidence_notes(few))[-1]
    assert "finds better plans from m0" in list(evidence_notes(enough))[-1]
    if methods > 2:
        assert tables(few)["tests"].rows[0][-1] == f"too few to tell; needs {needed} untied"


def test_advice_does_not_carry_proofs_to_sizes_that_have_none():
    methods = {
        "exact": lambda size, _: proof(100, 2) if size < 50 else plan(100, 9),
        "ga": lambda *_: plan(100, 1),
    }
    for search in (methods["ga"], lambda *_: plan(100, 9)):
        small, large = findings(made_up([10, 25, 50], methods | {"ga": search}))
        assert small.advice == "From 10 to 25 sites, use exact." and "At 50 sites" in large.advice
        assert "with no proof" in large.evidence


def test_tables_give_standard_deviations_and_each_methods_own_bound():
    methods = {
        "a": lambda _, seed: plan(100 + 10 * seed, bound=80 + seed),
        "b": lambda *_: plan(100, bound=95),
    }
    found = tables(made_up([5], methods, seeds=3))
    a, b = (dict(zip(found["cases"].columns, row)) for row in found["cases"].rows)
    assert (a["SD"], a["Bound"], b["SD"], b["Bound"]) == ("10", "82", "0", "95")
    assert dict(zip(found["methods"].columns, found["methods"].rows[0]))["SD"] == "10.00%"


@pytest.mark.parametrize(
    ("status", "objective", "changes"),
    [
        ("feasible", 120, {"status": "start_only", "objective": None}),
        ("optimal", 120, {"time_to_best": 7}),
        ("feasible", 110, {}),
    ],
)
def test_a_start_is_not_the_methods_result(status, objective, changes):
    stats = {"assisted_by": "greedy", "stages": [{"method": "greedy", "value": 120}]}
    fields = plan(objective, 0.02, status=status, bound=90) | {"seconds": 7}
    packed = pack({"solver": "highs", "stats": stats})
    row = Row(case="a", method="highs", seed=1, packed=packed, **fields)
    found = vars(without_start(row))
    assert found.items() >= (changes or vars(row)).items() and found["bound"] == 90


def test_variants_are_named_by_what_differs():
    variants = [{"solver": "ga", "population": n} for n in (8, 40)]
    methods = gather_methods([*variants, {"solver": "ga", "name": "usual"}, "highs"])
    assert [m.name for m in methods] == [
        "ga (population=8)",
        "ga (population=40)",
        "usual",
        "highs",
    ]


def test_an_unfinished_study_advises_nothing():
    study = made_up([5], {"first": lambda *_: plan(100), "last": lambda *_: {"status": "not_run"}})
    assert findings(study) == []
    assert "1 of 2 runs are missing" in next(cautions(study))
