"""The brief: a headline, then its sections."""

from collections.abc import Iterable
from pathlib import Path

from markupsafe import Markup

from emlrp import __version__
from emlrp.checker import ScenarioVerdict, Verdict
from emlrp.instance.calendar import Calendar
from emlrp.report import headline, people, scenarios
from emlrp.report.brief import scenarios as by_scenario
from emlrp.report.brief.sections import SECTIONS, Section, notes
from emlrp.report.maps import map_assets, plan_map
from emlrp.report.pages import render
from emlrp.result import Result
from emlrp.wording import counted, listed, number

_WITHOUT_PLAN = {"infeasible": "No plan can keep every rule.", "unknown": "No plan was found."}


def write(result: Result, path: Path, sections: Iterable[Section] = ()) -> None:
    path.write_text(page(result, sections), encoding="utf-8")


def page(result: Result, sections: Iterable[Section] = ()) -> str:
    """`sections` come ahead of the plan's own."""
    verdict = result.verdict
    if isinstance(verdict, ScenarioVerdict):
        own = by_scenario.own_sections(result, verdict)
    else:
        own = [make(result) for make in SECTIONS] if verdict is not None else []
    return render(
        "brief.html",
        name=result.name,
        headline=_WITHOUT_PLAN[result.status] if verdict is None else _headline(verdict),
        status=headline.status_line(result),
        objective="" if verdict is None else _objective(verdict),
        facts=[] if verdict is None else scenarios.facts_of(verdict),
        sections=[section for section in (*sections, *own, notes(result)) if section],
        map_assets=map_assets(),
        version=__version__,
        times=(result.instance.calendar if result.instance else Calendar()).legend,
    )


def notebook_view(result: Result) -> str:
    """Without scripts, which notebooks strip."""
    if result.verdict is None or isinstance(result.verdict, ScenarioVerdict):
        return Markup("<pre>{}</pre>").format(str(result))
    return render(
        "notebook.html",
        name=result.name,
        status=headline.status_line(result),
        facts=headline.facts(result.verdict),
        map=plan_map(result.verdict),
        summary=str(result),
    )


def _objective(verdict: Verdict) -> str:
    attitude = f" under {verdict.uncertainty}" if verdict.uncertainty else ""
    return f"{verdict.goal}{attitude}, at {number(verdict.objective)}"


def _headline(verdict: Verdict) -> str:
    if isinstance(verdict, ScenarioVerdict):
        return by_scenario.headline(verdict)
    ledger, depots = verdict.ledger, verdict.instance.depots
    short = int(ledger.unmet.any(axis=1).sum())
    outcome = (
        f"{counted(short, 'site')} go{'es' * (short == 1)} short" if short else "every need is met"
    )
    lead = people.left_out(verdict)
    lead = f"{lead[0].upper()}{lead[1:]}. " if short else ""
    if not ledger.trips:
        return f"{lead}No vehicle goes out{'' if short else ', and every need is met'}."
    names = [depots.names[depot] for depot in sorted({trip.depot for trip in ledger.trips})]
    opened = (
        listed(names)
        if len(listed(names, most=99)) < 45 and len(names) < 5
        else counted(len(names), "depot")
    )
    return (
        f"{lead}Send {counted(len(ledger.vehicles), 'vehicle')} from {opened}. "
        f"The last delivery arrives {verdict.instance.calendar.when(verdict.latest)}, "
        f"and {outcome}."
    )
