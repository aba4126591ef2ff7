import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from relief_case import COST, PLAN, Scripted, tables
from typer.testing import CliRunner

from emlrp import read
from emlrp.cli import application
from emlrp.solvers import registry
from emlrp.solvers.protocol import ModelOutcome


class Fixed(Scripted):
    def solve_model(self, model, run, start=None):
        print("chatter")
        return ModelOutcome(status="feasible", plan=PLAN)


class Stubborn(Scripted):
    """Prints as a native library does, and runs until Ctrl-C."""

    def solve_model(self, model, run, start=None):
        os.write(1, b"searching\n")
        run.interrupt.wait(120)
        return ModelOutcome(status="feasible", plan=PLAN, stopped_by=run.must_stop())


class Faulty(Scripted):
    def solve_model(self, model, run, start=None):
        return 1 / 0


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("EMLRP_DEBUG", raising=False)
    monkeypatch.setattr(registry, "_registered", {"fixed": Fixed, "faulty": Faulty})
    Path("case.json").write_text(json.dumps(tables()))


def emlrp(line, status=0):
    done = CliRunner().invoke(application(), line.split(), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done


def test_json_is_alone_on_standard_output_and_equals_the_file():
    done = emlrp("solve case.json --solver fixed --json --out plan.json --out plan.html")
    assert json.loads(done.stdout) == json.loads(Path("plan.json").read_text())
    assert json.loads(done.stdout)["objective"] == COST
    assert "Wrote plan.html" in done.stderr


def test_check_prices_a_plan_under_its_saved_options():
    emlrp("solve case.json --solver fixed --objective arrival --max-depots 2 --out plan.json")
    assert json.loads(emlrp("check case.json plan.json --json").stdout)["objective"] == 120
    again = emlrp("check case.json plan.json --json --objective cost")
    assert json.loads(again.stdout)["objective"] == COST
    assert "over max_depots of 1" in emlrp("check case.json plan.json --max-depots 1", 1).stdout


def test_check_does_not_trust_the_files_figures():
    emlrp("solve case.json --solver fixed --out plan.json")
    saved = json.loads(Path("plan.json").read_text())
    Path("plan.json").write_text(json.dumps(saved | {"objective": 1}))
    assert "states an objective of 1, but it is 230" in emlrp("check case.json plan.json").stdout


def test_check_compares_a_typed_plan_and_writes_it_only_if_it_passes():
    emlrp("solve case.json --solver fixed --out plan.json")
    Path("mine.csv").write_text("vehicle,depot,site,water\nvan,B,R,8\n")
    text = emlrp("check case.json mine.csv --against plan.json --out mine.xlsx").stdout
    assert "Closed: A" in text
    assert "Sites that get less: P and Q" in text
    assert "The original is the same plan" in emlrp("check case.json mine.xlsx").stdout
    Path("mine.csv").write_text("vehicle,depot,site,water\nvan,B,P,20\n")
    assert "over a capacity of 10" in emlrp("check case.json mine.csv --out bad.xlsx", 1).stdout
    assert not Path("bad.xlsx").exists()


def test_no_plan_is_status_1_with_the_reason():
    Path("case.json").write_text(json.dumps(tables() | {"settings": {"shortfall": False}}))
    done = emlrp("solve case.json --solver fixed --max-depots 0 --json --out plan.xlsx", 1)
    assert json.loads(done.stdout)["status"] == "infeasible"
    assert "need 38 from a depot capacity of 0" in done.stderr
    assert not Path("plan.xlsx").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--out case.json", "is an input"),
        ("--out link.json", "is an input"),
        ("--out nowhere/plan.json", "there is no folder"),
        ("--out plan.doc", "must end in .json"),
        ("--out .", "is a folder"),
        ("--time-limit -1", "time_limit must be"),
        ("--objective speed", "use cost, arrival"),
        ("--set depth=3", "no parameter 'depth'"),
        ("--set depth", "NAME=VALUE"),
        ("--solver higs", "did you mean 'highs'"),
        ("--solver missing.toml", "missing.toml"),
        ("--start case.json", "not a plan"),
        ("--seed x", "--seed"),
    ],
)
def test_bad_requests_are_status_2_before_any_solving(options, cause):
    Path("link.json").symlink_to("case.json")
    done = emlrp(f"solve case.json --solver faulty {options}", 2)
    assert cause in done.stderr
    assert done.stdout == ""
    assert json.loads(Path("case.json").read_text()) == tables()


