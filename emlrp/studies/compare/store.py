"""A folder with a file for each finished run, named by all that the run depends on."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

from emlrp.errors import InputError
from emlrp.files import whole_file
from emlrp.studies.compare.row import Row, pack
from emlrp.studies.compare.task import Task

FORMAT = 1


@dataclass(frozen=True)
class Store:
    folder: Path

    def create(self) -> None:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{self.folder}: cannot hold runs: {error.strerror}") from error

    def load(self, task: Task) -> Row | None:
        """The saved run, unless it crashed, which may have been the machine's fault."""
        try:
            saved = json.loads(self._path(task).read_bytes())
            fields = saved["run"] | {"trace": tuple(map(tuple, saved["run"]["trace"]))}
            row = Row(**fields, packed=pack(saved["result"]))
        except (OSError, ValueError, KeyError, TypeError):
            return None
        if row.status == "crashed" or row.machine.get("emlrp") != task.version:
            return None
        return replace(row, case=task.case.name, method=task.method.name)

    def save(self, task: Task, row: Row) -> None:
        fields = {name: value for name, value in vars(row).items() if name != "packed"}
        self.create()
        with whole_file(self._path(task)) as draft:
            draft.write_text(json.dumps({"format": FORMAT, "run": fields, "result": row.result}))

    def _path(self, task: Task) -> Path:
        return self.folder / f"{task.key}.json"
