"""Runs lessons on all threads, and knows how many iterations are left."""

import math
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

import numpy as np

from emlrp.solvers.run import Run, StoppedBy

T = TypeVar("T")
R = TypeVar("R")

FIRST_GUESS = 100_000  # iterations a second on a thread, until some have been timed
FIXED_WIDTH = 4


class Budget:
    """With `iterations` set, no choice depends on the clock or on the number of threads."""

    def __init__(self, run: Run, patience: int) -> None:
        self.run, self.patience = run, patience
        self.stop = np.zeros(1, np.uint8)
        self.spent = 0
        self.by_clock = run.iterations is None and run.time_limit < math.inf
        self.open_ended = run.iterations is None and not self.by_clock
        # How many lessons run side by side.
        self.width = run.threads if self.by_clock else FIXED_WIDTH
        self._timed_iterations, self._timed_seconds = 0.0, 0.0
        self._timer, self._stage = np.zeros(1), self.progress(1.0)
        self._pool = ThreadPoolExecutor(run.threads, thread_name_prefix="emlrp-ga")

    def close(self) -> None:
        self.stop[0] = 1
        self._pool.shutdown(cancel_futures=True)

    def left(self) -> int:
        """Iterations to plan with. With no limit given, that is `patience` in all."""
        if self.by_clock:
            guess = FIRST_GUESS * self.run.threads
            rate = (self._timed_iterations + 0.005 * guess) / (self._timed_seconds + 0.005)
            return int(self.run.remaining() * rate)
        total = self.patience if self.run.iterations is None else self.run.iterations
        return max(0, total - self.spent)

    def progress(self, share: float) -> Callable[[], float]:
        """Tells how far a stage has come that begins now and gets this share of what is left."""
        left = self.run.remaining if self.by_clock else self.left
        at_start = left() or 1
        return lambda: (1 - left() / at_start) / share

    def timer(self, share: float) -> np.ndarray:
        """Holds the progress of such a stage for kernels to read, while `map` runs them."""
        self._timer, self._stage = np.zeros(1), self.progress(share)
        return self._timer

    def ended(self) -> StoppedBy | None:
        if self.run.iterations is not None and self.spent >= self.run.iterations:
            return "iterations"
        return self.run.must_stop()

    def charge(self, iterations: int, seconds: float) -> None:
        self.spent += iterations
        if iterations:
            # Recent runs weigh more, since iterations speed up as a plan settles.
            memory = math.exp(-seconds / max(0.3, self.run.elapsed() / 5))
            self._timed_iterations = memory * self._timed_iterations + iterations
            self._timed_seconds = memory * self._timed_seconds + seconds

    def map(self, function: Callable[[T], R], tasks: Iterable[T]) -> list[R]:
        """In order. Once the run must stop, kernels return early and waiting tasks are dropped."""
        futures = [self._pool.submit(function, task) for task in tasks]
        while wait(futures, timeout=0.02).not_done:
            self._timer[0] = self._stage()
            if self.run.must_stop():
                self.stop[0] = 1
                for future in futures[1:]:
                    future.cancel()
        return [future.result() for future in futures if not future.cancelled()]
