"""Running a study: rows, isolation, resuming and bad requests."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
from milp_programs import knapsacks
from plug_ins import Shuttle
from processes import wait_until, wait_until_gone

import emlrp
from emlrp import InputError
from emlrp.studies.compare import study, task
from emlrp.studies.compare.cases import gather_cases
from emlrp.studies.compare.methods import gather_methods

CASE = emlrp.generate(5, 2, seed=1)
SCRIPT = """
import sys, emlrp
from plug_ins import Shuttle

solver = Shuttle(diary=sys.argv[1] + "/diary", gate=sys.argv[1] + "/gate")
found = emlrp.compare(emlrp.generate(5, 2, seed=1), solver, seeds=4, store=sys.argv[1], jobs=1)
print(*(row.status for row in found.rows), found.reused)
"""


def test_every_mishap_is_a_row_with_its_reason():
    faults = ["", "refuse", "raise", "die", "hang", "forget"]
    found = emlrp.compare(CASE, {f or "fine": Shuttle(f) for f in faults}, time_limit=0.2, jobs=2)
    assert [(row.method, row.status) for row in found.rows] == [
        ("fine", "feasible"),
        ("refuse", "refused"),
        ("raise", "crashed"),
        ("die", "crashed"),
        ("hang", "timed_out"),
        ("forget", "failed_check"),
    ]
    for row, words in zip(found.rows[1:], ["today", "luck", "3: last words", "time limit", "S1"]):
        assert words in row.reason
    assert [tally.plans for tally in found.by_method.values()] == [1, 0, 0, 0, 0, 0]


def test_a_model_keeps_its_constraints_and_a_program_its_sense():
    model = emlrp.Model(CASE, "arrival")
    model.add(model.assign["S1", "D1"] + model.assign["S2", "D2"] == 0)
    packing = replace(knapsacks(8, 2), maximise=True)
    with ThreadPoolExecutor(1) as executor:
        found = emlrp.compare([model, packing], "scip", executor=executor)
    for score, problem in zip(found.scores, [model, packing], strict=True):
        assert score.row.objective == pytest.approx(emlrp.solvers.solve(problem, "scip").objective)
        assert (score.row.status, score.gap, score.reference.kind) == ("optimal", 0, "optimum")
        assert 0 < score.row.time_to_best <= score.row.seconds


def start_script(folder):
    (folder / "diary").mkdir(exist_ok=True)
    command = [sys.executable, "-c", SCRIPT, str(folder)]
    return subprocess.Popen(
        command, cwd=Path(__file__).parents[1], stdout=subprocess.PIPE, text=True
    )


@pytest.mark.parametrize(
    ("how", "printed"),
    [(signal.SIGKILL, ""), (signal.SIGINT, "feasible feasible not_run not_run 0\n")],
)
def test_a_stopped_study_loses_and_repeats_no_finished_run(tmp_path, how, printed):
    script = start_script(tmp_path)
    wait_until(
        lambda: len(list(tmp_path.glob("[!.]*.json"))) == 2 and any(tmp_path.glob("diary/3-*"))
    )
    started = psutil.Process(script.pid).children(recursive=True)
    os.kill(script.pid, how)
    assert script.communicate()[0] == printed
    wait_until_gone(started)
    (tmp_path / "gate").touch()
    assert start_script(tmp_path).communicate()[0] == "feasible " * 4 + "2\n"
    begun = sorted(file.name.split("-") for file in tmp_path.glob("diary/*"))
    assert [seed for seed, _ in begun] == ["1", "2", "3", "3", "4"]
    assert len({process for _, process in begun}) == 5


def test_only_what_has_changed_is_run_again(tmp_path, monkeypatch):
    def answer(asked):
        return asked.row(status="unknown", machine={"emlrp": asked.version})

    def reused(case=CASE, solver="highs", **options):
        return emlrp.compare(case, solver, store=tmp_path / "runs", **options).reused

    monkeypatch.setattr(study, "perform", answer)
    preset, constrained = tmp_path / "mine.toml", emlrp.Model(CASE)
    preset.write_text('solver = "ga"\n[parameters]\npopulation = 5')
    constrained.add(constrained.open["D1"] == 1)
    assert [reused(), reused(), reused(seeds=3), reused(replace(CASE, name="other"))] == [
        0,
        1,
        1,
        1,
    ]
    assert [reused(solver=preset), reused(solver=preset)] == [0, 1]
    preset.write_text('solver = "ga"\n[parameters]\npopulation = 6')
    changes = [
        {"solver": preset},
        {"case": emlrp.generate(5, 2, seed=2)},
        {"case": constrained},
        {"objective": "arrival"},
        {"max_depots": 1},
        {"time_limit": 3},
        {"threads": 2},
    ]
    assert [reused(**change) for change in changes] == [0] * len(changes)
    for file in (tmp_path / "runs").iterdir():
        file.write_text(file.read_text()[:40])
    assert [reused(), reused()] == [0, 1]
    monkeypatch.setattr(study, "code_version", lambda: "later")
    assert reused() == 0


def test_a_task_that_an_executor_loses_is_a_row_and_is_tried_again(tmp_path, monkeypatch):
    monkeypatch.setattr(study, "perform", lambda _: 1 / 0)
    assert emlrp.compare(CASE, Shuttle(), store=tmp_path).rows[0].status == "crashed"
    monkeypatch.setattr(study, "perform", task.perform)
    assert emlrp.compare(CASE, Shuttle(), store=tmp_path).rows[0].status == "feasible"


def test_files_folders_and_globs(tmp_path):
    (tmp_path / "more").mkdir()
    for sites, name in (6, "a.json"), (4, "b"), (5, "more/a.json"):
        emlrp.generate(sites, 2).save(tmp_path / name)
    (tmp_path / "SOURCE.txt").write_text("Invented.")

    def sizes(given):
        return [case.size for case in gather_cases(given, {})]

    assert (
        sizes(tmp_path) == sizes(f"{tmp_path}/*") == sizes([tmp_path, tmp_path / "b"]) == [4, 5, 6]
    )
    assert sizes(f"{tmp_path}/**/*.json") == [5, 6]
    assert len({case.name for case in gather_cases(tmp_path, {})}) == 3


def test_methods_with_one_name_stay_apart():
    methods = gather_methods([Shuttle(), Shuttle("die"), "highs", "highs"])
    assert [method.name for method in methods] == [
        "Shuttle (fault=)",
        "Shuttle (fault=die)",
        "highs",
    ]


def test_every_problem_is_named_before_any_run(tmp_path):
    (tmp_path / "cut.json").write_text('{"depots": [')
    cases = [tmp_path / "cut.json", tmp_path / "*.dat", "nowhere", {"sites": 5}]
    with pytest.raises(InputError) as caught:
        emlrp.compare(cases, ["hihgs"], time_limit=-1, seeds=0, best_known=tmp_path / "none.csv")
    expected = [
        "time_limit",
        "seeds",
        "'highs'?",
        "cut.json",
        "*.dat",
        "nowhere",
        "depots",
        "none.csv",
    ]
    for problem, words in zip(caught.value.problems, expected, strict=True):
        assert words in problem
