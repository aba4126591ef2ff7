"""Runs a comparison, showing its progress and saving each run as it ends."""

import json
import shutil
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import platformdirs
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from emlrp.errors import InputError
from emlrp.files import whole_file
from emlrp.instance.digest import digest
from emlrp.model import Model
from emlrp.solvers import executors
from emlrp.solvers.limits import usable_cores
from emlrp.studies.compare import recipe as recipes
from emlrp.studies.compare.best_known import best_known_values
from emlrp.studies.compare.cases import MODEL_OPTIONS, gather_cases
from emlrp.studies.compare.comparison import Comparison
from emlrp.studies.compare.methods import gather_methods
from emlrp.studies.compare.row import Row, pack
from emlrp.studies.compare.task import RunTask, abandoned, code_version, perform, spares
from emlrp.wording import counted, duration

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


_SECONDS_BETWEEN_LINES = 10


def compare(
    cases: Any = None,
    solvers: Any = None,
    *,
    recipe: str | Path | None = None,
    time_limit: float | None = None,
    iterations: int | None = None,
    seeds: int | Iterable[int] | None = None,
    threads: int | None = None,
    objective: Any = None,
    uncertainty: str | None = None,
    vehicles: int | None = None,
    max_depots: int | None = None,
    rules: str | None = None,
    best_known: str | Path | Mapping[str, float] | None = None,
    store: str | Path | None = None,
    executor: Any = None,
    scheduler: str | None = None,
    jobs: int | None = None,
    progress: bool = True,
    on_row: Callable[[Row], None] | None = None,
) -> Comparison:
    """Run every solver on every case with every seed. Ctrl-C returns the runs so far.

    Args:
        cases: Models, instances, programs, paths, folders or globs; or the path of a recipe.
        solvers: Names, presets, solver objects or variants, in a list, a dict or "a,b".
        recipe: A bundled recipe's name or a TOML file. The other arguments override it.
        time_limit, iterations, threads: For each run. By default, 10 seconds and one thread.
        seeds: A count or a list.
        objective, uncertainty, vehicles, max_depots, rules: Apply to every case.
        best_known: A dict of values by case, or a CSV file with `case` and `value`.
        store: A folder in which runs are kept, and reused while nothing that they depend on
            changes. Without one they are kept only until the study is complete.
        executor, scheduler: An executor, or a Dask scheduler's address, for the runs.
        jobs: The runs at a time on this machine. By default, the cores divided by `threads`.
        progress: Show progress on standard error.
        on_row: Is called with each run as it ends.

    Raises:
        InputError: An argument is invalid. It lists every problem.
    """
    given = {name: value for name, value in locals().items() if value is not None}
    if recipe is None and recipes.is_recipe(cases):
        recipe = given.pop("cases")
    settings = (recipes.read_recipe(recipe) if recipe else {}) | given
    study = _planned(settings)
    study = replace(study, command=recipes.command(given, recipe, [m.name for m in study.methods]))
    if jobs is not None and not (isinstance(jobs, int) and jobs > 0):
        raise InputError(f"jobs must be a whole number above 0, not {jobs!r}")
    threads = int(study.limits["threads"])
    jobs = jobs or max(1, usable_cores() // threads)
    tasks = _tasks(study)
    saved = Store.at(store) if store else Store.temporary(tasks)
    rows = {task: row for task in tasks if (row := _refusal(task) or saved.load(task))}
    reused = sum(bool(row.machine) for row in rows.values())
    waiting = [task for task in tasks if task not in rows]
    where, crowded = "the hardware below", False
    if waiting:
        with ExitStack() as stack:
            stack.callback(spares.close)
            pool = stack.enter_context(executors.pool(executor, scheduler, jobs))
            advance = stack.enter_context(progress_bar(len(tasks), len(rows), progress))
            where = pool.description
            crowded = executor is None and not scheduler and jobs * threads > usable_cores()
            _run(pool, waiting, saved, rows, [advance, *filter(None, [on_row])])
    if not store and len(rows) == len(tasks):
        shutil.rmtree(saved.folder, ignore_errors=True)
    not_run = {"status": "not_run", "reason": "The study was interrupted."}
    every = tuple(rows.get(task) or task.row(**not_run) for task in tasks)
    return replace(study, rows=every, ran_on=where, crowded=crowded, reused=reused)


def _planned(settings: Mapping[str, Any]) -> Comparison:
    """Return the study before any run. Raises `InputError` with every problem in it."""
    problems: list[str] = []

    def attempt(step: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return step(*arguments)
        except InputError as error:
            problems.extend(error.problems)
            return []

    options = {key: settings[key] for key in MODEL_OPTIONS if key in settings}
    limits = attempt(recipes.study_limits, settings)
    seeds = attempt(recipes.study_seeds, settings.get("seeds", 1))
    methods = attempt(gather_methods, settings.get("solvers", []))
    cases = attempt(gather_cases, settings.get("cases", []), options)
    known = attempt(best_known_values, cases, settings.get("best_known"))
    if (runs := len(cases) * len(methods) * len(seeds)) > recipes.MOST_RUNS:
        problems.append(f"that is {counted(runs, 'run')}; the limit is {recipes.MOST_RUNS:,}")
    if problems:
        raise InputError(*problems)
    instances = (case.problem.instance for case in cases if isinstance(case.problem, Model))
    inputs = [path for instance in instances for path in instance.sources]
    own = settings.get("best_known")
    return Comparison(
        inputs=[*inputs, Path(own)] if isinstance(own, str | Path) else inputs,
        cases=cases,
        methods=methods,
        seeds=seeds,
        limits=limits,
        best_known=known,
        title=str(settings.get("summary", "")),
    )


def _tasks(study: Comparison) -> list[RunTask]:
    token, cases = uuid.uuid4().hex, [replace(case, problem=None) for case in study.cases]
    return [
        RunTask(token, case, method, study.limits | {"seed": seed}, code_version())
        for case, method, seed in product(cases, study.methods, study.seeds)
    ]


def _refusal(task: RunTask) -> Row | None:
    reason = task.case.refusal or task.method.refusal
    return task.row(status="refused", reason=reason) if reason else None


def _run(
    pool: executors.Pool,
    tasks: list[RunTask],
    store: Store,
    rows: dict[RunTask, Row],
    listeners: list[Callable[[Row], None]],
) -> None:
    # By seed, so that an interrupted study covers every case. Large cases first balance the load.
    order = sorted(tasks, key=lambda task: (task.limits["seed"], -task.case.size))
    try:
        with closing(pool.completed(perform, order)) as ended:
            for task, future in ended:
                try:
                    row = future.result()
                except CancelledError:  # the scheduler is gone
                    return
                except Exception as error:  # a cluster lost the task, or could not load it
                    row = task.row(status="crashed", reason=f"{type(error).__name__}: {error}")
                store.save(task, row)
                rows[task] = row
                for listener in listeners:
                    listener(row)
    except KeyboardInterrupt:
        pass
    finally:
        abandoned.add(tasks[0].study)


@contextmanager
def progress_bar(total: int, reused: int, shown: bool) -> Iterator[Callable[[Row], None]]:
    """Yield the function to call after each run, which updates a bar or prints a line."""
    console, began = Console(stderr=True), time.monotonic()
    done, printed = reused, began
    live = shown and console.is_terminal and not console.is_jupyter

    def advance(_: Row) -> None:
        nonlocal done, printed
        done, now = done + 1, time.monotonic()
        left = (now - began) / (done - reused) * (total - done)
        spelt = f"{left:.0f} s" if left < 90 else duration(round(left / 60))
        words = f"{done:,} of {total:,} runs, about {spelt} left"
        bar.update(bar.task_ids[0], completed=done, description=words)
        if shown and not live and done < total and now - printed > _SECONDS_BETWEEN_LINES:
            printed = now
            print(words, file=sys.stderr)

    columns = BarColumn(), TextColumn("{task.description}  (Ctrl-C stops)")
    with Progress(*columns, console=console, transient=True, disable=not live) as bar:
        bar.add_task(f"{done:,} of {total:,} runs", total=total, completed=done)
        yield advance
