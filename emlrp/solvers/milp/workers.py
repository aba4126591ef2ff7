"""Runs jobs in workers, which are reused between solves in quick succession and then end."""

import atexit
import os
import threading
import time
from collections.abc import Callable
from importlib import import_module

from emlrp.isolation import Child
from emlrp.solvers.milp.job import Answer, Job

IDLE_SECONDS = 3.0
_OVERRUN_SECONDS = 0.2  # past the deadline, a library is interrupted
_GRACE_SECONDS = 0.6  # after that, it is killed

_idle: dict[Child, threading.Timer] = {}
_lock = threading.Lock()


class _Overdue(Exception):
    pass


def work(job: Job, interrupt: threading.Event, listen: Callable[[Answer], None]) -> None:
    """Run a job. `listen` gets each answer on the way, and the last if there is time for one."""
    worker = _take()
    asked_at: float | None = None

    def watch() -> None:
        nonlocal asked_at
        if asked_at is None and (
            interrupt.is_set() or time.time() > job.deadline + _OVERRUN_SECONDS
        ):
            asked_at = time.time()
            if job.library == "highs":  # it does not listen, and has already told what it has
                raise _Overdue
            worker.interrupt()
        if asked_at is not None and time.time() > asked_at + _GRACE_SECONDS:
            raise _Overdue

    try:
        answer = worker.call(_solve, job, watch=watch, listen=listen)
    except BaseException as error:
        worker.close()
        if asked_at is None or not isinstance(error, Exception):
            raise
        return
    if asked_at is None:
        _release(worker)
    else:
        worker.close()
    listen(answer)


@atexit.register
def close_idle() -> None:
    for worker in list(_idle):
        _retire(worker)


def _solve(job: Job) -> Answer:
    through = "ortools" if job.library in ("highs", "scip", "cpsat") else "pulp"
    return import_module(f"emlrp.solvers.milp.through_{through}").solve(job)


def _take() -> Child:
    with _lock:
        while _idle:
            worker, timer = _idle.popitem()
            timer.cancel()
            if worker.alive:
                return worker
            worker.close()
    return Child({"OPENBLAS_NUM_THREADS": "1"})


def _release(worker: Child) -> None:
    timer = threading.Timer(IDLE_SECONDS, _retire, [worker])
    timer.daemon = True
    with _lock:
        _idle[worker] = timer
        timer.start()


def _retire(worker: Child) -> None:
    with _lock:
        if timer := _idle.pop(worker, None):
            timer.cancel()
            worker.close()


def _forget() -> None:
    global _lock
    _lock = threading.Lock()
    _idle.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget)  # the workers are the parent's
