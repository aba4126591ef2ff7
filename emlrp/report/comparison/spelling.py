"""A comparison's figures in words."""

from emlrp.program import Program
from emlrp.studies.compare import Comparison
from emlrp.wording import counted

STATUS = {
    "optimal": "proved",
    "feasible": "not proved",
    "infeasible": "infeasible",
    "unknown": "no plan",
    "start_only": "no better than its start",
    "refused": "refused",
    "timed_out": "timed out",
    "crashed": "crashed",
    "failed_check": "failed the check",
    "not_run": "not run",
}


def percent(share: float | None) -> str:
    if share is None:
        return ""
    digits = 3 if 0 < abs(share) < 1e-3 else 2
    return f"{round(100 * share, digits) + 0:,.{digits}f}%"


def seconds(value: float | None) -> str:
    return "" if value is None else f"{value:,.{3 if value < 0.1 else 2 if value < 10 else 1}f} s"


def whole(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}"


def size_unit(study: Comparison) -> str:
    programs = {isinstance(case.problem, Program) for case in study.cases if case.problem}
    return "sites or variables" if len(programs) > 1 else "variables" if any(programs) else "sites"


def yardstick(study: Comparison, sizes: list[int] | None = None) -> str:
    """What the gaps at some sizes are gaps to."""
    chosen = (case for case in study.cases if sizes is None or case.size in sizes)
    kinds = {study.references[case.name].kind for case in chosen} - {""}
    if kinds == {"optimum"}:
        return "the optimum"
    if "best known" not in kinds:
        return "the best plan found"
    return "the best known value" if len(kinds) == 1 else "the best value known or found"


def design(study: Comparison) -> str:
    limits = study.limits
    each = [f"{limits['time_limit']:g} s"] if limits["time_limit"] else []
    each += [counted(limits["iterations"], "iteration")] if limits["iterations"] is not None else []
    sizes = counted(len(study.cases), "case"), counted(len(study.methods), "method")
    return (
        f"{', '.join(sizes)} and {counted(len(study.seeds), 'seed')}. Each run had "
        f"{' or '.join(each) or 'no limit'} on {counted(limits['threads'], 'thread')}."
    )
