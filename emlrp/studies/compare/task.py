"""One run, in a process of its own. Whatever befalls it, the outcome is a row."""

import time
from dataclasses import dataclass
from functools import partial
from typing import Any

from emlrp.errors import FailedCheck, InputError, Refused
from emlrp.instance.digest import digest
from emlrp.isolation import CAN_FORK, Crashed, Spares, forked
from emlrp.studies.compare import timed
from emlrp.studies.compare.cases import Case
from emlrp.studies.compare.machine import description
from emlrp.studies.compare.methods import Method
from emlrp.studies.compare.row import Row
from emlrp.studies.compare.starts import without_start

spares = Spares()
abandoned: set[str] = set()  # studies whose runs on this machine are to end at once


@dataclass(frozen=True, eq=False)
class Task:
    study: str
    case: Case  # without its problem, which travels as bytes
    method: Method
    limits: dict[str, Any]  # time_limit, iterations, seed and threads
    version: str

    @property
    def key(self) -> str:
        return digest(
            self.case.fingerprint, self.method.fingerprint, repr(self.limits), self.version
        )

    def row(self, **fields: Any) -> Row:
        return Row(case=self.case.name, method=self.method.name, seed=self.limits["seed"], **fields)


class _Overdue(Exception):
    pass


def perform(task: Task) -> Row:
    """Runs wherever the executor puts it, and needs nothing but the task."""
    row = partial(task.row, machine=description())
    child, began = spares.take(), time.monotonic()
    deadline = began + timed.SETUP_SECONDS

    def listen(seconds_allowed: float) -> None:
        nonlocal deadline
        deadline = time.monotonic() + seconds_allowed

    def watch() -> None:
        if time.monotonic() > deadline or task.study in abandoned:
            raise _Overdue

    try:
        fields = child.call(_in_child, task, watch=watch, listen=listen)
    except _Overdue:
        return row(status="timed_out", reason="It ran far past the time limit and was stopped.")
    except Crashed as error:
        child.close()
        return row(status="crashed", reason=str(error))
    except BaseException:
        child.close()
        raise
    if CAN_FORK:
        spares.put_back(child)
    else:
        child.close()
    return without_start(row(**fields))


def _in_child(task: Task) -> dict[str, Any]:
    if not CAN_FORK:
        return _fields(task)
    timed.import_libraries()
    return forked(partial(_fields, task))


def _fields(task: Task) -> dict[str, Any]:
    try:
        return timed.run(task.case.pickled, task.method.pickled, task.limits)
    except (Refused, InputError) as error:
        return {"status": "refused", "reason": str(error)}
    except FailedCheck as error:
        return {"status": "failed_check", "reason": " ".join(str(error).split())}
