"""The MILP methods' gap, log and own options. The programs and cases are invented."""

from dataclasses import replace

import pytest
from milp_programs import knapsacks

import emlrp
from emlrp.solvers import solve

every_library = pytest.mark.parametrize("name", ["highs", "scip", "cbc", "cpsat"])


@every_library
@pytest.mark.parametrize("offset", [0, 8000, 12_000])
def test_a_gap_stop_has_a_true_bound_and_is_not_optimal(name, offset):
    program = replace(knapsacks(24, 4, seed=1), offset=offset)
    best = solve(program, "implicit").objective
    result = solve(program, name, gap=0.1, threads=1)
    assert result.bound <= best + 1e-6 and best <= result.objective + 1e-6
    size = max(abs(result.objective), abs(result.bound))
    assert result.objective - result.bound <= 0.1 * size + 1e-6 and not result.notes
    proved = result.bound == pytest.approx(result.objective)
    assert (result.status, result.stopped_by) == (
        ("optimal", "finished") if proved else ("feasible", "gap")
    )


@every_library
def test_a_gap_ends_a_search_whose_proof_would_take_days(name):
    result = solve(knapsacks(250, 30), name, gap=0.2, time_limit=60, threads=1)
    assert (result.status, result.stopped_by) == ("feasible", "gap")


def test_a_gap_stop_on_a_model_is_not_optimal():
    model = emlrp.Model(emlrp.generate(9, 3, seed=2))
    best, result = model.solve("highs"), model.solve("cbc", gap=0.3, assist=False)
    assert (result.status, result.stopped_by) == ("feasible", "gap")
    assert result.bound <= best.objective <= result.objective * (1 + 1e-9)
    assert "within the gap" in str(result)


@pytest.mark.parametrize(
    ("name", "word"), [("highs", "HiGHS"), ("scip", "SCIP"), ("cbc", "CBC"), ("cpsat", "CP-SAT")]
)
def test_the_log_is_printed_or_appended_to_a_file(name, word, tmp_path, capsys):
    (log := tmp_path / "solver.log").write_text("earlier\n")
    solve(knapsacks(10, 2), name, log=log)
    assert log.read_text().startswith("earlier\n") and word in log.read_text()
    assert word not in capsys.readouterr().err
    solve(knapsacks(10, 2), name, log=True)
    assert word in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("highs", {"mip_max_nodes": 1, "mip_heuristic_effort": 0, "mip_allow_restart": False}),
        ("scip", {"limits/nodes": 1, "limits/memory": 4000, "branching/scorefunc": "s"}),
        ("cbc", "maxNodes=1;cuts=off"),
        ("cpsat", {"stop_after_first_solution": True, "search_branching": "FIXED_SEARCH"}),
    ],
)
def test_own_options_reach_the_library(name, options):
    result = solve(knapsacks(100, 10), name, options=options, time_limit=120, threads=1)
    assert (result.status, result.stopped_by) == ("feasible", "finished")


@every_library
def test_an_unknown_option_is_an_error(name):
    with pytest.raises(emlrp.InputError, match="nonesuch"):
        solve(knapsacks(10, 2), name, options={"nonesuch": 1})


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"gap": 5}, "for 1% give 0.01"),
        ({"options": {"ratioGap": 0.5}}, "use gap"),
        ({"options": {"cutoff": -1e9}}, "use gap"),
        ({"options": {"cuts": "off cutoff -1e9"}}, "one word"),
        ({"options": {"maxNodes": "many"}}, "many"),
        ({"options": "cuts"}, "name=value"),
        ({"log": "no/such/folder/log"}, "cannot be written"),
    ],
)
def test_bad_settings(parameters, message):
    with pytest.raises(emlrp.InputError, match=message):
        solve(knapsacks(10, 2), "cbc", **parameters)
