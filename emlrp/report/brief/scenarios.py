"""The brief of a plan with scenarios: what is decided now, and how each scenario is met."""

from markupsafe import Markup

from emlrp.checker import ScenarioVerdict
from emlrp.report import scenarios, tables
from emlrp.report.brief import sections
from emlrp.report.brief.sections import Section
from emlrp.report.pages import render
from emlrp.result import Result
from emlrp.wording import counted, listed, share

_DETAILED = 3  # scenarios that get a map


def headline(verdict: ScenarioVerdict) -> str:
    names = [name for name, flag in zip(verdict.case.depots.names, verdict.ledger.open) if flag]
    opened = listed(names) if 0 < len(names) < 5 else counted(len(names), "depot")
    short = sum(bool(part.ledger.unmet.any()) for part in verdict.scenarios.values())
    count = len(verdict.scenarios)
    if short:
        return (
            f"Open {opened} now. Some need is unmet in {short:,} of {counted(count, 'scenario')}."
        )
    return f"Open {opened} now. Every need is met in every scenario."


def own_sections(result: Result, verdict: ScenarioVerdict) -> list[Section | None]:
    order, table = scenarios.telling(verdict), tables.overview(verdict)
    rows = [dict(zip(table.header, row)) for row in table.rows]
    largest = max(row["objective"] for row in rows) or 1
    html = render(
        "scenarios.html",
        rows=rows,
        largest=largest,
        goal=str(verdict.goal),
        spell=verdict.instance.calendar.spell,
    )
    found: list[Section | None] = [Section("Scenarios", html)]
    if (placed := tables.stock(verdict)).rows:
        found.append(Section("Stock to place now", render("stock.html", table=placed)))
    for name in order[:_DETAILED]:
        part = result.in_scenario(name)
        chance = verdict.case.scenarios.probability[verdict.case.scenarios.index[name]]
        makers = sections.people_served, sections.routes, sections.shortage, sections.depot_use
        shown = (make(part) for make in makers)
        html = Markup("<br>").join(section.html for section in shown if section)
        found.append(Section(f"If {name} comes ({share(chance)})", html))
    return found
