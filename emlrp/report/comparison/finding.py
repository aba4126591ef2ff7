"""Which method to use at which size, in plain words."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from emlrp.report.comparison.spelling import percent, seconds, size_unit, yardstick
from emlrp.studies.compare import Comparison
from emlrp.studies.compare.scores import Tally
from emlrp.studies.compare.significance import LEVEL
from emlrp.wording import counted, listed

# Smaller differences than these decide nothing.
_SAME_GAP = 1e-4
_SAME_TIME_RATIO, _SAME_SECONDS = 1.3, 0.1


class Finding(NamedTuple):
    advice: str
    evidence: str


@dataclass
class _Band:
    """Neighbouring sizes, and the methods that lead at every one of them."""

    sizes: list[int]
    leaders: list[str]


def findings(study: Comparison) -> list[Finding]:
    bands: list[_Band] = []
    for size in sorted({case.size for case in study.cases if case.problem}):
        leaders = _leaders(_tallies(study, [size]))
        shared = [name for name in leaders if bands and name in bands[-1].leaders]
        if shared or (bands and not leaders and not bands[-1].leaders):
            bands[-1] = _Band([*bands[-1].sizes, size], shared)
        else:
            bands.append(_Band([size], leaders))
    return [_finding(study, band) for band in bands]


def reaches(study: Comparison) -> Iterator[str]:
    """How far each method's proofs go, and whether the differences are more than chance."""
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
    if study.duels:
        clear = sum(duel.p < LEVEL for duel in study.duels) or "none"
        yield (
            f"A paired test finds a significant difference in plan quality for {clear} of "
            f"{counted(len(study.duels), 'pair')} of methods."
        )
    elif len(study.methods) > 1 and study.complete:
        yield "There are too few runs to test the differences: that needs six cases or six seeds."


def _tallies(study: Comparison, sizes: list[int]) -> dict[str, Tally]:
    return {
        m.name: Tally([score for size in sizes for score in study.by_size[size, m.name].scores])
        for m in study.methods
    }


def _leaders(tallies: dict[str, Tally]) -> list[str]:
    """By most answers, then the smallest gap, then most proofs, then the least time."""
    most = max(tally.answers for tally in tallies.values())
    left = {name: tally for name, tally in tallies.items() if tally.answers == most > 0}
    if not left:
        return []
    closest = min(tally.gap or 0.0 for tally in left.values())
    left = {name: t for name, t in left.items() if (t.gap or 0.0) <= closest + _SAME_GAP}
    proofs = max(tally.proofs for tally in left.values())
    left = {name: tally for name, tally in left.items() if tally.proofs == proofs}
    soon_enough = min(map(_time, left.values())) * _SAME_TIME_RATIO + _SAME_SECONDS
    return [name for name, tally in left.items() if _time(tally) <= soon_enough]


def _time(tally: Tally) -> float:
    return tally.mean_of("seconds" if tally.proofs == tally.runs else "time_to_best") or 0.0


def _finding(study: Comparison, band: _Band) -> Finding:
    first, last = band.sizes[0], band.sizes[-1]
    where = f"At {first:,}" if first == last else f"From {first:,} to {last:,}"
    where += f" {size_unit(study)}"
    if not band.leaders:
        return Finding(f"{where}, no method gave a plan.", "The reasons are listed with the runs.")
    tallies = _tallies(study, band.sizes)
    leaders = sorted(band.leaders, key=lambda name: _time(tallies[name]))
    best, measure = tallies[leaders[0]], yardstick(study, band.sizes)
    advice = f"{where}, use {leaders[0]}." if len(tallies) > 1 else f"{where}:"
    evidence = [_record(leaders[0], best, measure)]
    if leaders[1:]:
        evidence.append(f"{listed(leaders[1:])} did about as well.")
    tallies = {name: tally for name, tally in tallies.items() if name not in leaders}
    if rivals := _leaders(tallies) if tallies else []:
        rival = min(rivals, key=lambda name: _time(tallies[name]))
        evidence.append(f"Next, {_record(rival, tallies[rival], measure)}")
    elif tallies:
        evidence.append("No other method gave a plan.")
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