def test_a_fault_is_a_message_and_not_a_traceback():
    assert "internal error (ZeroDivisionError" in emlrp("solve case.json --solver faulty", 1).stderr


def test_cases_are_listed_copied_and_protected():
    assert "tiny" in emlrp("cases").stdout
    emlrp("cases tiny mine")
    assert read("mine").sites.ids == read("tiny").sites.ids
    assert "exists already" in emlrp("cases tiny mine", 2).stderr
    assert "is an input" in emlrp("solve mine --out mine/sites.csv", 2).stderr
    assert "one of the case's tables" in emlrp("solve mine --out mine/roads.csv", 2).stderr


def test_generate_is_seeded():
    for name in ("a.json", "b.json"):
        emlrp(f"generate --sites 7 --depots 2 --seed 3 --out {name}")
    assert Path("a.json").read_text() == Path("b.json").read_text()
    assert len(read("a.json").sites) == 7
    emlrp("generate --out a.json", 2)


def test_an_exported_program_solves_to_the_cases_optimum():
    emlrp("export tiny --out tiny.mps")
    case, program = (
        json.loads(emlrp(f"solve {name} --solver highs --json").stdout)
        for name in ("tiny", "tiny.mps")
    )
    assert case["status"] == program["status"] == "optimal"
    assert program["objective"] == pytest.approx(case["objective"])
    assert "is for cases" in emlrp("solve tiny.mps --max-depots 1", 2).stderr


def test_solvers_lists_every_method_with_what_it_supports():
    listed = {row["name"]: row for row in json.loads(emlrp("solvers --json").stdout)["solvers"]}
    assert all("proves" in listed[name] for name in registry.BUILT_IN)
    assert not listed["cpsat"]["continuous"]
    assert "steps" in emlrp("solvers implicit").stdout


def test_help_loads_no_heavy_library():
    code = "import sys, emlrp.cli; emlrp.cli.application(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "scipy", "numba", "pandas", "matplotlib", "jinja2"} & set(loaded)


def test_solving_a_tiny_case_does_not_load_numba():
    code = "import sys, emlrp; emlrp.Model(emlrp.read('tiny')).solve(); print(*sys.modules)"
    assert "numba" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
@pytest.mark.parametrize("module", ["typer", "emlrp.cli.solve", "numpy"])
@pytest.mark.parametrize("wrapped", [False, True])
def test_a_signal_during_an_import_gives_a_plain_message(name, module, wrapped):
    code = f"""
import signal, sys
class Finder:
    def find_spec(self, name, *_):
        try:
            name == {module!r} and signal.raise_signal(signal.{name})
        except KeyboardInterrupt as error:
            raise ImportError("initialization failed") if {wrapped} else error
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.meta_path.insert(0, Finder())
from emlrp.cli import main
main()
"""
    command = [sys.executable, "-c", code, "solve", "case.json"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (1, "emlrp: interrupted before there was a result\n")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_the_best_plan_and_native_output_stays_off_standard_output(number):
    shutil.copy(__file__, "scripted.py")
    code = "import scripted as s, emlrp.cli; s.registry.register('s', s.Stubborn); emlrp.cli.main()"
    arguments = ["solve", "case.json", "--solver", "s", "--json", "--out", "plan.json"]
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [sys.executable, "-c", code, *arguments], env=environment, **pipes
    ) as child:
        assert "searching\n" in child.stderr
        child.send_signal(number)
        printed = json.loads(child.communicate(timeout=60)[0])
    assert child.returncode == 0
    assert (printed["stopped_by"], printed["objective"]) == ("interrupt", COST)
    assert json.loads(Path("plan.json").read_text()) == printed
