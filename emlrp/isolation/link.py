"""What parent and child share: messages over a pipe, and the ways in which a child ends."""

import os
import pickle
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Any

import cloudpickle

from emlrp.errors import EmlrpError

_KILL_SECONDS = 3.0


class Crashed(EmlrpError):
    """The child died, or the function raised something unforeseen."""


def write(pipe: Any, message: Any) -> None:
    # Wrapped twice, so that the reading thread moves bytes and imports nothing.
    pickle.dump(cloudpickle.dumps(message), pipe)
    pipe.flush()


def read(pipe: IO[bytes], inbox: "SimpleQueue[bytes | None]") -> None:
    """Move messages to the inbox, then None when the other end is gone."""
    with pipe, suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            inbox.put(pickle.load(pipe))
    inbox.put(None)


def cause_of_death(code: int, folder: Path) -> str:
    how = f"signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exit status {code}"
    last = (folder / "printed").read_text(errors="replace").strip().splitlines()[-1:]
    return ": ".join([f"the process ended with {how}", *(line[:200] for line in last)])


def kill_family(leader: int) -> None:
    """End a process and its descendants. If Windows' `taskkill` fails, end the process alone."""
    if sys.platform == "win32":
        command, quiet = ["taskkill", "/f", "/t", "/pid", str(leader)], subprocess.DEVNULL
        try:
            subprocess.run(command, stdout=quiet, stderr=quiet, timeout=_KILL_SECONDS, check=True)
        except (OSError, subprocess.SubprocessError):
            with suppress(OSError):
                os.kill(leader, signal.SIGTERM)
    else:
        with suppress(OSError):
            os.killpg(leader, signal.SIGKILL)
