"""The main facts of a plan with scenarios, shared by every format."""

import numpy as np

from emlrp.checker import ScenarioVerdict, Verdict
from emlrp.report import headline
from emlrp.report.headline import Fact
from emlrp.report.units import Units
from emlrp.uncertainty import CVaR, Regret, Worst
from emlrp.wording import amount_of, counted, listed, number, share


def facts_of(verdict: Verdict) -> list[Fact]:
    """Return the main figures of a routing plan, with or without scenarios."""
    if not isinstance(verdict, ScenarioVerdict):
        return headline.facts(verdict)
    attitude, chances = verdict.attitude, verdict.case.scenarios.probability
    parts = verdict.scenarios.values()
    meaning, totals = attitude.meaning, [part.objective for part in parts]
    if isinstance(attitude, CVaR):
        meaning = f"the mean over the worst {100 * (1 - attitude.level):.6g}% of probability"
    by_cost, units = str(verdict.goal) == "cost", Units.of(verdict.case)
    label = "Regret" if isinstance(attitude, Regret) else "Cost" if by_cost else "Objective"
    spell, goal = (units.money, "") if by_cost else (number, f"{verdict.goal}: ")
    short = np.array([part.ledger.unmet.any() for part in parts])
    found = [
        headline.facts(next(iter(parts)))[0],
        Fact(label, spell(verdict.objective), goal + meaning),
        Fact(
            "Scenarios",
            f"{len(parts):,}",
            f"{verdict.goal} from {number(min(totals))} to {number(max(totals))}, "
            f"mean {number(float(chances @ totals))}",
        ),
        Fact(
            "Chance of shortage",
            share(min(1, round(float(chances @ short), 9))),
            f"in {counted(int(short.sum()), 'scenario')}" if short.any() else "every need is met",
        ),
    ]
    amounts = zip(verdict.case.items.ids, verdict.stock.sum(axis=0))
    placed = listed(amount_of(amount, item) for item, amount in amounts if amount)
    return found + [Fact("Holding cost", units.money(verdict.holding), placed)] * bool(placed)


def by_importance(verdict: ScenarioVerdict) -> list[str]:
    """Return the scenarios' ids: the likeliest, then the others from worst to best."""
    ids, figures = verdict.case.scenarios.ids, verdict.table.round(9)
    order = [ids[k] for k in np.lexsort(-figures.T[::-1])]
    return (
        order
        if isinstance(verdict.attitude, Worst)
        else [*dict.fromkeys([verdict.likeliest, *order])]
    )
