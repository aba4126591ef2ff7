"""A kernel cache that recovers from damaged files, and from folders that cannot be written."""

import pickle
import sys
import zlib
from contextlib import suppress
from functools import cache
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile, NullCache


class _CheckedFiles(IndexDataCacheFile):
    """Keeps a checksum with each kernel, since damaged machine code could crash the process."""

    def _save_data(self, name: str, data: Any) -> None:
        pickled = self._dump(data)
        super()._save_data(name, (zlib.crc32(pickled), pickled))

    def _load_data(self, name: str) -> Any:
        checksum, pickled = super()._load_data(name)
        return pickle.loads(pickled) if zlib.crc32(pickled) == checksum else None

    def _load_index(self) -> Any:
        try:
            return dict(super()._load_index())
        except Exception:  # unpickling damaged bytes can raise anything
            return {}


class _DiskCache(FunctionCache):
    def __init__(self, function: Any) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self._cache_path, self._impl.filename_base, stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(Exception):  # the kernel is then compiled, and its files are replaced
            return super().load_overload(sig, target_context)
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except OSError as error:
            _tell_unsaved(f"{self._cache_path}: {error.strerror}")


class _NoCache(NullCache):
    def save_overload(self, sig: Any, cres: Any) -> None:
        _tell_unsaved("no cache folder can be written")


@cache
def _tell_unsaved(cause: str) -> None:
    remedy = "Set NUMBA_CACHE_DIR to a folder that can be written, or every run will compile."
    print(f"The compiled code was not saved ({cause}). {remedy}", file=sys.stderr)


def cache_for(function: Any) -> Any:
    """Return the cache for a kernel: on disk if some folder can be written."""
    try:
        return _DiskCache(function)
    except RuntimeError:  # numba found no such folder
        return _NoCache()
