"""Kernels and their parts: references, linking, the cache, and the plain Python mode."""

import os
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest
from numba import njit
from numba.core import caching

from emlrp.compiled import inline, kernel, step
from emlrp.compiled.plain import checked_copy
from emlrp.compiled.reference import pack, unpacker


@dataclass
class Inner:
    flag: bool
    total: float
    cells: np.ndarray


@dataclass
class Outer:
    count: int
    inner: Inner
    out: np.ndarray


unpack = unpacker(Outer)


@inline
def cell(state, index):
    return state.inner.cells[index, index]


@step
def add(state, index):
    state.inner.total += cell(state, index)
    state.count += 1


@njit
def add_diagonal(packed):
    state = unpack(packed)
    add(state, 0)
    add(state, np.int32(1))
    add(state, len(state.inner.cells) - 1)
    state.out[0], state.out[1], state.out[2] = state.count, state.inner.total, state.inner.flag


def outer(total=0.5):
    return Outer(10, Inner(True, total, np.arange(9.0).reshape(3, 3)), np.zeros(3))


def test_steps_assign_to_nested_fields_and_the_caller_sees_only_arrays():
    add_diagonal(pack(state := outer()))
    assert state.out.tolist() == [13, 12.5, 1]
    assert (state.count, state.inner.total) == (10, 0.5)


def test_one_compiled_version_serves_every_kind_of_number():
    add_diagonal(pack(outer(0.5)))
    add_diagonal(pack(state := outer(2)))
    assert state.out[1] == 14
    assert len(add_diagonal.signatures) == len(add.signatures) == len(cell.signatures) == 1


def test_a_checked_copy_shares_arrays_and_refuses_negative_indices():
    copy = checked_copy(state := outer())
    copy.inner.cells[1, 2], copy.inner.total = -7, 3
    assert (state.inner.cells[1, 2], state.inner.total) == (-7, 0.5)
    with pytest.raises(IndexError, match="negative"):
        copy.inner.cells[0, -1]
    with pytest.raises(IndexError, match="negative"):
        copy.out[np.int32(-1)] = 0


def new_kernel():
    def double(number):
        return 2 * number

    return kernel(double)


def is_loaded_from_disk():
    double = new_kernel()
    assert double(21) == 42
    return bool(double.stats.cache_hits)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(caching.config, "CACHE_DIR", str(tmp_path))
    return tmp_path


def flip_machine_code(data):
    return data[:600] + bytes(255 - byte for byte in data[600:604]) + data[604:]


@pytest.mark.parametrize(
    ("suffix", "damage"),
    [
        ("nbi", lambda data: b""),
        ("nbi", lambda data: data[: len(data) // 2]),
        ("nbc", lambda data: b"not a kernel"),
        ("nbc", flip_machine_code),
    ],
)
def test_a_damaged_cache_is_replaced(folder, suffix, damage):
    assert not is_loaded_from_disk()
    (file,) = folder.rglob(f"*.{suffix}")
    file.write_bytes(damage(file.read_bytes()))
    assert [is_loaded_from_disk(), is_loaded_from_disk()] == [False, True]


def test_a_cache_that_cannot_be_written_gives_a_message(folder, capsys):
    is_loaded_from_disk()
    (file,) = folder.rglob("*.nbc")
    file.unlink()
    file.mkdir()
    assert not is_loaded_from_disk()
    assert f"was not saved ({file.parent}" in capsys.readouterr().err


def test_kernels_run_with_no_cache_folder_at_all(monkeypatch, capsys):
    monkeypatch.setattr(caching.CacheImpl, "_locator_classes", [])
    assert not is_loaded_from_disk()
    assert "no cache folder can be written" in capsys.readouterr().err


def test_the_search_stays_within_its_arrays_as_plain_python():
    code = """
import emlrp
for kind in ("plain", "relief"):
    model = emlrp.Model(emlrp.generate(7, 2, seed=1, kind=kind))
    result = model.solve("ga", iterations=300, threads=1)
    print(result.status, result.stats["iterations"] >= 300)
"""
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.stdout == "feasible True\n" * 2, done.stderr
