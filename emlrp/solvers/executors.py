"""Where a study's tasks run: on this machine's cores, in the user's executor, or on Dask."""

import time
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

from emlrp.errors import InputError, Refused
from emlrp.solvers.limits import usable_cores

T = TypeVar("T")
R = TypeVar("R")

CONNECT_SECONDS = 10
NO_WORKER_SECONDS = 60
_MOST_SUBMITTED = 1024


@dataclass(frozen=True)
class Pool:
    executor: Executor
    description: str
    client: Any = None  # Dask's, if the executor is

    def completed(
        self, function: Callable[[T], R], tasks: Iterable[T]
    ) -> Generator[tuple[T, "Future[R]"], None, None]:
        """Yield each task with its future, as it ends. Closing the iterator cancels the rest."""
        submitted: dict[Future[R], T] = {}
        waiting, staffed_at = iter(tasks), time.monotonic()
        try:
            while True:
                for task in islice(waiting, _MOST_SUBMITTED - len(submitted)):
                    submitted[self.executor.submit(function, task)] = task
                if not submitted:
                    return
                done = wait(submitted, timeout=0.5, return_when=FIRST_COMPLETED).done
                if done or self._staffed():
                    staffed_at = time.monotonic()
                elif time.monotonic() - staffed_at > NO_WORKER_SECONDS:
                    raise Refused(f"{self.description} has had no worker for a minute")
                for future in done:
                    yield submitted.pop(future), future
        finally:
            for future in submitted:
                future.cancel()

    def _staffed(self) -> bool:
        """Return whether a worker is left. Without one, Dask leaves tasks pending for ever."""
        try:
            return self.client is None or bool(self.client.nthreads())
        except OSError:
            return False


@contextmanager
def pool(
    executor: Any = None, scheduler: str | None = None, jobs: int | None = None
) -> Iterator[Pool]:
    """Yield a pool on an `Executor` or a Dask `Client`, which is left open.

    `scheduler` is a Dask scheduler's address. With neither, `jobs` threads run the tasks, which
    is parallel because kernels release the GIL and libraries run in child processes.
    """
    if executor is not None and scheduler is not None:
        raise InputError("give an executor or a scheduler's address, not both")
    if scheduler is not None:
        with _connect(scheduler) as client:
            yield _dask_pool(client)
    elif hasattr(executor, "get_executor"):
        yield _dask_pool(executor)
    elif type(executor).__name__ == "ClientExecutor":
        yield Pool(executor, "a Dask cluster", executor._client)
    elif isinstance(executor, Executor):
        yield Pool(executor, f"a {type(executor).__name__}")
    elif executor is None:
        jobs = jobs or usable_cores()
        threads = ThreadPoolExecutor(jobs, thread_name_prefix="emlrp-study")
        try:
            yield Pool(threads, f"this machine, {jobs} at a time")
        finally:
            threads.shutdown(cancel_futures=True)
    else:
        raise InputError(f"executor must be an Executor or a Dask Client, not {executor!r}")


def _dask_pool(client: Any) -> Pool:
    # Dask would otherwise merge equal calls into one.
    return Pool(client.get_executor(pure=False), "a Dask cluster", client)


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise Refused("a scheduler needs Dask: pip install distributed") from error
    if not address.strip():  # Dask would start a cluster of its own
        raise InputError("the scheduler's address is empty")
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from error
