"""Rates candidate depots as rated examples were rated."""

from dataclasses import replace
from typing import Any

import numpy as np

from emlrp.errors import InputError
from emlrp.instance import cells as read
from emlrp.instance.problems import Problems
from emlrp.instance.schema import TABLES
from emlrp.learn.dataset import load_dataset
from emlrp.learn.estimating import learn
from emlrp.learn.examples import Examples
from emlrp.learn.features import shared_features
from emlrp.learn.method import RADIAL_NETWORKS, Method, Names, names
from emlrp.learn.rewriting import Columns
from emlrp.learn.scores import Centres, ScoreOptions, Scores
from emlrp.learn.tables import InputTable
from emlrp.learn.targets import read_target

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
    """Learn the rating in `target`, where more is better, from the criteria in both tables.

    `learner` gives the scores: a name, a scikit-learn regressor, or `best` to select one by
    validation. In the rows that result, a candidate below `min_score` is closed, and `weight` is
    added to its opening cost for each point below the best rating.
    """
    named = isinstance(learner, str)
    own_choice = [learner.strip().lower() if named else learner]
    own_choice = [] if named and own_choice[0] in ("best", "all") else own_choice
    if named and len(names(learner)) != 1:
        raise InputError(f"learner must be one learner's name, or best, not {learner!r}")
    compared = [*RADIAL_NETWORKS, "linear", *own_choice]
    method, terms = (
        Method.of(compared, tuners, evaluations, pca, seed),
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
    own = _own_terms(present, terms, problems)
    dataset = load_dataset(before, present, target, shared, y, problems, FEWEST_RATINGS)
    low, high = dataset.examples.y.min(), dataset.examples.y.max()
    shift = min(low, 0)  # learners never predict below 0
    dataset = replace(dataset, examples=replace(dataset.examples, y=dataset.examples.y - shift))
    validation, imputed = learn(dataset, method, required=required)
    score = np.clip(imputed.mean(axis=1) + shift, low, high).round(3)
    count = int(validation.parameters.get("centres", _USUAL_CENTRES))
    centres = _both_centres(dataset.examples, count, method.seed)
    return Scores(dataset, validation, score, float(high), centres, own, terms)


def _own_terms(table: InputTable, terms: ScoreOptions, problems: Problems) -> Columns:
    """The status and opening cost of each candidate, as the terms will change them."""
    status, cost = ["candidate"] * len(table), np.zeros(len(table))
    if terms.min_score is not None and (header := table.header_for("status")):
        words, faults = read.choices(table.cells[header], TABLES["depots"]["status"].choices)
        problems.errors += [f"{table.origin.at(r, header)}: {why}" for r, why in faults.items()]
        status = [word or "candidate" for word in words]
    if terms.weight and (header := table.header_for("open_cost")):
        cost = np.nan_to_num(table.numbers(header, problems))
    if terms.weight and table.find("score_penalty"):
        problems.add(f"{table.source}: its costs include a score already. Use the original table.")
    return {"status": status, "open_cost": cost.tolist()}


def _both_centres(examples: Examples, count: int, seed: int) -> tuple[Centres, ...]:
    from emlrp.learn.clustering import CLUSTERINGS, scatter
    from emlrp.learn.learners import MOST_TRAINING_ROWS, centres_of
    from emlrp.learn.preparation import Prepared

    data = Prepared(examples.at_most(MOST_TRAINING_ROWS), "plain", None, seed)
    found = {name: centres_of(data, name, count) for name in CLUSTERINGS}
    return tuple(
        Centres(name, data.in_own_units(points[points[:, 0].argsort()]), scatter(data.x, points))
        for name, points in found.items()
    )
