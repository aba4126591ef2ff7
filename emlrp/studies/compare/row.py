"""One run of a comparison, and the folder in which finished runs are saved."""

import json
import tempfile
import zlib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import platformdirs

from emlrp.errors import InputError
from emlrp.files import whole_file
from emlrp.instance.digest import digest
from emlrp.studies.compare.task import RunTask
from emlrp.tolerances import agree
from emlrp.wording import number

Trace = tuple[tuple[float, float], ...]

_START_MAKERS = ("greedy", "ga")


@dataclass(frozen=True, kw_only=True)
class Row:
    """The outcome of one method on one case with one seed."""

    case: str
    method: str
    seed: int
    # That of a result, or start_only, refused, timed_out, crashed, failed_check or not_run.
    status: str
    reason: str = ""  # why there is no plan, or what else the solver had to say
    stopped_by: str = ""
    objective: float | None = None
    bound: float | None = None
    below_min_share: float = 0.0
    shortage: float = 0.0  # deprivation or unmet weight, whichever the case minimises
    unmet_weight: float = 0.0
    fair_share: float = 0.0
    seconds: float | None = None
    time_to_best: float | None = None
    nodes: int | None = None
    iterations: int | None = None
    memory_mb: float | None = None
    trace: Trace = field(default=(), repr=False)  # seconds, and the best objective by then
    machine: dict[str, str] = field(default_factory=dict, repr=False)
    packed: bytes = field(default=b"", repr=False)  # the result, compressed to save memory

    @property
    def result(self) -> dict[str, Any] | None:
        """The run's result, as `emlrp solve --json` prints it."""
        return json.loads(zlib.decompress(self.packed)) if self.packed else None


def pack(result: dict[str, Any] | None) -> bytes:
    """Return a result's record, compressed."""
    return zlib.compress(json.dumps(result).encode(), 1) if result else b""


def without_start(row: Row) -> Row:
    """Return the row, without its plan if that is a start that another method made.

    A start that the method proved optimal counts, from the time of the proof.
    """
    result = row.result or {}
    stats, objective = result.get("stats", {}), row.objective
    if objective is None or "assisted_by" not in stats:
        return row
    makers = [
        stage["method"]
        for stage in stats["stages"]
        if stage["method"] in _START_MAKERS and stage["method"] != result["solver"]
        if stage["value"] is not None and agree(stage["value"], objective)
    ]
    if not makers:
        return row
    if row.status == "optimal":
        return replace(row, time_to_best=row.seconds, trace=((row.seconds or 0.0, objective),))
    reason = f"It did not improve on the start that {makers[0]} gave it, of {number(objective)}."
    return replace(
        row, status="start_only", reason=reason, objective=None, time_to_best=None, trace=()
    )


FORMAT = 2


@dataclass(frozen=True)
class Store:
    """The saved runs in one folder."""

    folder: Path

    @classmethod
    def at(cls, folder: str | Path) -> "Store":
        """Return the store in a folder, creating that. Raises `InputError` if unwritable."""
        try:
            Path(folder).mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise InputError(f"{folder}: cannot hold runs: {error.strerror}") from error
        return cls(Path(folder))

    @classmethod
    def temporary(cls, tasks: list[RunTask]) -> "Store":
        """Return a store in the cache folder, which the same tasks would find again."""
        name = digest([task.key for task in tasks])
        try:
            return cls.at(platformdirs.user_cache_path("emlrp") / "studies" / name)
        except InputError:
            return cls.at(tempfile.mkdtemp(prefix="emlrp-"))

    def load(self, task: RunTask) -> Row | None:
        """Return the saved run, or None if there is none, it is outdated or it crashed."""
        try:
            saved = json.loads(self._path(task).read_bytes())
            fields = saved["run"] | {"trace": tuple(map(tuple, saved["run"]["trace"]))}
            row = Row(**fields, packed=pack(saved["result"]))
        except (OSError, ValueError, KeyError, TypeError):
            return None
        if saved.get("format") != FORMAT:  # its plan was ranked by other goals
            return None
        if row.status == "crashed" or row.machine.get("emlrp") != task.version:
            return None
        return replace(row, case=task.case.name, method=task.method.name)

    def save(self, task: RunTask, row: Row) -> None:
        """Write a finished run."""
        fields = {name: value for name, value in vars(row).items() if name != "packed"}
        with whole_file(self._path(task)) as draft:
            self.folder.mkdir(exist_ok=True)  # an identical study may have removed it meanwhile
            draft.write_text(json.dumps({"format": FORMAT, "run": fields, "result": row.result}))

    def _path(self, task: RunTask) -> Path:
        return self.folder / f"{task.key}.json"
