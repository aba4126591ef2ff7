"""Shares annealing runs among threads, and knows how many iterations are left."""

import math
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

import numpy as np

from emlrp import clock
from emlrp.solvers.run import Run, StoppedBy

T = TypeVar("T")
R = TypeVar("R")

FIRST_GUESS = 100_000  # iterations a second on a thread, until some have been timed
FIXED_WIDTH = 4
# However little time is left, a search makes this many iterations for each site, up to a most.
MINIMUM_PER_SITE, LARGEST_MINIMUM = 200, 10_000
MINIMUM_SECONDS = 3  # of processor time, after which that minimum no longer holds
DEFAULT_SECONDS = 50  # with no limit given, a search ends by then


class IterationBudget:
    """With `iterations` set, no choice depends on the clock or on the number of threads."""

    def __init__(self, run: Run, patience: int, sites: int) -> None:
        """`patience` is the number of iterations to plan with if the run has no limit."""
        self.run, self.patience = run, patience
        self.minimum = min(MINIMUM_PER_SITE * max(sites, 10), LARGEST_MINIMUM)
        self._minimum_until = clock.processor_time() + MINIMUM_SECONDS
        self.stop = np.zeros(1, np.uint8)
        self.spent = 0
        self.by_clock = run.iterations is None and run.time_limit < math.inf
        self.open_ended = run.iterations is None and not self.by_clock
        # How many runs go side by side.
        self.width = run.threads if self.by_clock else FIXED_WIDTH
        self._timed_iterations, self._timed_seconds = 0.0, 0.0
        self._timer, self._stage = np.zeros(1), self.progress(1.0)
        self._pool = ThreadPoolExecutor(run.threads, thread_name_prefix="emlrp-ga")

    def close(self) -> None:
        self.stop[0] = 1
        self._pool.shutdown(cancel_futures=True)

    def left(self) -> int:
        """Return the iterations to plan with."""
        if self.by_clock:
            guess = FIRST_GUESS * self.run.threads
            rate = (self._timed_iterations + 0.005 * guess) / (self._timed_seconds + 0.005)
            return max(int(self.run.remaining() * rate), self.minimum - self.spent)
        total = self.patience if self.run.iterations is None else self.run.iterations
        return max(0, total - self.spent)

    @property
    def paced(self) -> bool:
        """Whether stages follow the clock. They do not while the minimum outlasts the time left."""
        return self.by_clock and self.left() > self.minimum - self.spent

    def progress(self, share: float) -> Callable[[], float]:
        """Return a function for the progress of a stage that gets this share of what is left."""
        left = self.run.remaining if self.paced else self.left
        at_start = left() or 1
        return lambda: (1 - left() / at_start) / share

    def timer(self, share: float) -> np.ndarray:
        """Return an array in which `map` keeps the progress of such a stage for kernels to read."""
        self._timer, self._stage = np.zeros(1), self.progress(share)
        return self._timer

    def ended(self) -> StoppedBy | None:
        """Return why the search must end, if it must."""
        most = 2 * self.patience if self.open_ended else self.run.iterations
        return "iterations" if most is not None and self.spent >= most else self._must_stop()

    def _must_stop(self) -> StoppedBy | None:
        reason = self.run.must_stop()
        if self.open_ended and self.run.elapsed() > DEFAULT_SECONDS:
            reason = reason or "time_limit"
        owed = self.spent < self.minimum and clock.processor_time() < self._minimum_until
        return None if reason == "time_limit" and owed else reason

    def charge(self, iterations: int, seconds: float) -> None:
        """Count iterations that took so many seconds."""
        self.spent += iterations
        if iterations:
            # Recent runs weigh more, since iterations speed up as a plan settles.
            memory = math.exp(-seconds / max(0.3, self.run.elapsed() / 5))
            self._timed_iterations = memory * self._timed_iterations + iterations
            self._timed_seconds = memory * self._timed_seconds + seconds

    def map(self, function: Callable[[T], R], tasks: Iterable[T]) -> list[R]:
        """Return results in order. Once the run must stop, kernels end and waiting tasks drop."""
        futures = [self._pool.submit(function, task) for task in tasks]
        while wait(futures, timeout=0.02).not_done:
            self._timer[0] = self._stage()
            if self._must_stop():
                self.stop[0] = 1
                for future in futures[1:]:
                    future.cancel()
        return [future.result() for future in futures if not future.cancelled()]
