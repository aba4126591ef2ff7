"""A folder with a file for each finished run, named by all that the run depends on."""

import json
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import platformdirs

from emlrp.errors import InputError
from emlrp.files import whole_file
from emlrp.instance.digest import digest
from emlrp.studies.compare.row import Row, pack
from emlrp.studies.compare.task import Task

FORMAT = 2


@dataclass(frozen=True)
class Store:
    folder: Path

    @classmethod
    def at(cls, folder: str | Path) -> "Store":
        try:
            Path(folder).mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise InputError(f"{folder}: cannot hold runs: {error.strerror}") from error
        return cls(Path(folder))

    @classmethod
    def passing(cls, tasks: list[Task]) -> "Store":
        """For a study that names no folder: one that the same study would find again."""
        name = digest([task.key for task in tasks])
        try:
            return cls.at(platformdirs.user_cache_path("emlrp") / "studies" / name)
        except InputError:
            return cls.at(tempfile.mkdtemp(prefix="emlrp-"))

    def load(self, task: Task) -> Row | None:
        """The saved run, unless it crashed, which may have been the machine's fault."""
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

    def save(self, task: Task, row: Row) -> None:
        fields = {name: value for name, value in vars(row).items() if name != "packed"}
        with whole_file(self._path(task)) as draft:
            self.folder.mkdir(exist_ok=True)  # a twin of this study may have finished meanwhile
            draft.write_text(json.dumps({"format": FORMAT, "run": fields, "result": row.result}))

    def _path(self, task: Task) -> Path:
        return self.folder / f"{task.key}.json"
