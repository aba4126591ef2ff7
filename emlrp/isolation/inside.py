"""The child's side."""

import os
import pickle
import shutil
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Any, TypeVar

import cloudpickle

from emlrp.errors import EmlrpError
from emlrp.isolation.link import Crashed, cause_of_death, kill_family, read, write

T = TypeVar("T")

CAN_FORK = sys.platform == "linux"  # macOS's own libraries do not survive a fork

_folder: Path
_to_parent: IO[bytes]
_sending = threading.Lock()


def tell(news: Any) -> None:
    """Send something to the caller's `listen`, from any thread."""
    _send("news", news)


def scratch() -> Path:
    """Return a folder that is removed when the child ends."""
    return _folder


def forked(function: Callable[[], T]) -> T:
    """Call a function in a fork of this child, so that the child's own state is unchanged."""
    answer = _folder / "answer"
    answer.unlink(missing_ok=True)
    os.truncate(_folder / "printed", 0)
    if not (copy := os.fork()):
        try:
            answer.write_bytes(cloudpickle.dumps(_outcome(function)))
            _sending.acquire()  # a known solution refutes the solver
        finally:
            os._exit(0)
    code = os.waitstatus_to_exitcode(os.waitpid(copy, 0)[1])
    if code or not answer.exists():
        raise Crashed(cause_of_death(code, _folder))
    kind, content = pickle.loads(answer.read_bytes())
    if kind == "error":
        raise content
    return content


def serve() -> None:
    """Run the child: perform each call from the parent, and send back its outcome."""
    global _folder, _to_parent
    _folder = Path(sys.argv[1])
    signal.signal(signal.SIGINT, lambda *_: None)
    from_parent, _to_parent = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    calls: SimpleQueue[bytes | None] = SimpleQueue()
    reader = threading.Thread(target=_read_until_orphaned, args=(from_parent, calls), daemon=True)
    reader.start()
    while call := calls.get():
        _send(*_outcome(_perform, call))
    reader.join()


def _perform(call: bytes) -> Any:
    function, arguments = pickle.loads(call)
    return function(*arguments)


def _outcome(function: Callable[..., Any], *arguments: Any) -> tuple[str, Any]:
    try:
        return "value", function(*arguments)
    except EmlrpError as error:
        return "error", error
    except BaseException as error:
        return "error", Crashed(f"{type(error).__name__}: {error}")


def _send(kind: str, content: Any) -> None:
    with _sending, suppress(BrokenPipeError):
        write(_to_parent, (kind, content))


def _read_until_orphaned(pipe: IO[bytes], calls: "SimpleQueue[bytes | None]") -> None:
    read(pipe, calls)
    shutil.rmtree(_folder, ignore_errors=True)
    kill_family(os.getpid())
