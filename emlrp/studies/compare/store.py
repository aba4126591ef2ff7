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
    def temporary(cls, tasks: list[Task]) -> "Store":
        """Return a store in the cache folder, which the same tasks would find again."""
        name = digest([task.key for task in tasks])
        try:
            return cls.at(platformdirs.user_cache_path("emlrp") / "studies" / name)
        except InputError:
            return cls.at(tempfile.mkdtemp(prefix="emlrp-"))

    def load(self, task: Task) -> Row | None:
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

    def save(self, task: Task, row: Row) -> None:
        """Write a finished run."""
        fields = {name: value for name, value in vars(row).items() if name != "packed"}
        with whole_file(self._path(task)) as draft:
            self.folder.mkdir(exist_ok=True)  # an identical study may have removed it meanwhile
            draft.write_text(json.dumps({"format": FORMAT, "run": fields, "result": row.result}))

    def _path(self, task: Task) -> Path:
        return self.folder / f"{task.key}.json"
