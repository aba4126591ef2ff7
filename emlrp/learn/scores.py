"""Scores of candidate depots, and the two ways in which they enter a model."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from emlrp.errors import InputError, Refused
from emlrp.instance.parts import Floats
from emlrp.instance.problems import quoted
from emlrp.learn.prediction import Prediction
from emlrp.learn.rewriting import Columns
from emlrp.wording import listed

if TYPE_CHECKING:
    from emlrp.model import Model


class Centres(NamedTuple):
    clustering: str
    points: Floats  # centre x criterion, in the criteria's own units
    scatter: float  # the mean squared distance to the nearest, in standard units


@dataclass(frozen=True)
class ScoreOptions:
    """A threshold, and the cost of each point below the best past rating."""

    min_score: float | None = None
    weight: float | None = None

    def __post_init__(self) -> None:
        if not math.isfinite(self.min_score or 0) or not 0 <= (self.weight or 0) < math.inf:
            raise InputError("min_score must be a number, and weight a number of at least 0")


@dataclass(frozen=True, eq=False, repr=False)
class Scores(Prediction):
    score: Floats
    best_rating: float
    centres: tuple[Centres, ...]
    own: Columns  # the candidates' `status` and `open_cost`
    terms: ScoreOptions

    @property
    def added(self) -> Columns:
        return {"score": self.score.tolist(), **self._changes(self.score, self.own, self.terms)}

    @property
    def notes(self) -> tuple[str, ...]:
        notes, least = list(super().notes), self.terms.min_score
        for status, said in (("candidate", "Closed"), ("open", "Locked open, and so kept")):
            rows = zip(self.ids, self.score, self.own["status"])
            below = [n for n, s, now in rows if least is not None and s < least and now == status]
            notes += [f"{said}, with a score below {least or 0:g}: {listed(below)}."] * bool(below)
        if self.terms.weight:
            notes.append(
                "open_cost now includes score_penalty, so a plan's cost and budget do too."
            )
        return tuple(notes)

    def apply(
        self, model: "Model", min_score: float | None = None, weight: float | None = None
    ) -> "Model":
        """A model that shuns depots below `min_score`, and pays `weight` for each point short.

        A budget still holds for the true opening costs.
        """
        terms = (
            self.terms if min_score is None and weight is None else ScoreOptions(min_score, weight)
        )
        instance, score = model.instance, dict(zip(self.ids, self.score))
        depots, budget = instance.depots, instance.settings.budget
        if unscored := [quoted(depot) for depot in depots.ids if depot not in score]:
            raise InputError(f"{self.dataset.now.source}: has no row for {listed(unscored)}")
        if terms.weight and not model.objective.cost:
            raise Refused("a score's weight is a cost, so the objective must include cost")
        rows = instance.tables["depots"].records()
        own = {
            "status": [row.get("status", "candidate") for row in rows],
            "open_cost": depots.open_cost.tolist(),
        }
        changes = self._changes(np.array([score[depot] for depot in depots.ids]), own, terms)
        for column in own.keys() & changes.keys():
            for row, cell in zip(rows, changes[column]):
                row[column] = cell
        if not terms.weight or budget == math.inf:
            return model.like(instance.with_tables(depots=rows))
        scored = model.like(instance.with_tables(depots=rows, settings={"budget": math.inf}))
        paid: Any = sum(cost * scored.open[d] for d, cost in zip(depots.ids, depots.open_cost))
        scored.add(paid <= budget, "the budget")
        return scored

    def _changes(self, score: Floats, own: Columns, terms: ScoreOptions) -> Columns:
        changes = Columns()
        if terms.min_score is not None:
            changes["status"] = [
                "closed" if below and status != "open" else status
                for below, status in zip(score < terms.min_score, own["status"])
            ]
        if terms.weight:
            penalty = (terms.weight * (self.best_rating - score).clip(0)).round(6)
            changes["open_cost"] = (penalty + own["open_cost"]).round(6).tolist()
            changes["score_penalty"] = penalty.tolist()
        return changes

    def to_dict(self) -> dict[str, Any]:
        centres = [each._asdict() | {"points": each.points.tolist()} for each in self.centres]
        return super().to_dict() | {"centres": centres}
