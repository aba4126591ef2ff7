"""The extensive form: a program for each scenario, joined on the variables decided first."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from emlrp.errors import InputError
from emlrp.program.builder import Builder
from emlrp.program.expression import Linear
from emlrp.program.program import Block, Floats, Program
from emlrp.uncertainty import CVaR, ScenarioAttitude, Worst


@dataclass(frozen=True, eq=False)
class Merged:
    """A builder that holds every scenario's variables and rows, and the first stage once."""

    builder: Builder
    columns: list[NDArray[np.int64]]  # by scenario: where each of its own variables went
    lower: Floats
    upper: Floats

    @classmethod
    def of(cls, programs: Mapping[str, Program], first_stage: Sequence[str]) -> "Merged":
        builder, shared = Builder(), first_stage_columns(programs, first_stage)
        parts, lead = list(programs.values()), next(iter(programs.values()))
        lowers = [np.max([p.lower[own] for p, own in zip(parts, shared)], axis=0)]
        uppers = [np.min([p.upper[own] for p, own in zip(parts, shared)], axis=0)]
        whole = np.any([p.whole[own] for p, own in zip(parts, shared)], axis=0)
        width, columns = 0, []
        for name in first_stage:
            size = (block := lead.variables[name]).stop - block.start
            domain = (each[width : width + size] for each in (lowers[0], uppers[0], whole))
            builder.variables(name, size, *domain, label=block.label)  # type: ignore[misc]
            width += size
        for (scenario, program), first in zip(programs.items(), shared):
            own = np.setdiff1d(np.arange(len(program.cost)), first)
            position = np.empty(len(program.cost), np.int64)
            position[first], position[own] = np.arange(len(first)), width + np.arange(len(own))
            _copy(builder.within(scenario), program, position, first_stage)
            width += len(own)
            columns.append(position)
            lowers.append(program.lower[own])
            uppers.append(program.upper[own])
        return cls(builder, columns, np.concatenate(lowers), np.concatenate(uppers))

    def lifted(self, scenario: int, expression: Linear) -> Linear:
        """Rewrite an expression in one scenario's variables in those of the merged program."""
        return _moved(expression, self.columns[scenario])

    def aggregate(
        self, name: str, totals: Linear, attitude: ScenarioAttitude, probability: Floats
    ) -> Linear:
        """Return an expression whose minimum is the attitude's value of the scenarios' totals.

        worst: level >= each total. cvar: level + the mean excess over it / (1 - alpha), after
        Rockafellar and Uryasev.
        """
        if not isinstance(attitude, (CVaR, Worst)) or len(totals) == 1:
            return totals.sum(probability)
        if not totals.matrix.nnz:
            return Linear.of(attitude.value(totals.constant, probability))
        least, most = self._range(totals)
        floor = least.max() if isinstance(attitude, Worst) else least.min()
        level = self.builder.variables(f"{name}_level", 1, floor, most.max(), whole=False)
        over = totals - level[np.zeros(len(totals), int)]
        if isinstance(attitude, Worst):
            self.builder.at_most(f"{name}_level", over, 0)
            return level
        excess = self.builder.variables(f"{name}_excess", len(totals), 0, most - floor, False)
        self.builder.at_most(f"{name}_excess", over, excess)
        return level + excess.sum(probability / (1 - attitude.level))

    def _range(self, totals: Linear) -> tuple[Floats, Floats]:
        terms = totals.widened(len(self.lower)).tocoo()
        terms.eliminate_zeros()
        ends = np.sort(terms.data * np.array([self.lower, self.upper])[:, terms.col], axis=0)
        least, most = (np.bincount(terms.row, end, len(totals)) + totals.constant for end in ends)
        return least, most + 1e-9 * abs(most)


def first_stage_columns(
    programs: Mapping[str, Program], first_stage: Sequence[str]
) -> list[NDArray[np.int64]]:
    """Return the positions of the first-stage variables in each scenario's program."""
    if not first_stage:
        raise InputError("first_stage must name the blocks of variables that are decided first")
    found: list[list[NDArray[np.int64]]] = []
    for scenario, program in programs.items():
        if missing := [name for name in first_stage if name not in program.variables]:
            blocks = ", ".join(map(repr, program.variables))
            raise InputError(f"scenario {scenario} has no block {missing[0]!r}, only {blocks}")
        spans = (program.variables[name] for name in first_stage)
        found.append([np.arange(block.start, block.stop) for block in spans])
        if list(map(len, found[-1])) != list(map(len, found[0])):
            raise InputError(f"scenario {scenario}: first-stage blocks differ in size from others'")
    return [np.concatenate(each) for each in found]


def _moved(expression: Linear, position: NDArray[np.int64]) -> Linear:
    old, shape = expression.matrix, (len(expression), position.max() + 1)
    matrix = sparse.csr_array((old.data, position[old.indices], old.indptr), shape=shape)
    return Linear(matrix, expression.constant)


def _copy(
    builder: Builder, program: Program, position: NDArray[np.int64], first_stage: Sequence[str]
) -> None:
    for name, block in _covering(program.variables, len(program.cost), "x"):
        if name not in first_stage:
            own = slice(block.start, block.stop)
            domain = program.lower[own], program.upper[own], program.whole[own]
            builder.variables(name, block.stop - block.start, *domain, label=block.label)
    rows = _moved(Linear(program.tidy_matrix(), np.zeros(len(program.row_lower))), position)
    for name, block in _covering(program.rows, len(rows), "row"):
        own = slice(block.start, block.stop)
        builder.between(
            name, program.row_lower[own], rows[own], program.row_upper[own], block.label
        )


def _covering(blocks: Mapping[str, Block], count: int, stem: str) -> list[tuple[str, Block]]:
    """Return the blocks in order, with a block added for each gap between them."""
    covering, reached = [], 0
    ordered = sorted(blocks.items(), key=lambda pair: (pair[1].start, pair[1].stop))
    for name, block in [*ordered, ("", Block(count, count))]:
        covering.append((f"{stem}{reached}", Block(reached, block.start)))
        covering.append((name or stem, block))
        reached = block.stop
    return [(name, block) for name, block in covering if block.start < block.stop]
