"""The brief of a plan with scenarios: what is decided now, and how each scenario is met."""

from collections.abc import Iterator

import numpy as np
from markupsafe import Markup

from emlrp.checker import ScenarioVerdict
from emlrp.instance import Instance
from emlrp.report import people, tables
from emlrp.report.brief.sections import Section, plan_overview
from emlrp.report.headline import by_importance, sentence
from emlrp.report.pages import render
from emlrp.report.units import Units
from emlrp.result import Result
from emlrp.wording import counted, listed, share

MOST_DETAILED = 12  # scenarios that get a section of their own
_MOST_NAMED = 4


def headline(verdict: ScenarioVerdict) -> str:
    """Return the headline. It starts with the scenario in which most people get nothing."""
    names = [name for name, flag in zip(verdict.case.depots.names, verdict.ledger.open) if flag]
    opened = listed(names) if 0 < len(names) < 5 else counted(len(names), "depot")
    parts = verdict.scenarios
    short = sum(bool(part.ledger.unmet.any()) for part in parts.values())
    if not short:
        return f"Open {opened} now. Every need is met in every scenario."
    worst = max(
        parts, key=lambda n: (parts[n].people_with_nothing or 0, parts[n].sites_with_nothing)
    )
    lead = "Every site gets something in every scenario"
    if parts[worst].sites_with_nothing:
        lead = (
            f"In {worst} ({share(_chance(verdict, worst))} chance), {people.left_out(parts[worst])}"
        )
    return (
        f"{lead}. Open {opened} now. "
        f"Some need is unmet in {short:,} of {counted(len(parts), 'scenario')}."
    )


def _chance(verdict: ScenarioVerdict, name: str) -> float:
    return float(verdict.case.scenarios.probability[verdict.case.scenarios.index[name]])


def own_sections(result: Result, verdict: ScenarioVerdict) -> list[Section | None]:
    """Return a table of all scenarios, the use of each open depot, and the scenarios' plans."""
    case, table = verdict.case, tables.overview(verdict)
    detailed = by_importance(verdict)[:MOST_DETAILED]
    differs = {
        name: ". ".join(differences(case, number)) or "Nothing"
        for number, name in enumerate(case.scenarios.ids)
    }
    overview = render(
        "scenarios.html",
        rows=[dict(zip(table.header, row)) for row in table.rows],
        differs=differs,
        parts=verdict.scenarios,
        detailed=detailed,
        goal=str(verdict.goal),
        units=Units.of(case),
        spell=case.calendar.spell,
    )
    depots = zip(case.depots.names, verdict.ledger.open)
    reasons = render(
        "open_depots.html",
        reasons=[
            (case.depots.names[depot], " ".join(_why_open(verdict, depot)))
            for depot in np.flatnonzero(verdict.ledger.open).tolist()
        ],
        unused=listed((name for name, is_open in depots if not is_open), most=20),
    )
    found: list[Section | None] = [
        Section("Scenarios", overview),
        Section("Why each depot is open", reasons),
    ]
    if (placed := tables.stock(verdict)).rows:
        found.append(Section("Stock to place now", render("stock.html", table=placed)))
    lead = Markup('<p class="finding" id="scenario-{}"><b>What differs:</b> {}. {}</p>')
    for number, name in enumerate(detailed):
        html = lead.format(number, differs[name], sentence(verdict.scenarios[name]))
        html += plan_overview(result.in_scenario(name), first=not number)
        found.append(Section(f"If {name} comes ({share(_chance(verdict, name))})", html))
    return found


def differences(case: Instance, scenario: int) -> Iterator[str]:
    """Yield how one scenario differs from the case: failed depots, roads, and then needs."""
    if failed := _failed(case, scenario):
        yield failed
    for links, outages in ((case.roads, case.scenarios.roads), (case.legs, case.scenarios.legs)):
        hit = outages.of(scenario)
        for state, own in (("Closed", np.isinf(hit.factor)), ("Slowed", np.isfinite(hit.factor))):
            if links is not None and own.any():
                named = dict.fromkeys(map(links.label, hit.road[own]))
                yield f"{state}: {listed(named, _MOST_NAMED)}"
    need, usual = case.in_scenarios[scenario].sites.demand, case.sites.demand
    change = (need - usual) @ case.items.weight
    for word, own in (("More", need > usual), ("Less", need < usual)):
        sites = sorted(np.flatnonzero(own.any(axis=1)), key=lambda site: -abs(change[site]))
        if sites:
            yield f"{word} need at {listed((case.sites.names[s] for s in sites), _MOST_NAMED + 1)}"
    if change.sum():
        now, before = (Units.of(case).weight(x.sum(0) @ case.items.weight) for x in (need, usual))
        yield f"All need weighs {now}, not {before}"


def _failed(case: Instance, scenario: int) -> str:
    names = [case.depots.names[depot] for depot in np.flatnonzero(case.scenarios.failed[scenario])]
    return f"{listed(names, _MOST_NAMED)} fail{'s' * (len(names) == 1)}" if names else ""


def _why_open(verdict: ScenarioVerdict, depot: int) -> Iterator[str]:
    """Yield sentences on the scenarios that use a depot, and those that could not do without it."""
    case, units = verdict.case, Units.of(verdict.case)
    parts, failed = list(verdict.scenarios.values()), case.scenarios.failed
    shipped = np.array([part.ledger.shipped @ case.items.weight for part in parts])
    used = np.flatnonzero([any(t.depot == depot for t in part.ledger.trips) for part in parts])

    def named(numbers: np.ndarray) -> str:
        return listed((case.scenarios.ids[number] for number in numbers), _MOST_NAMED + 1)

    if case.depots.locked_open[depot]:
        yield "The case locks it open."
    if not len(used):
        yield "It ships nothing in any scenario."
        return
    most = units.weight(shipped[:, depot].max())
    when = "every scenario" if len(used) == len(parts) else named(used)
    yield f"It is used in {when}, and ships a weight of up to {most}."
    others = verdict.ledger.open & (np.arange(len(case.depots)) != depot)
    if stand_ins := [n for n in used.tolist() if (failed[n] & others).any()][:_MOST_NAMED]:
        each = (f"{_failed(case, n)} ({case.scenarios.ids[n]})" for n in stand_ins)
        yield f"It is in use when {', and when '.join(each)}."
    room = np.where(others & ~failed, case.depots.capacity, 0).sum(axis=1)
    if others.any() and len(tight := np.flatnonzero(shipped.sum(axis=1) > room * (1 + 1e-9))):
        yield f"In {named(tight)}, the other open depots could not ship all that is delivered."
    if failed[:, depot].any():
        yield f"It fails in {named(np.flatnonzero(failed[:, depot]))}."
