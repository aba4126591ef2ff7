"""Writes that fail, and text that no file can hold."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from input_cases import PLAIN, case, problems_of

import emlrp
from emlrp import Plan, Result, Route, Stop

PLAN = Plan(("A",), (Route("truck-1", "A", (Stop("S1", {"goods": 5}), Stop("S2", {"goods": 2}))),))


def command(*words, **options):
    code = "from emlrp.cli import main; main()"
    return subprocess.run(
        [sys.executable, "-c", code, *map(str, words)], stderr=subprocess.PIPE, text=True, **options
    )


@pytest.fixture
def files(tmp_path):
    case().save(tmp_path / "case.json")
    Result.of(emlrp.check(case(), PLAN)).save(tmp_path / "plan.json")
    return tmp_path / "case.json", tmp_path / "plan.json"


@pytest.mark.parametrize("what", ["case", "plan"])
def test_a_workbook_that_does_not_fit_leaves_the_old_one(tmp_path, files, what):
    resource, target = pytest.importorskip("resource"), tmp_path / "a.xlsx"
    words = ["init", target] if what == "case" else ["check", *files, "--out", target]
    if what == "plan":
        target.write_text("old")
    done = command(
        *words,
        stdout=subprocess.DEVNULL,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
    )
    assert done.returncode == 2
    assert done.stderr.splitlines() == [f"emlrp: {target}: cannot be written: File too large"]
    assert [file.read_text() for file in tmp_path.glob("*.xlsx")] == ["old"] * (what == "plan")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_standard_output_is_told_and_files_are_still_saved(tmp_path, files):
    with Path("/dev/full").open("w") as full:
        done = command("check", *files, "--out", tmp_path / "a.csv", stdout=full)
    assert done.returncode == 2 and "Traceback" not in done.stderr
    assert "emlrp: standard output cannot be written: No space left" in done.stderr
    assert "S2" in (tmp_path / "a.csv").read_text()


def test_a_lone_surrogate_is_refused_in_a_cell_and_replaced_in_a_name(tmp_path):
    path = tmp_path / "a.json"
    path.write_text(json.dumps(PLAIN | {"depots": {"id": "A\ud83d", "x": 0, "y": 0}}))
    (problem,) = problems_of(emlrp.read, path)
    assert "row 1, column id" in problem and "surrogate" in problem
    path.write_text(json.dumps(PLAIN | {"name": "caf\udce9", "note": "\ud83d"}))
    result = Result.of(emlrp.check(emlrp.read(path), PLAN))
    for name in ("b.json", "b.xlsx", "b.html"):
        result.save(tmp_path / name)
    assert "caf\ufffd" in (tmp_path / "b.html").read_text(encoding="utf-8")


def test_a_case_is_saved_into_an_empty_folder_which_stays(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    case().save(tmp_path)
    assert emlrp.read(".").fingerprint == case().fingerprint


def test_a_plan_is_read_from_its_frames():
    instance = case(depots={"id": ["A", "B"], "x": 0, "y": 0})
    plan = Plan(("A", "B"), PLAN.routes)
    frames = Result.of(emlrp.check(instance, plan)).frames()
    assert emlrp.read_plan(frames["stops"], instance) == PLAN
    assert emlrp.read_plan(frames, instance) == plan
    assert "needs its case" in problems_of(emlrp.read_plan, frames["stops"])[0]
