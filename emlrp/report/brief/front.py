"""The page of a Pareto front, on which each plan can be opened and saved."""

import re
from base64 import b64encode
from dataclasses import replace
from io import StringIO
from typing import Any

from markupsafe import Markup
from matplotlib import rc_context

from emlrp.checker import ScenarioVerdict
from emlrp.report import front as report
from emlrp.report import headline
from emlrp.report.brief import Heading, document
from emlrp.report.brief.sections import Section, plan_overview
from emlrp.report.document import document_of
from emlrp.report.headline import Fact
from emlrp.report.pages import render
from emlrp.report.units import Units
from emlrp.result import Result
from emlrp.studies.front import Front
from emlrp.wording import counted, listed, number, share

MOST_DRAWN_STOPS = 20_000  # over all plans; beyond it, only some plans get a map and timelines


def page(front: Front) -> str:
    """Return a front that has at least one plan as one HTML document."""
    by_need = report.trades_deprivation(front)
    shown = len(front) if by_need else 1
    stops = sum(len(route.stops) for result in front for route in _drawn(result).routes)
    stride = 1 + stops // MOST_DRAWN_STOPS
    plans = [
        _plan(result, first=number == shown, drawn=(number - shown) % stride == 0)
        for number, result in enumerate(front, 1)
    ]
    rows = [_row(front, number) for number in range(1, len(front) + 1)]
    html = render(
        "front.html",
        title=report.title(front).capitalize(),
        chart=_chart(front),
        header=list(rows[0]),
        rows=[list(row.values()) for row in rows],
        plans=plans,
        shown=shown,
    )
    claim = "The list is proved complete." if front.exact else "They are the best that were found."
    heading = Heading(
        _headline(front), f"{claim} Open any plan to read it or to save it.", [], "Trade-off"
    )
    chosen = front[shown - 1]
    whole = replace(
        chosen,
        solver=front.method,
        status="optimal" if front.exact else "feasible",
        bound=None,
        seconds=front.seconds,
        stopped_by=front.stopped_by,
        notes=tuple(dict.fromkeys([*front.notes, *chosen.notes])),
    )
    method = [Fact("Front", report.title(front))]
    return document(whole, heading, [Section("The plans", html)], method)


def _headline(front: Front) -> str:
    """Return what the two ends of the front offer."""
    first, last, units = front[0].checked, front[-1].checked, Units.of(front.instance)
    if len(front) == 1:
        return f"One plan is best on both {report.title(front).replace(' against ', ' and ')}."
    count = f"{counted(len(front), 'plan')} to choose from."
    if not report.trades_deprivation(front):
        return (
            f"{count} The cheapest costs {units.money(front.cost_of(first))}. For "
            f"{units.money(front.cost_of(last))}, help comes {_sooner(front, len(front))} "
            "on average."
        )
    aim = "cheapest" if front.axes[0].key == "cost" else "one that delivers most"
    without = counted(round(first.sites_with_nothing), "site")
    return (
        f"{count} The {aim} leaves {without} with nothing. The one with the least deprivation "
        f"leaves {number(last.sites_with_nothing)}, and costs {units.money(front.cost_of(last))}."
    )


def _sooner(front: Front, position: int) -> str:
    """Return how much lower a plan's total arrival time is than the first plan's."""
    own, slowest = front[position - 1].checked.total_arrival, front[0].checked.total_arrival
    return f"{share(1 - own / slowest)} sooner" if own < slowest else ""


def _row(front: Front, position: int) -> dict[str, str]:
    plan, case, units = front[position - 1].checked, front.instance, Units.of(front.instance)
    row = {"Plan": str(position), "Cost": units.money(front.cost_of(plan))}
    if front.axes[0].key == "weight_delivered":
        row["Weight delivered"] = units.weight(front.points[position - 1][0])
    if report.trades_deprivation(front):
        row["Deprivation"] = f"{plan.deprivation:.4f}"
        row["Sites with nothing"] = number(plan.sites_with_nothing)
    else:
        row["Mean arrival, against plan 1"] = _sooner(front, position)
        row["Last arrival"] = case.calendar.spell(plan.latest)
    opened = (case.depots.names[case.depots.index[depot]] for depot in plan.plan.open)
    return row | {"Open depots": listed(opened, most=4)}


def _drawn(result: Result) -> Result:
    """Return the plan whose routes are shown: with scenarios, that of the likeliest."""
    return result.in_scenario() if isinstance(result.verdict, ScenarioVerdict) else result


def _plan(result: Result, first: bool, drawn: bool) -> dict[str, Any]:
    content = document_of(result.checked)
    saved = replace(result, notes=tuple(headline.portable_notes(result))).to_json()
    return {
        "headline": content.headline(),
        "facts": content.facts(),
        "record": b64encode(saved.encode()).decode(),
        "overview": plan_overview(_drawn(result), first) if drawn else "",
    }


def _chart(front: Front) -> Markup:
    """Return the chart as inline SVG, in which the group `point-N` is plan N's point."""
    figure, drawing = report.chart(front), StringIO()
    figure.set_size_inches(5.6, 4)
    for position, point in enumerate(front.points, 1):
        figure.axes[0].plot(*point, "oC0", markersize=10, gid=f"point-{position}")
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(drawing, format="svg")
    unwanted = r"^.*?(?=<svg)|<metadata>.*?</metadata>|<style.*?</style>"
    return Markup(re.sub(unwanted, "", drawing.getvalue(), flags=re.S))
