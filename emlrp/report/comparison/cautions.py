"""What a reader must know before trusting the tables."""

from collections.abc import Iterator

from emlrp.studies.compare import Comparison
from emlrp.wording import counted, listed, number

_LATE_SECONDS, _LATE_SHARE = 2.0, 0.05


def cautions(study: Comparison) -> Iterator[str]:
    rows = study.rows
    if missing := sum(row.status == "not_run" for row in rows):
        yield (
            f"The study was interrupted: {missing:,} of {counted(len(rows), 'run')} are missing, "
            "so nothing is concluded. Repeat the command to finish it."
        )
    for score in study.records:
        row = score.row
        yield (
            f"{row.method} beat the best known value on {row.case}: {number(row.objective or 0)} "
            f"against {number(score.reference.value or 0)}. Its plan is saved with the report."
        )
    if refuted := [name for name, found in study.references.items() if found.contradiction]:
        yield (
            f"On {listed(refuted)}, one run's plan refutes another's bound or proof, so a solver "
            "is wrong. No bound is used there."
        )
    if unproved := [name for name, found in study.references.items() if found.out_of_reach]:
        yield (
            f"On {listed(unproved)}, a run's bound excludes the best known value, so one of the "
            "two is wrong, or the value is for another problem."
        )
    if faulty := [
        row.method for row in rows if row.status in ("crashed", "failed_check", "timed_out")
    ]:
        yield (
            f"{counted(len(faulty), 'run')} of {listed(dict.fromkeys(faulty))} crashed, timed out "
            "or failed the check."
        )
    if short := sum(score.short for score in study.scores):
        yield (
            f"{counted(short, 'plan')} delivered less, or less fairly, than another for the same "
            "case. That comes before the objective, so they are counted as runs without a plan."
        )
    if limit := study.limits["time_limit"]:
        allowed = limit + max(_LATE_SECONDS, _LATE_SHARE * limit)
        if late := [row.method for row in rows if (row.seconds or 0) > allowed]:
            names = listed(dict.fromkeys(late))
            yield f"{counted(len(late), 'run')} of {names} took well over the time limit."
    if study.crowded:
        yield "More threads ran at once than there are cores, so every run was slowed."
    for part, what in ("Hardware", "kinds of machine"), ("emlrp", "builds of emlrp"):
        if (kinds := len({row.machine[part] for row in rows if row.machine})) > 1:
            yield f"The runs were made on {kinds} {what}, so they may not be comparable."
