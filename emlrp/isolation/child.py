"""The parent's side: start a child, call it, keep it for another call, and end it."""

import atexit
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from emlrp.isolation.link import Crashed, cause_of_death, kill_family, read, write

T = TypeVar("T")

_BOOT = "import sys; sys.path[:] = sys.argv[2:]; import emlrp.isolation.inside as i; i.serve()"
_WATCH_SECONDS = 0.05
IDLE_SECONDS = 3.0


class Child:
    """A child process and its descendants. It takes one call at a time."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="emlrp-"))  # removed with the child
        self._inbox: SimpleQueue[bytes | None] = SimpleQueue()
        with (self.folder / "printed").open("ab") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _BOOT, self.folder, *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
                start_new_session=True,  # a terminal's Ctrl-C reaches only the parent
            )
        threading.Thread(target=read, args=(self._process.stdout, self._inbox), daemon=True).start()

    def call(
        self,
        function: Callable[..., T],
        *arguments: Any,
        watch: Callable[[], None] = lambda: None,
        listen: Callable[[Any], None] = lambda _: None,
    ) -> T:
        """Call a function in the child. `listen` gets what the function passes to `tell`.

        `watch` is called many times a second. Any exception from it ends the child.
        """
        try:
            with suppress(OSError):  # a dead child is reported below
                write(self._process.stdin, (function, arguments))
            kind, content = self._await_answer(watch, listen)
        except BaseException:
            self.close()
            raise
        if kind == "error":
            raise content
        return content

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def interrupt(self) -> None:
        """Send SIGINT, which libraries in the child may obey. Its Python code ignores it."""
        if sys.platform != "win32":
            with suppress(OSError):
                os.killpg(self._process.pid, signal.SIGINT)

    def close(self) -> None:
        if self.folder.exists():
            kill_family(self._process.pid)
        self._process.wait()
        with suppress(OSError):
            self._process.stdin.close()  # type: ignore[union-attr]
        shutil.rmtree(self.folder, ignore_errors=True)

    def _await_answer(
        self, watch: Callable[[], None], listen: Callable[[Any], None]
    ) -> tuple[str, Any]:
        while True:
            with suppress(Empty):
                message = self._inbox.get(timeout=_WATCH_SECONDS)
                if message is None:
                    raise Crashed(cause_of_death(self._process.wait(), self.folder))
                kind, content = pickle.loads(message)
                if kind != "news":
                    return kind, content
                listen(content)
            watch()


class Spares:
    """Idle children, kept for a few seconds so that the next call need not start a new one."""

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
