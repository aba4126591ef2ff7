"""A comparison in words: which method to use at which size, the evidence, and warnings."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from emlrp.program import Program
from emlrp.studies.compare import Comparison
from emlrp.studies.compare.comparison import LEVEL, Tally, paired_by, pairs_needed
from emlrp.wording import counted, listed, number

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


def size_unit(study: Comparison) -> str:
    programs = {isinstance(case.problem, Program) for case in study.cases if case.problem}
    return "sites or variables" if len(programs) > 1 else "variables" if any(programs) else "sites"


def reference_name(study: Comparison, sizes: list[int] | None = None) -> str:
    """Return the name of the reference value that gaps at these sizes are measured from."""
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


# Smaller differences than these decide nothing.
_SAME_GAP = 1e-4
_SAME_TIME_RATIO, _SAME_SECONDS = 1.3, 0.1


class Finding(NamedTuple):
    advice: str
    evidence: str


@dataclass
class _Band:
    """Neighbouring sizes with the same leading methods, which have proofs at all sizes or none."""

    sizes: list[int]
    leaders: list[str]


def findings(study: Comparison) -> list[Finding]:
    if not study.complete:
        return []  # a finding would favour the methods that happened to run first
    bands: list[_Band] = []
    for size in sorted({case.size for case in study.cases if case.problem}):
        leaders = _leaders(_tallies(study, [size]))
        shared = [
            name
            for name in leaders
            if bands
            and name in bands[-1].leaders
            and _proves(study, name, [size]) == _proves(study, name, bands[-1].sizes)
        ]
        if shared:
            bands[-1] = _Band([*bands[-1].sizes, size], shared)
        else:
            bands.append(_Band([size], leaders))

    def advice(band: _Band) -> list[tuple[str, bool]]:
        first = _leaders(_tallies(study, band.sizes))[:1]
        return [(name, _proves(study, name, band.sizes)) for name in first]

    ranges = groupby(bands, key=advice)
    return [_finding(study, [size for band in same for size in band.sizes]) for _, same in ranges]


def evidence_notes(study: Comparison) -> Iterator[str]:
    """Yield sentences on the sizes that each method proves, and on statistical significance."""
    sizes, unit = sorted({case.size for case in study.cases}), size_unit(study)
    ends: dict[int, list[str]] = {}
    for method in study.methods:
        tallies = [study.by_size[size, method.name] for size in sizes]
        unproved = next((i for i, tally in enumerate(tallies) if tally.proofs < tally.runs), 0)
        if unproved and study.complete:
            ends.setdefault(sizes[unproved - 1], []).append(method.name)
    if ends:
        parts = [f"up to {size:,} {unit} by {listed(ends[size])}" for size in sorted(ends)]
        yield f"Every case was proved {'; '.join(parts)}."
    if len(study.methods) > 1 and study.complete:
        yield _significance(study)


def _significance(study: Comparison) -> str:
    if clear := [f"{d.better} than from {d.worse}" for d in study.pairwise_tests if d.p < LEVEL]:
        more = f", and likewise for {counted(len(clear) - 1, 'other pair')}" * (len(clear) > 1)
        return f"Over all sizes, a paired test finds better plans from {clear[0]}{more}."
    needed, methods = pairs_needed(len(study.methods)), counted(len(study.methods), "method")
    unit = paired_by(len(study.cases), len(study.seeds)) or "case"
    if not study.pairwise_tests:
        return (
            f"There are too few cases to test the differences. With {methods}, that needs at "
            f"least {needed} cases, or {needed} seeds for a result about these cases alone."
        )
    first = max(study.pairwise_tests, key=lambda test: (test.wins + test.losses, -test.p))
    if not first.wins:
        return f"The methods' plans were equally good in every {unit}."
    if first.wins + first.losses >= needed:
        return "Over all sizes, a paired test finds no significant difference in the plans."
    return (
        f"{first.better} beat {first.worse} in {counted(first.wins, unit)} and lost in "
        f"{first.losses}, but there are too few {unit}s to test this. With {methods}, that needs "
        f"at least {needed} {unit}s in which the two differ."
    )


def _proves(study: Comparison, method: str, sizes: list[int]) -> bool:
    return any(study.by_size[size, method].proofs for size in sizes)


def _tallies(study: Comparison, sizes: list[int]) -> dict[str, Tally]:
    return {
        m.name: Tally([score for size in sizes for score in study.by_size[size, m.name].scores])
        for m in study.methods
    }


def _leaders(tallies: dict[str, Tally]) -> list[str]:
    """Return the best methods: by most answers, smallest gap, most proofs and then least time."""
    most = max(tally.answers for tally in tallies.values())
    left = {name: tally for name, tally in tallies.items() if tally.answers == most > 0}
    if not left:
        return []
    closest = min(tally.gap or 0.0 for tally in left.values())
    left = {name: t for name, t in left.items() if (t.gap or 0.0) <= closest + _SAME_GAP}
    proofs = max(tally.proofs for tally in left.values())
    left = {name: tally for name, tally in left.items() if tally.proofs == proofs}
    times = {name: _time(tally) for name, tally in left.items()}
    soon_enough = min(times.values()) * _SAME_TIME_RATIO + _SAME_SECONDS
    return sorted((name for name in times if times[name] <= soon_enough), key=times.__getitem__)


def _time(tally: Tally) -> float:
    return tally.mean_of("seconds" if tally.proofs == tally.runs else "time_to_best") or 0.0


def _finding(study: Comparison, sizes: list[int]) -> Finding:
    where = f"At {sizes[0]:,}" if len(sizes) == 1 else f"From {sizes[0]:,} to {sizes[-1]:,}"
    where += f" {size_unit(study)}"
    tallies, measure = _tallies(study, sizes), reference_name(study, sizes)
    if not (leaders := _leaders(tallies)):
        return Finding(f"{where}, no method gave a plan.", "The reasons are listed with the runs.")
    evidence = [_record(leaders[0], tallies[leaders[0]], measure)]
    if leaders[1:]:
        evidence.append(f"{listed(leaders[1:])} did about as well.")
    if others := {name: tally for name, tally in tallies.items() if name not in leaders}:
        rivals = [f"Next, {_record(name, others[name], measure)}" for name in _leaders(others)]
        evidence.append(rivals[0] if rivals else "No other method gave a plan.")
    advice = f"{where}, use {leaders[0]}." if len(tallies) > 1 else f"{where}:"
    return Finding(advice, " ".join(evidence))


def _record(name: str, tally: Tally, measure: str) -> str:
    time = f"{seconds(_time(tally))}{' on average' * (tally.runs > 1)}"
    if tally.proofs == tally.runs:
        what = "the optimum" if tally.plans == tally.runs else "its answer"
        what = what if tally.plans else "that there is no plan"
        return f"{name} proved {what}{' in every run,' * (tally.runs > 1)} in {time}."
    if tally.gap is None:
        return f"{name} proved {tally.proofs} of {tally.runs} runs infeasible and found no plan."
    if all(score.reached and not score.record for score in tally.scores if score.counts):
        quality = f"reached {measure}"
    else:
        side = "worse" if tally.gap >= 0 else "better"
        verb = "averaged" if tally.plans > 1 else "was"
        quality = f"{verb} {percent(abs(tally.gap))} {side} than {measure}"
    if tally.plans < tally.runs:
        quality += f" in the {tally.plans} of {tally.runs} runs that gave a plan"
    proofs = f"proofs in {tally.proofs} of {tally.runs} runs" if tally.proofs else "no proof"
    return f"{name} {quality}, finding its best plan in {time}, with {proofs}."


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
