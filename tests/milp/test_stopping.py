"""Limits, Ctrl-C and clean-up."""

import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from milp_programs import knapsacks
from processes import wait_until_gone

from emlrp.isolation import link
from emlrp.solvers import solve
from emlrp.solvers.milp import workers
from emlrp.solvers.milp.job import Report

every_solver = pytest.mark.parametrize("solver", ["highs", "scip", "cpsat", "cbc"])
HARD = knapsacks(250, 30)

SCRIPT = """
import sys
from milp_programs import knapsacks
from emlrp.solvers import solve

def announce(progress):
    if progress.objective:
        print("found", file=sys.stderr, flush=True)

result = solve(knapsacks(250, 30), sys.argv[1], on_progress=announce)
print(result.status, result.stopped_by, result.bound < result.objective < 0)
"""


def solving_script(solver):
    """A script with no __main__ guard, once it has found a solution, and all that it started."""
    script = subprocess.Popen(
        [sys.executable, "-c", SCRIPT, solver],
        cwd=Path(__file__).parents[1],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
    assert script.stderr.readline() == "found\n"
    return script, psutil.Process(script.pid).children(recursive=True)


@every_solver
def test_ctrl_c_returns_the_best_so_far_and_prints_nothing(solver):
    script, started = solving_script(solver)
    script.send_signal(signal.SIGINT)
    printed, errors = script.communicate(timeout=60)
    assert printed == "feasible interrupt True\n"
    assert not errors.replace("found\n", "")
    wait_until_gone(started)


def test_nothing_outlives_a_killed_caller():
    script, started = solving_script("cbc")
    assert len(started) == 2  # the worker and CBC
    script.kill()
    script.communicate()
    wait_until_gone(started)


@every_solver
def test_a_time_limit_is_no_proof(solver):
    solve(knapsacks(5, 1), solver)
    result = solve(HARD, solver, time_limit=0.5, start=[0] * 250)
    assert (result.status, result.stopped_by) == ("feasible", "time_limit")
    assert result.bound < -105_085  # a solution's value
    assert all(bound is None or bound < -105_085 for _, _, bound in result.trace)


@every_solver
def test_a_node_limit_gives_the_same_answer_again(solver):
    first, again = (solve(knapsacks(40, 5), solver, iterations=5, seed=2) for _ in range(2))
    assert first.stopped_by == "iterations"
    assert first.values.tolist() == again.values.tolist()


def test_a_library_that_hangs_is_killed(monkeypatch):
    monkeypatch.setattr(workers, "_solve", lambda job: time.sleep(600))
    workers.spares.close()
    before = set(psutil.Process().children())
    result = solve(HARD, "scip", time_limit=0.1)
    assert (result.status, result.stopped_by) == ("unknown", "time_limit")
    assert set(psutil.Process().children()) <= before


def test_a_library_that_fails_is_a_note(monkeypatch):
    monkeypatch.setattr(workers, "_solve", lambda job: 1 / 0)
    result = solve(HARD, "highs")
    assert result.status == "unknown"
    assert result.notes == ("highs failed: ZeroDivisionError: division by zero",)


def test_threads_share_workers_which_then_end(monkeypatch):
    workers.spares.close()
    before = set(psutil.Process().children())
    monkeypatch.setattr("emlrp.isolation.child.IDLE_SECONDS", 1)
    cases = [knapsacks(6, 2, seed) for seed in range(12)]
    with ThreadPoolExecutor(2) as pool:
        together = list(pool.map(lambda case: solve(case, "scip").objective, cases))
    assert together == [solve(case, "scip").objective for case in cases]
    started = set(psutil.Process().children()) - before
    assert 1 <= len(started) <= 2
    wait_until_gone(started)


@pytest.mark.parametrize("claim", ["optimal", "no_optimum"])
def test_what_pulp_claims_after_an_interrupt_is_no_proof(monkeypatch, claim):
    pressed, values = Event(), np.zeros(len(HARD.cost))

    class Worker:
        def call(self, function, job, watch, listen):
            pressed.set()
            watch()
            return Report(claim=claim, values=values if claim == "optimal" else None, bound=0.0)

        interrupt = close = lambda self: None

    monkeypatch.setattr(workers.spares, "take", Worker)
    result = solve(HARD, "pulp:GLPK_CMD", interrupt=pressed)
    status = "feasible" if claim == "optimal" else "unknown"
    assert (result.status, result.stopped_by) == (status, "interrupt")


@pytest.mark.parametrize(
    "failure",
    [FileNotFoundError(), subprocess.CalledProcessError(1, ""), subprocess.TimeoutExpired("", 1)],
)
def test_a_worker_ends_even_if_taskkill_fails(monkeypatch, failure):
    def taskkill(*_, **options):
        assert options["timeout"] and options["check"]
        raise failure

    with subprocess.Popen([sys.executable, "-c", "import time; time.sleep(20)"]) as worker:
        monkeypatch.setattr(link, "sys", SimpleNamespace(platform="win32"))
        monkeypatch.setattr(subprocess, "run", taskkill)
        link.kill_family(worker.pid)
    assert worker.returncode != 0
