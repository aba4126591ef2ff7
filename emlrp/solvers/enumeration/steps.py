"""The textbook's table of steps, for Balas's additive algorithm."""

import numpy as np

from emlrp.solvers.enumeration.kernels import tree as t
from emlrp.solvers.enumeration.walk import Walk

MOST_STEPS = 200
MOST_NAMES = 6  # in one cell


def tabulate_steps(walk: Walk, factor: float) -> list[dict[str, str]]:
    """Walk node by node, for at most MOST_STEPS nodes, and describe each.

    `factor` is what the objective was multiplied by in scaling. The table divides by it.
    """
    names, steps = walk.program.variable_names(), []
    most = MOST_STEPS if walk.run.iterations is None else min(MOST_STEPS, walk.run.iterations)
    while walk.nodes < most and not walk.finished and not walk.run.must_stop():
        before, best = walk.nodes, walk.objective
        if walk.advance(work=1):
            walk.run.report(walk.objective, walk.bound)
        if walk.nodes > before:
            steps.append(_describe(walk, names, best, factor))
    return steps


def as_text(steps: list[dict[str, str]]) -> str:
    rows = [list(steps[0]), *(list(step.values()) for step in steps)]
    widths = [max(map(len, column)) for column in zip(*rows)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _describe(walk: Walk, names: list[str], best: float | None, factor: float) -> dict[str, str]:
    program, state, domain = walk.program, walk.state, walk.domain
    path = walk.tree.path[: state["depth"]]
    chosen = [_choice(walk, names, choice) for choice in path]
    since = path["mark"][-1] + 1 if len(path) else 0
    changed = dict.fromkeys(domain.trail["variable"][since : domain.sizes["trail"][0]].tolist())
    forced = [f"{names[j]}={domain.lower[j]:g}" for j in changed if walk.problem.binary[j]]

    def written(value: float | None) -> str:
        return f"{program.as_written(value or 0.0) / factor:.10g}"

    split_on = walk.tree.path["variable"][state["depth"]]
    decisions = {
        t.BRANCHED: f"branch on {names[split_on]}" if names else "",
        t.BROKEN: "a row cannot be kept: go back",
        t.FILTERED: "fails the filter: go back",
        t.IMPROVED: f"feasible at {written(walk.objective)}: tighten the filter, go back",
        t.ABANDONED: "cannot be settled: go back",
    }
    bounded = state["verdict"] != t.BROKEN and np.isfinite(state["bound"])
    return {
        "step": str(walk.nodes),
        "chosen": _cell(chosen),
        "forced": _cell(forced),
        "bound": written(state["bound"] + program.offset) if bounded else "-",
        "filter": "-" if best is None else f"z {'>' if program.maximise else '<'} {written(best)}",
        "decision": decisions[int(state["verdict"])],
    }


def _choice(walk: Walk, names: list[str], choice: np.void) -> str:
    j, up = choice["variable"], choice["up"]
    sign = "=" if walk.problem.binary[j] else ">=" if up else "<="
    return f"{names[j]}{sign}{np.floor(choice['split']) + up:g}"


def _cell(parts: list[str]) -> str:
    return " ".join(["..."] * (len(parts) > MOST_NAMES) + parts[-MOST_NAMES:]) or "-"
