"""Scores candidate depots from rated examples, and applies the scores to a model."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from emlrp.errors import InputError, Refused
from emlrp.instance import cells as read
from emlrp.instance.parts import Floats
from emlrp.instance.problems import Problems, quoted
from emlrp.instance.schema import TABLES
from emlrp.learn.columns import read_target, shared_features
from emlrp.learn.dataset import Examples, load_dataset
from emlrp.learn.estimating import learn
from emlrp.learn.method import RADIAL_NETWORKS, LearningOptions, Names, names
from emlrp.learn.prediction import Prediction
from emlrp.learn.tables import Columns, InputTable
from emlrp.wording import listed

if TYPE_CHECKING:
    from emlrp.model import Model


class Centres(NamedTuple):
    clustering: str
    points: Floats  # centre x criterion, in the criteria's own units
    scatter: float  # the mean squared distance to the nearest centre, in standard units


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
    own: Columns  # the candidates' `status` and `open_cost`, before the scores change them
    options: ScoreOptions

    @property
    def added(self) -> Columns:
        return {"score": self.score.tolist(), **self._changes(self.score, self.own, self.options)}

    @property
    def notes(self) -> tuple[str, ...]:
        notes, least = list(super().notes), self.options.min_score
        for status, said in (("candidate", "Closed"), ("open", "Locked open, and so kept")):
            rows = zip(self.ids, self.score, self.own["status"])
            below = [n for n, s, now in rows if least is not None and s < least and now == status]
            notes += [f"{said}, with a score below {least or 0:g}: {listed(below)}."] * bool(below)
        if self.options.weight:
            notes.append(
                "open_cost now includes score_penalty, so a plan's cost and budget do too."
            )
        return tuple(notes)

    def apply(
        self, model: "Model", min_score: float | None = None, weight: float | None = None
    ) -> "Model":
        """Return a copy of the model in which the scores apply.

        Args:
            model: A model whose depots all have a score.
            min_score: Candidates with a lower score are closed.
            weight: The cost added to a depot for each point below the best past rating. A budget
                still holds for the true opening costs.

        Raises:
            InputError: A depot has no score.
            Refused: A weight is given, but the objective does not include cost.
        """
        options = (
            self.options
            if min_score is None and weight is None
            else ScoreOptions(min_score, weight)
        )
        instance, score = model.instance, dict(zip(self.ids, self.score))
        depots, budget = instance.depots, instance.settings.budget
        if unscored := [quoted(depot) for depot in depots.ids if depot not in score]:
            raise InputError(f"{self.dataset.now.source}: has no row for {listed(unscored)}")
        if options.weight and not model.objective.cost:
            raise Refused("a score's weight is a cost, so the objective must include cost")
        rows = instance.tables["depots"].records()
        own = {
            "status": [row.get("status", "candidate") for row in rows],
            "open_cost": depots.open_cost.tolist(),
        }
        changes = self._changes(np.array([score[depot] for depot in depots.ids]), own, options)
        for column in own.keys() & changes.keys():
            for row, cell in zip(rows, changes[column]):
                row[column] = cell
        if not options.weight or budget == math.inf:
            return model.like(instance.with_tables(depots=rows))
        scored = model.like(instance.with_tables(depots=rows, settings={"budget": math.inf}))
        paid: Any = sum(cost * scored.open[d] for d, cost in zip(depots.ids, depots.open_cost))
        scored.add(paid <= budget, "the budget")
        return scored

    def _changes(self, score: Floats, own: Columns, options: ScoreOptions) -> Columns:
        changes = Columns()
        if options.min_score is not None:
            changes["status"] = [
                "closed" if below and status != "open" else status
                for below, status in zip(score < options.min_score, own["status"])
            ]
        if options.weight:
            penalty = (options.weight * (self.best_rating - score).clip(0)).round(6)
            changes["open_cost"] = (penalty + own["open_cost"]).round(6).tolist()
            changes["score_penalty"] = penalty.tolist()
        return changes

    def to_dict(self) -> dict[str, Any]:
        centres = [each._asdict() | {"points": each.points.tolist()} for each in self.centres]
        return super().to_dict() | {"centres": centres}


FEWEST_RATINGS = 15
_USUAL_CENTRES = 6


def score_sites(
    rated: Any,
    candidates: Any,
    target: str,
    *,
    min_score: float | None = None,
    weight: float | None = None,
    learner: Any = "rbf-ants",
    features: Names = None,
    ignore: Names = None,
    categories: Names = None,
    tuners: Names = None,
    evaluations: int | None = None,
    pca: int | None = None,
    seed: int = 0,
) -> Scores:
    """Learn a rating from rated examples, and score candidate depots with it.

    The parameters that are not listed here are those of `estimate`.

    Args:
        rated: A table of examples, with their criteria and ratings.
        candidates: A table of depots, with the same criteria.
        target: The column of ratings, in which more is better.
        min_score: In the resulting rows, a candidate with a lower score is closed.
        weight: The amount added to an opening cost for each point below the best rating.
        learner: A learner's name, a scikit-learn regressor, or `best` to select by validation.

    Returns:
        The `Scores`, which can be saved or applied to a model.

    Raises:
        InputError: A table or option is faulty.
        Refused: scikit-learn is not installed.
    """
    named = isinstance(learner, str)
    own_choice = [learner.strip().lower() if named else learner]
    own_choice = [] if named and own_choice[0] in ("best", "all") else own_choice
    if named and len(names(learner)) != 1:
        raise InputError(f"learner must be one learner's name, or best, not {learner!r}")
    compared = [*RADIAL_NETWORKS, "linear", *own_choice]
    method, options = (
        LearningOptions.of(compared, tuners, evaluations, pca, seed),
        ScoreOptions(min_score, weight),
    )
    required = next(iter([*method.estimators, *own_choice]), None)
    before = InputTable.of(rated, "rated", "depots", [target])
    (target,) = before.require([target])
    present, problems = (
        InputTable.of(candidates, "candidates", "depots", before.headers),
        Problems(),
    )
    y = read_target(before, target, "number", problems, negative=True)[0]
    places = [h for h in before.headers if before.meaning(h) in ("x", "y", "lat", "lon")]
    reserved = [target, *before.require(names(ignore)), *([] if names(features) else places)]
    shared = shared_features(
        before, present, problems, reserved, names(features), names(categories)
    )
    own = _status_and_cost(present, options, problems)
    dataset = load_dataset(before, present, target, shared, y, problems, FEWEST_RATINGS)
    low, high = dataset.examples.y.min(), dataset.examples.y.max()
    shift = min(low, 0)  # learners never predict below 0
    dataset = replace(dataset, examples=replace(dataset.examples, y=dataset.examples.y - shift))
    validation, imputed = learn(dataset, method, required=required)
    score = np.clip(imputed.mean(axis=1) + shift, low, high).round(3)
    count = int(validation.parameters.get("centres", _USUAL_CENTRES))
    centres = _centres_by_clustering(dataset.examples, count, method.seed)
    return Scores(dataset, validation, score, float(high), centres, own, options)


def _status_and_cost(table: InputTable, options: ScoreOptions, problems: Problems) -> Columns:
    """Read each candidate's status and opening cost, where the options will change them."""
    status, cost = ["candidate"] * len(table), np.zeros(len(table))
    if options.min_score is not None and (header := table.header_for("status")):
        words, faults = read.choices(table.cells[header], TABLES["depots"]["status"].choices)
        problems.errors += [f"{table.origin.at(r, header)}: {why}" for r, why in faults.items()]
        status = [word or "candidate" for word in words]
    if options.weight and (header := table.header_for("open_cost")):
        cost = np.nan_to_num(table.numbers(header, problems))
    if options.weight and table.find("score_penalty"):
        problems.add(f"{table.source}: its costs include a score already. Use the original table.")
    return {"status": status, "open_cost": cost.tolist()}


def _centres_by_clustering(examples: Examples, count: int, seed: int) -> tuple[Centres, ...]:
    from emlrp.learn.learners import CLUSTERINGS, centres_of, scatter
    from emlrp.learn.preparation import MOST_TRAINING_ROWS, Prepared

    data = Prepared(examples.at_most(MOST_TRAINING_ROWS), "plain", None, seed)
    found = {name: centres_of(data, name, count) for name in CLUSTERINGS}
    return tuple(
        Centres(name, data.in_own_units(points[points[:, 0].argsort()]), scatter(data.x, points))
        for name, points in found.items()
    )
