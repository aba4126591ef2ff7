"""Calls functions in a child process that can always be stopped, and never outlives its parent.

The child is a fresh interpreter, not a `multiprocessing` one, so it needs no `__main__` guard and
starts from notebooks, threads and daemonic workers alike. Whatever it prints goes to a log.
"""

import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO, Any, TypeVar

import cloudpickle

from emlrp.errors import EmlrpError

T = TypeVar("T")

_BOOT = "import sys; sys.path[:] = sys.argv[2:]; import emlrp.isolation as i; i.serve(sys.argv[1])"
_WATCH_SECONDS = 0.05


class Crashed(EmlrpError):
    """The child died, or the function raised something unforeseen."""


class Child:
    """One process, with all that it starts in turn. It takes one call at a time."""

    def __init__(self, environment: Mapping[str, str] | None = None) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="emlrp-"))  # removed with the child
        self._inbox: SimpleQueue[bytes | None] = SimpleQueue()
        with (self.folder / "printed").open("ab") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _BOOT, self.folder, *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env={**os.environ, **(environment or {})},
                start_new_session=True,  # a terminal's Ctrl-C reaches only the parent
            )
        threading.Thread(
            target=_read, args=(self._process.stdout, self._inbox), daemon=True
        ).start()

    def call(
        self,
        function: Callable[..., T],
        *arguments: Any,
        watch: Callable[[], None] = lambda: None,
        listen: Callable[[Any], None] = lambda _: None,
    ) -> T:
        """The function's value. `listen` gets what the function passes to `tell`.

        `watch` is called many times a second. Any exception from it ends the child.
        """
        try:
            with suppress(OSError):  # a dead child is reported below
                _write(self._process.stdin, (function, arguments))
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
        """Press Ctrl-C for the libraries and programs that listen for it. Python code does not."""
        if sys.platform != "win32":
            with suppress(OSError):
                os.killpg(self._process.pid, signal.SIGINT)

    def close(self) -> None:
        if self.folder.exists():
            _kill_family(self._process.pid)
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
                    raise Crashed(self._cause_of_death())
                kind, content = pickle.loads(message)
                if kind != "news":
                    return kind, content
                listen(content)
            watch()

    def _cause_of_death(self) -> str:
        code = self._process.wait()
        how = f"signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exit status {code}"
        last = (self.folder / "printed").read_text(errors="replace").strip().splitlines()[-1:]
        return ": ".join([f"the process ended with {how}", *last])


def tell(news: Any) -> None:
    """In a child: send something to the caller's `listen`, from any thread."""
    _answer("news", news)


def scratch() -> Path:
    """In a child: a folder for files that are to vanish with it."""
    return _folder


def serve(folder: str) -> None:
    """The child's whole life."""
    global _folder, _to_parent
    _folder = Path(folder)
    signal.signal(signal.SIGINT, lambda *_: None)
    from_parent, _to_parent = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    calls: SimpleQueue[bytes | None] = SimpleQueue()
    threading.Thread(target=_read_until_orphaned, args=(from_parent, calls), daemon=True).start()
    while True:
        if (call := calls.get()) is None:
            continue  # the reading thread is about to end the process
        try:
            function, arguments = pickle.loads(call)
            _answer("value", function(*arguments))
        except EmlrpError as error:
            _answer("error", error)
        except Exception as error:
            _answer("error", Crashed(f"{type(error).__name__}: {error}"))


_folder: Path
_to_parent: IO[bytes]
_answering = threading.Lock()


def _answer(kind: str, content: Any) -> None:
    with _answering, suppress(BrokenPipeError):
        _write(_to_parent, (kind, content))


def _write(pipe: Any, message: Any) -> None:
    # Wrapped twice, so that the reading thread moves bytes and imports nothing.
    pickle.dump(cloudpickle.dumps(message), pipe)
    pipe.flush()


def _read(pipe: IO[bytes], inbox: "SimpleQueue[bytes | None]") -> None:
    with pipe, suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            inbox.put(pickle.load(pipe))
    inbox.put(None)


def _read_until_orphaned(pipe: IO[bytes], calls: "SimpleQueue[bytes | None]") -> None:
    _read(pipe, calls)
    shutil.rmtree(_folder, ignore_errors=True)
    _kill_family(os.getpid())


def _kill_family(leader: int) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/f", "/t", "/pid", str(leader)], capture_output=True)
    else:
        with suppress(OSError):
            os.killpg(leader, signal.SIGKILL)
