"""Implicit enumeration after Balas, and the table of its steps."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from emlrp.program.program import Floats, Program
from emlrp.program.scaling import objective_factor
from emlrp.program.structure import without_sums
from emlrp.solvers.enumeration.depth_first import DepthFirstSearch
from emlrp.solvers.enumeration.groups import Groups
from emlrp.solvers.enumeration.kernels import tree as t
from emlrp.solvers.protocol import ProgramOutcome
from emlrp.solvers.run import Run
from emlrp.solvers.scaled import solve_scaled

MOST_COUNTED = 200_000  # nonzeros; counting the combinations of more could overrun a time limit
QUANTITIES = "Balas's tests decide only 0-1 variables, so LPs settled this program's quantities."
MOST_STEPS = 200
MOST_NAMES = 6  # in one cell


def solve(
    program: Program, run: Run, start: Floats | None, steps: bool, textbook: bool
) -> ProgramOutcome:
    """Enumerate implicitly. The textbook method decides the same variables as `exhaustive`."""
    if not textbook:
        return solve_scaled(partial(_enumerate, steps, False, program), program, run, start)
    choices = without_sums(program)
    method = partial(_enumerate, steps, True, choices.program)
    outcome = solve_scaled(method, choices.program, run, choices.reduce(start))
    return replace(outcome, values=choices.expand(outcome.values))


def _enumerate(
    tabulate: bool,
    textbook: bool,
    original: Program,
    program: Program,
    run: Run,
    start: Floats | None,
) -> ProgramOutcome:
    dfs = DepthFirstSearch(program, run, t.ADDITIVE)
    dfs.offer(start)
    steps = tabulate_steps(dfs, objective_factor(original, program)) if tabulate else []
    dfs.state["mode"] = t.ADDITIVE if textbook else t.BOUNDED
    stopped_by = dfs.complete()
    stats: dict[str, Any] = {"nodes": dfs.nodes, "pivots": int(dfs.basis.progress["pivots"][0])}
    countable = program.matrix.nnz <= MOST_COUNTED * (10 if dfs.finished else 1)
    count = Groups.of(without_sums(program).program).count() if countable else None
    notes = [as_text(steps)] if steps else []
    if steps:
        stats["steps"] = steps
        if dfs.nodes > len(steps):
            rest = "." if textbook else "; LP bounds took over there."
            notes.append(f"The table ends at step {len(steps)}{rest}")
    if count and count.number:
        stats |= count.stats()
        if dfs.finished:  # a node looks at one combination at most
            stats["ruled_out"] = 1 - min(dfs.nodes, count.number) / count.number
        if dfs.finished and textbook:
            notes.append(
                f"Balas's method took {dfs.nodes:,} nodes. "
                f"Exhaustive enumeration has {count} combinations to visit."
            )
    if textbook and not (program.binary | (program.lower == program.upper)).all():
        notes.append(QUANTITIES)
    return dfs.outcome(stopped_by, stats, *notes)


def tabulate_steps(dfs: DepthFirstSearch, factor: float) -> list[dict[str, str]]:
    """Search node by node, for at most MOST_STEPS nodes, and describe each.

    `factor` is what the objective was multiplied by in scaling. The table divides by it.
    """
    names, steps = dfs.program.variable_names(), []
    most = MOST_STEPS if dfs.run.iterations is None else min(MOST_STEPS, dfs.run.iterations)
    while dfs.nodes < most and not dfs.finished and not dfs.run.must_stop():
        before, best = dfs.nodes, dfs.objective
        if dfs.advance(work=1):
            dfs.run.report(dfs.objective, dfs.bound)
        if dfs.nodes > before:
            steps.append(_describe(dfs, names, best, factor))
    return steps


def as_text(steps: list[dict[str, str]]) -> str:
    rows = [list(steps[0]), *(list(step.values()) for step in steps)]
    widths = [max(map(len, column)) for column in zip(*rows)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _describe(
    dfs: DepthFirstSearch, names: list[str], best: float | None, factor: float
) -> dict[str, str]:
    program, state, domain = dfs.program, dfs.state, dfs.domain
    path = dfs.tree.path[: state["depth"]]
    chosen = [_choice(dfs, names, choice) for choice in path]
    since = path["mark"][-1] + 1 if len(path) else 0
    changed = dict.fromkeys(domain.trail["variable"][since : domain.sizes["trail"][0]].tolist())
    forced = [f"{names[j]}={domain.lower[j]:g}" for j in changed if dfs.problem.binary[j]]

    def written(value: float | None) -> str:
        return f"{program.as_written(value or 0.0) / factor:.10g}"

    split_on = dfs.tree.path["variable"][state["depth"]]
    decisions = {
        t.BRANCHED: f"branch on {names[split_on]}" if names else "",
        t.BROKEN: "a row cannot be kept: go back",
        t.FILTERED: "fails the filter: go back",
        t.IMPROVED: f"feasible at {written(dfs.objective)}: tighten the filter, go back",
        t.ABANDONED: "cannot be settled: go back",
    }
    bounded = state["verdict"] != t.BROKEN and np.isfinite(state["bound"])
    return {
        "step": str(dfs.nodes),
        "chosen": _cell(chosen),
        "forced": _cell(forced),
        "bound": written(state["bound"] + program.offset) if bounded else "-",
        "filter": "-" if best is None else f"z {'>' if program.maximise else '<'} {written(best)}",
        "decision": decisions[int(state["verdict"])],
    }


def _choice(dfs: DepthFirstSearch, names: list[str], choice: np.void) -> str:
    j, up = choice["variable"], choice["up"]
    sign = "=" if dfs.problem.binary[j] else ">=" if up else "<="
    return f"{names[j]}{sign}{np.floor(choice['split']) + up:g}"


def _cell(parts: list[str]) -> str:
    return " ".join(["..."] * (len(parts) > MOST_NAMES) + parts[-MOST_NAMES:]) or "-"
