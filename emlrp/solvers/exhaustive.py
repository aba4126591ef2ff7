"""Exhaustive enumeration: every combination is visited, whatever it costs."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from emlrp.errors import Refused
from emlrp.solvers.protocol import ProgramOutcome, Supports
from emlrp.solvers.run import Run

if TYPE_CHECKING:
    from emlrp.program.program import Floats, Program
    from emlrp.solvers.enumeration.groups import Count, Groups
    from emlrp.solvers.enumeration.walk import Walk

PROBES = 60
MOST_PROBED = 5_000  # 0-1 variables; with more, only a plain visit can be hoped for
VARIABLES_PER_VISIT = 8  # a node of the walk costs as much as one visit for each 8 of these


@dataclass(frozen=True)
class Exhaustive:
    """Steps through the "choose exactly one" groups, and both values of any other 0-1 variable."""

    limit: float = field(
        default=1e9, metadata={"help": "refuse a run that would visit more combinations than this"}
    )

    supports: ClassVar[Supports] = Supports(
        "visits every combination; for the smallest cases", proves=True
    )

    def solve_program(
        self, program: "Program", run: Run, start: "Floats | None" = None
    ) -> ProgramOutcome:
        from emlrp.program.sums import without_sums

        choices = without_sums(program)
        outcome = self._visit(choices.program, run, choices.reduce(start))
        return replace(outcome, values=choices.expand(outcome.values))

    def _visit(self, program: "Program", run: Run, start: "Floats | None") -> ProgramOutcome:
        from emlrp.solvers.enumeration.groups import Groups
        from emlrp.solvers.enumeration.odometer import visit_all

        groups = Groups.of(program)
        count = groups.count()
        pure = (program.binary | (program.lower == program.upper)).all()
        if pure and count.exact and count.number <= self.limit:
            outcome = visit_all(program, groups, run)
            return replace(outcome, stats=outcome.stats | count.stats())
        return self._skipping_broken(program, groups, count, run, start)

    def _skipping_broken(
        self, program: "Program", groups: "Groups", count: "Count", run: Run, start: "Floats | None"
    ) -> ProgramOutcome:
        """Visit each combination that no single row forbids, and settle its quantities by LP."""
        from emlrp.solvers.enumeration.kernels.tree import BLIND
        from emlrp.solvers.enumeration.walk import Walk

        small = count.exact and count.number <= self.limit / _node_cost(program)
        if not small and len(groups.loose) + len(groups.members) > MOST_PROBED:
            raise self._hopeless(count)
        walk = Walk(program, run, BLIND)
        walk.tree = walk.tree._replace(order=np.concatenate([groups.loose, groups.members]))
        if not (small or walk.finished) and self._outgrows_limit(walk, groups):
            raise self._hopeless(count)
        walk.offer(start)
        stopped_by = walk.complete()
        stats = {"visited": int(walk.state["combinations"])} | count.stats()
        note = "Combinations were skipped only where a row forbids them, never for their cost."
        return walk.outcome(stopped_by, stats, note)

    def _outgrows_limit(self, walk: "Walk", groups: "Groups") -> bool:
        from emlrp.solvers.enumeration.kernels.probe import probe

        ends = np.repeat(groups.start[1:], np.diff(groups.start)) + len(groups.loose)
        ends = np.concatenate([np.zeros_like(groups.loose), ends])
        generator, nodes = np.random.default_rng(0), 0.0
        for _ in range(PROBES):
            coins = generator.random(len(ends))
            nodes += probe(walk.problem, walk.domain, walk.tree.order, ends, coins) / PROBES
            if nodes * _node_cost(walk.program) > self.limit:
                return True
            if walk.run.must_stop():
                break
        return False

    def _hopeless(self, count: "Count") -> Refused:
        many = count if count.number else "too many"
        return Refused(
            f"exhaustive would have to visit {many} combinations, which would take too long. "
            "Use implicit or highs, which prove an optimum without visiting them all, or ga "
            "for a large case."
        )


def _node_cost(program: "Program") -> float:
    return max(sum(program.matrix.shape) / VARIABLES_PER_VISIT, 1.0)
