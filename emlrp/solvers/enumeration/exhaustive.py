"""Exhaustive enumeration: every combination is visited, whatever it costs."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from emlrp.errors import Refused
from emlrp.solvers.protocol import ASSIST_HELP, ProgramOutcome, Supports
from emlrp.solvers.run import Run

if TYPE_CHECKING:
    from emlrp.program.program import Floats, Program
    from emlrp.solvers.enumeration.groups import Count, Groups
    from emlrp.solvers.enumeration.walk import Walk

SKIPPED = "Combinations were skipped only where a row forbids them, never for their cost."
FILTERED = "Combinations that a row forbids were skipped, and assist may rule out routes by cost."
STEPPING_REACH = 100  # times the limit
PROBE_RATES = (0.5, 0.5, 0.2, 0.05, 0.02, 0.005) * 20  # how often a probe sets a loose variable
MOST_PROBED = 5_000  # 0-1 variables; with more, only a plain visit can be hoped for
VARIABLES_PER_VISIT = 8  # a node of the walk costs as much as one visit for each 8 of these


@dataclass(frozen=True)
class Exhaustive:
    """Steps through the "choose exactly one" groups, and both values of any other 0-1 variable."""

    limit: float = field(
        default=1e9, metadata={"help": "refuse a run that would visit more combinations than this"}
    )
    assist: bool = field(default=False, metadata={"help": ASSIST_HELP})

    supports: ClassVar[Supports] = Supports(
        "visits every combination; for the smallest cases", proves=True
    )

    @property
    def visits_all(self) -> bool:
        """Whether routes must stay in the program even if they cost more than the best plan."""
        return not self.assist

    def solve_program(
        self, program: "Program", run: Run, start: "Floats | None" = None
    ) -> ProgramOutcome:
        from emlrp.program.sums import without_sums
        from emlrp.solvers.scaled import solve_scaled

        choices = without_sums(program)
        outcome = solve_scaled(self._visit, choices.program, run, choices.reduce(start))
        return replace(outcome, values=choices.expand(outcome.values))

    def _visit(self, program: "Program", run: Run, start: "Floats | None") -> ProgramOutcome:
        from emlrp.solvers.enumeration.groups import Groups
        from emlrp.solvers.enumeration.odometer import visit_all

        groups = Groups.of(program)
        count = groups.count()
        pure = (program.binary | (program.lower == program.upper)).all()
        if pure and count.exact and count.number <= self.limit:
            outcome = visit_all(program, groups, run, skipping=False)
        else:
            # Stepping through groups is far quicker than propagating, but skips less.
            grouped = pure and count.exact and len(groups.members) > len(groups.loose)
            stepping = grouped and count.number <= STEPPING_REACH * self.limit
            node_cost = 1.0 if stepping else max(sum(program.matrix.shape) / VARIABLES_PER_VISIT, 1)
            walk = self._vetted_walk(program, groups, count, run, self.limit / node_cost)
            if stepping:
                outcome = visit_all(program, groups, run, skipping=True)
            else:
                walk.offer(start)
                stopped_by = walk.complete()
                outcome = walk.outcome(stopped_by, {"visited": int(walk.state["combinations"])})
            outcome = replace(outcome, notes=(FILTERED if self.assist else SKIPPED, *outcome.notes))
        return replace(outcome, stats=outcome.stats | count.stats())

    def _vetted_walk(
        self, program: "Program", groups: "Groups", count: "Count", run: Run, most_nodes: float
    ) -> "Walk":
        """A walk of the combinations that no row forbids, unless random probes show too many."""
        from emlrp.solvers.enumeration.kernels.probe import probe
        from emlrp.solvers.enumeration.kernels.tree import BLIND
        from emlrp.solvers.enumeration.walk import Walk

        order = np.concatenate([groups.loose, groups.members])
        small = count.exact and count.number <= most_nodes
        if not small and len(order) > MOST_PROBED:
            raise self._hopeless(count)
        walk = Walk(program, run, BLIND)
        walk.tree = walk.tree._replace(order=order)
        ends = np.repeat(groups.start[1:], np.diff(groups.start)) + len(groups.loose)
        ends = np.concatenate([np.zeros_like(groups.loose), ends])
        generator, nodes = np.random.default_rng(0), 0.0
        for rate in PROBE_RATES:
            if small or walk.finished or run.must_stop():
                break
            nodes += probe(
                walk.problem, walk.domain, order, ends, generator.random(len(ends)), rate
            )
            if nodes > most_nodes * len(PROBE_RATES):
                raise self._hopeless(count)
        return walk

    def _hopeless(self, count: "Count") -> Refused:
        many = count if count.number else "too many"
        return Refused(
            f"exhaustive would have to visit {many} combinations, which would take too long. "
            "Use implicit or highs, which prove an optimum without visiting them all, or ga "
            "for a large case."
        )
