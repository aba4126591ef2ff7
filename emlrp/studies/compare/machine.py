"""The hardware and software on which a run was made."""

import hashlib
import os
import platform
import sys
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

import emlrp
from emlrp.solvers.limits import usable_cores

_LIBRARIES = ("numpy", "scipy", "numba", "deap", "ortools", "highspy", "pulp")
_OUTPUT_ONLY = ("cli", "report")


@cache
def code_version() -> str:
    """Return the release, and a digest of the code and libraries that decide a run's outcome."""
    package, state = Path(emlrp.__file__).parent, hashlib.sha256(libraries().encode())
    for path in sorted(package.rglob("*.py")):
        if path.relative_to(package).parts[0] not in _OUTPUT_ONLY:
            state.update(path.read_bytes())
    return f"{emlrp.__version__} (build {state.hexdigest()[:8]})"


@cache
def libraries() -> str:
    """Return the names and versions of the numerical libraries."""
    return ", ".join(f"{name} {version(name)}" for name in _LIBRARIES)


@cache
def description() -> dict[str, str]:
    """Return the software and hardware, by heading."""
    return {
        "emlrp": code_version(),
        "Libraries": f"Python {platform.python_version()}, {libraries()}",
        "Hardware": f"{_processor()}, {usable_cores()} usable cores{_memory()}",
        "System": f"{platform.system()} {platform.machine()}",
    }


def peak_memory_mb() -> float | None:
    """Return the peak memory of this process or of a finished child, or None on Windows."""
    if sys.platform == "win32":
        return None
    import resource

    peaks = (
        resource.getrusage(w).ru_maxrss for w in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
    return max(peaks) / (2**20 if sys.platform == "darwin" else 2**10)


def _processor() -> str:
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


def _memory() -> str:
    if sys.platform == "win32":
        return ""
    return f", {os.sysconf('SC_PHYS_PAGES') * os.sysconf('SC_PAGE_SIZE') / 2**30:.0f} GB"
