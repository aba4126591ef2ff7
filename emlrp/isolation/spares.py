"""Children that wait a moment for another call, which saves starting a new one."""

import atexit
import os
import threading

from emlrp.isolation.child import Child

IDLE_SECONDS = 3.0


class Spares:
    def __init__(self) -> None:
        self._forget()
        atexit.register(self.close)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._forget)  # they stay the parent's

    def take(self) -> Child:
        with self._lock:
            while self._idle:
                child, timer = self._idle.popitem()
                timer.cancel()
                if child.alive:
                    return child
                child.close()
        return Child()

    def put_back(self, child: Child) -> None:
        timer = threading.Timer(IDLE_SECONDS, self._retire, [child])
        timer.daemon = True
        with self._lock:
            self._idle[child] = timer
            timer.start()

    def close(self) -> None:
        for child in list(self._idle):
            self._retire(child)

    def _retire(self, child: Child) -> None:
        with self._lock:
            if timer := self._idle.pop(child, None):
                timer.cancel()
                child.close()

    def _forget(self) -> None:
        self._lock = threading.Lock()
        self._idle: dict[Child, threading.Timer] = {}
