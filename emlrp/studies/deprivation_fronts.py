"""Plans that trade deprivation against cost, or against the weight delivered.

Both solve the case several times with any method. Every item counts as unpriced.
"""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from emlrp.checker import Verdict, check
from emlrp.instance.goals import Loss
from emlrp.model import Model
from emlrp.studies.epsilon import STEP, Sweep
from emlrp.studies.front import efficient, weight_delivered
from emlrp.studies.series import Series

_POINTS = 8  # solves for a front that is not traced exactly
_MOST_EXACT_POINTS = 60
_FAINT = 1e-4  # the weight of the goal that only breaks ties at an end of the front


def against_cost(model: Model, series: Series) -> Sweep:
    """Minimise deprivation under ever lower values of `max_cost` (the epsilon-constraint method).

    While each solve is proved, the next limit lies just below the last plan's cost, which gives
    the whole front. Otherwise the remaining limits are evenly spaced.
    """
    model = _by_deprivation(model)
    last = series.solve(model, 2 / _POINTS)
    plans, infeasible = [last.plan] if last.plan else [], last.status == "infeasible"
    if last.verdict is None:
        return Sweep([], infeasible)
    cost = last.verdict.spending
    # min_share ranks before deprivation, so a proved plan need not have the least deprivation.
    proved = last.status == "optimal" and not model.instance.settings.min_share
    while proved and len(plans) < _MOST_EXACT_POINTS and not series.ended:
        limit = cost - STEP * max(cost, 10)
        if limit < 0:
            return Sweep(plans, True)
        last = series.solve(_with_settings(model, max_cost=limit), 2 / _POINTS)
        if last.verdict is None:
            if last.status == "infeasible":
                return Sweep(plans, True)
            break
        plans.append(last.verdict.plan)
        cost, proved = last.verdict.spending, last.status == "optimal"
    start = None
    for step in range(1, _POINTS):  # upwards, so that each plan is a start for the next
        if series.ended:
            break
        limited = _with_settings(model, max_cost=cost * step / _POINTS)
        if plan := series.solve(limited, 1 / (_POINTS - step), start).plan:
            plans.append(start := plan)
    return Sweep(plans)


def against_weight(model: Model, series: Series) -> Sweep:
    """Minimise weighted sums of deprivation and unmet weight (Aneja and Nair's dichotomic search).

    Each sum is the one on which the two plans around the widest gap tie. Plans that no weighted
    sum favours are not found, so the front is never proved complete.
    """
    model = _by_deprivation(model)
    total = float((model.instance.sites.demand @ model.instance.items.weight).sum())
    found: list[Verdict] = []
    tried: set[tuple[Verdict, Verdict]] = set()
    shares = [_FAINT, 1 - _FAINT]
    for step in range(_POINTS):
        start = found[-1] if found else None
        if step >= len(shares):
            front = efficient(found, "weight")
            gaps = [pair for pair in pairwise(front) if pair not in tried]
            if not gaps or series.ended:
                break
            spans = {pair: _spans(*pair, total) for pair in gaps}
            tried.add(widest := max(gaps, key=lambda pair: spans[pair][0] * spans[pair][1]))
            (deprivation, weight), start = spans[widest], widest[1]
            shares.append(deprivation / (deprivation + weight))
        blended = _blended(model, shares[step], total)
        result = series.solve(blended, 1 / (_POINTS - step), start.plan if start else None)
        if result.plan is None:
            return Sweep([each.plan for each in found], not found and result.status == "infeasible")
        found.append(check(model, result.plan))
    return Sweep([verdict.plan for verdict in found])


def _spans(heavier: Verdict, lighter: Verdict, total: float) -> tuple[float, float]:
    """Return the differences in deprivation and in the share of all weight that is delivered."""
    weight = weight_delivered(heavier) - weight_delivered(lighter)
    return heavier.deprivation - lighter.deprivation, weight / total


def _blended(model: Model, share: float, total: float) -> Model:
    """Return the model that minimises (1 - share) * deprivation + share * unmet weight / total."""
    instance, goals = model.instance, model.instance.goals
    by_weight = instance.items.weight[:, None] / (total or 1)
    loss = Loss(goals.deprivation.ends, (1 - share) * goals.deprivation.slopes + share * by_weight)
    return model.like(replace(instance, inherited_goals=goals._replace(deprivation=loss)))


def _by_deprivation(model: Model) -> Model:
    instance = model.instance
    items = replace(instance.items, shortage_cost=np.full(len(instance.items), np.nan))
    return _with_settings(model.like(replace(instance, items=items)), shortage="deprivation")


def _with_settings(model: Model, **changes: Any) -> Model:
    instance = model.instance
    settings = replace(instance.settings, **changes)
    return model.like(replace(instance, settings=settings, inherited_goals=None))
