"""Runs jobs in workers, which are reused between solves in quick succession and then end."""

import threading
import time
from collections.abc import Callable
from importlib import import_module
from typing import Any

from emlrp.isolation import Spares
from emlrp.solvers.milp.job import Job, Report

_OVERRUN_SECONDS = 0.2  # past the deadline, a library is interrupted
_GRACE_SECONDS = 0.6  # after that, it is killed
_THROUGH_ORTOOLS = ("highs", "scip", "cpsat")

spares = Spares()


class _Overdue(Exception):
    pass


def work(job: Job, interrupt: threading.Event, listen: Callable[[Any], None]) -> None:
    """Run a job. `listen` gets each `Report` and each piece of log text as it arrives."""
    worker = spares.take()
    asked_at: float | None = None

    def watch() -> None:
        nonlocal asked_at
        if asked_at is None and (
            interrupt.is_set() or time.time() > job.deadline + _OVERRUN_SECONDS
        ):
            asked_at = time.time()
            if job.library == "highs":  # it ignores interrupts, and has sent its incumbents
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
        spares.put_back(worker)
    else:
        worker.close()
        if job.library not in _THROUGH_ORTOOLS and answer.claim != "stopped":
            answer = Report(values=answer.values)  # PuLP can call an interrupted run optimal
    listen(answer)


def _solve(job: Job) -> Report:
    through = "ortools" if job.library in _THROUGH_ORTOOLS else "pulp"
    return import_module(f"emlrp.solvers.milp.through_{through}").solve(job)
