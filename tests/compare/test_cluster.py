"""A real Dask scheduler and two workers, on loopback."""

import json
import os
import socket
import subprocess
import sys

import psutil
import pytest
from plug_ins import Shuttle
from processes import wait_until, wait_until_gone

import emlrp
from emlrp.solvers import executors

distributed = pytest.importorskip("distributed")
LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]


@pytest.fixture
def dask(tmp_path):
    """Starts `dask` commands in an empty folder, where they cannot import the tests' solver."""
    started = []

    def start(*words):
        command = [sys.executable, "-m", "dask", *words, *LOOPBACK]
        environment = os.environ | {"PYTHONPATH": "", "DASK_TEMPORARY_DIRECTORY": str(tmp_path)}
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        started.append(subprocess.Popen(command, cwd=tmp_path, env=environment, **quiet))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


def outcomes(study):
    kept = ("case", "method", "seed", "status", "objective", "bound", "nodes")
    return [([getattr(row, name) for name in kept], row.result["routes"]) for row in study.rows]


def test_a_cluster_that_loses_a_worker_gives_the_local_rows(dask, tmp_path, monkeypatch):
    file, diary, gate = tmp_path / "scheduler.json", tmp_path / "diary", tmp_path / "gate"
    diary.mkdir()
    dask("scheduler", "--port", "0", "--scheduler-file", str(file))
    wait_until(lambda: file.exists() and file.read_text().endswith("}"))
    address = json.loads(file.read_text())["address"]
    workers = [dask("worker", address, "--nthreads", "1", "--no-nanny") for _ in range(2)]
    with distributed.Client(address) as client:
        client.wait_for_workers(2, timeout=90)

    def end_a_worker_in_mid_run():
        wait_until(lambda: any(diary.glob("3-*")))
        run = psutil.Process(int(next(diary.glob("3-*")).name[2:]))
        victim = next(w for w in workers if w.pid in [parent.pid for parent in run.parents()])
        victim.kill()
        wait_until_gone([run])
        gate.touch()

    case = emlrp.generate(6, 2, seed=1)
    solvers = [Shuttle(diary=str(diary), gate=str(gate)), "scip", "ga"]
    with executors.pool(jobs=1) as aside:
        ended = aside.executor.submit(end_a_worker_in_mid_run)
        remote = emlrp.compare(case, solvers, iterations=500, seeds=3, scheduler=address)
        ended.result()
    assert len(list(diary.glob("3-*"))) == 2
    assert outcomes(remote) == outcomes(emlrp.compare(case, solvers, iterations=500, seeds=3))

    for worker in workers:
        worker.kill()
    monkeypatch.setattr(executors, "NO_WORKER_SECONDS", 0.5)
    with pytest.raises(emlrp.Refused, match="no worker"):
        emlrp.compare(case, "scip", scheduler=address, store=tmp_path / "runs")


def test_a_scheduler_that_does_not_answer(monkeypatch, tmp_path):
    monkeypatch.setattr(executors, "CONNECT_SECONDS", 0.3)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(emlrp.InputError, match=f"no Dask scheduler answers at {address}"):
            emlrp.compare("tiny", "highs", scheduler=address, store=tmp_path)
