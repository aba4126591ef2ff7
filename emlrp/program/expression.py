"""Vectors of linear expressions, so that a family of rows is written as one array operation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from emlrp.program.program import Floats


@dataclass(frozen=True, eq=False)
class Linear:
    """matrix @ x + constant. The matrix ends at the last variable that it needs."""

    matrix: sparse.csr_array
    constant: Floats

    __array_ufunc__ = None  # so that NumPy arrays defer to the operators below

    @classmethod
    def of(cls, constant: ArrayLike) -> "Linear":
        values = np.atleast_1d(np.asarray(constant, float))
        return cls(sparse.csr_array((len(values), 1)), values)

    @classmethod
    def join(cls, parts: Sequence["Linear"]) -> "Linear":
        width = max(part.matrix.shape[1] for part in parts)
        matrix = sparse.vstack([part.widened(width) for part in parts], format="csr")
        return cls(matrix, np.concatenate([part.constant for part in parts]))

    def __len__(self) -> int:
        return len(self.constant)

    def __getitem__(self, members: Any) -> "Linear":
        return Linear(self.matrix[members], self.constant[members])

    def __add__(self, other: "Linear | ArrayLike") -> "Linear":
        if not isinstance(other, Linear):
            return Linear(self.matrix, self.constant + np.asarray(other, float))
        width = max(self.matrix.shape[1], other.matrix.shape[1])
        return Linear(self.widened(width) + other.widened(width), self.constant + other.constant)

    def __mul__(self, factor: ArrayLike) -> "Linear":
        factors = np.broadcast_to(np.asarray(factor, float), len(self))
        old = self.matrix
        data = old.data * np.repeat(factors, np.diff(old.indptr))
        matrix = sparse.csr_array((data, old.indices, old.indptr), shape=old.shape)
        return Linear(matrix, self.constant * factors)

    __radd__ = __add__
    __rmul__ = __mul__

    def __sub__(self, other: "Linear | ArrayLike") -> "Linear":
        return self + (other * -1 if isinstance(other, Linear) else -np.asarray(other, float))

    def __rsub__(self, other: ArrayLike) -> "Linear":
        return self * -1 + other

    def mix(self, weights: Any) -> "Linear":
        """Return weights @ self, for a dense or sparse matrix of weights."""
        weights = sparse.csr_array(weights, dtype=float)
        return Linear(weights @ self.matrix, weights @ self.constant)

    def group(self, keys: Any, size: int) -> "Linear":
        """Return the sum of the members with each key below `size`. Negative keys are left out."""
        members = np.flatnonzero(keys >= 0)
        entries = (np.ones(len(members)), (keys[members], members))
        return self.mix(sparse.csr_array(entries, shape=(size, len(self))))

    def sum(self, weights: ArrayLike = 1.0) -> "Linear":
        return self.mix(np.broadcast_to(weights, (1, len(self))))

    def widened(self, width: int) -> sparse.csr_array:
        old = self.matrix
        return sparse.csr_array((old.data, old.indices, old.indptr), shape=(len(self), width))

    def value(self, values: Floats) -> Floats:
        return self.widened(len(values)) @ values + self.constant

    @property
    def columns(self) -> Any:
        """The positions of the variables, where each member is a variable."""
        return self.matrix.indices
