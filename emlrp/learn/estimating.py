"""Demand or disaster levels for today's areas, from a table of past ones."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from emlrp.errors import InputError
from emlrp.instance.parts import Floats
from emlrp.instance.problems import Problems
from emlrp.learn.demand import Estimate, valid_coverage
from emlrp.learn.features import shared_features
from emlrp.learn.intervals import fewest_rows
from emlrp.learn.levels import Levels
from emlrp.learn.method import RADIAL_NETWORKS, Method, Names, names
from emlrp.learn.question import Question, pose
from emlrp.learn.tables import Table
from emlrp.learn.targets import event_column, read_groups, read_target, tamed
from emlrp.learn.trial import Validation

LEARNED = ("demand", "demand_low", "demand_high")


def estimate(
    past: Any,
    now: Any,
    target: str,
    *,
    coverage: float = 0.9,
    kind: str = "auto",
    features: Names = None,
    ignore: Names = None,
    categories: Names = None,
    group: str | None = None,
    learners: Names = None,
    tuners: Names = None,
    evaluations: int | None = None,
    pca: int | None = None,
    seed: int = 0,
) -> Estimate | Levels:
    """Learn `target` from the columns that both tables have, and predict it for `now`.

    Each table is a file, records, a frame or a dict of columns. `kind` is number, class or auto.
    Rows with the same value in `group` are held out together. `categories` names columns whose
    numbers are codes. docs/estimate.md describes the learners and tuners.
    """
    method, coverage = Method.of(learners, tuners, evaluations, pca, seed), valid_coverage(coverage)
    before = Table.of(past, "past", "sites", [target])
    (target,) = before.require([target])
    present, problems = Table.of(now, "now", "sites", before.headers), Problems()
    y, classes = read_target(before, target, kind, problems)
    if classes and set(method.learners) & set(RADIAL_NETWORKS):
        raise InputError(f"an RBF network learns numbers, and {target!r} holds classes")
    group = before.require([group])[0] if group else event_column(before, present)
    groups = read_groups(before, group, ~np.isnan(y), problems) if group else None
    reserved = reserved_columns(before, target, ignore, features) + ([group] if group else [])
    shared = shared_features(
        before, present, problems, reserved, names(features), names(categories)
    )
    y = y if classes else tamed(before, target, y, shared, problems)
    fewest = fewest_rows(0.9 if classes else coverage)
    question = pose(before, present, target, shared, y, problems, fewest, groups, classes)
    validation, guesses = learn(question, method)
    if classes:
        return Levels(question, validation, guesses.mean(axis=1))
    return Estimate(question, validation, guesses, coverage, method.seed)


def reserved_columns(past: Table, target: str, ignore: Names, features: Names) -> list[str]:
    """Those that are not features. Earlier estimates are among them, unless they are asked for."""
    earlier = () if names(features) else filter(None, map(past.find, LEARNED))
    return [target, *past.require(names(ignore)), *earlier]


def learn(
    question: Question,
    method: Method,
    rules: Mapping[str, Callable[[Floats], Floats]] | None = None,
    insist: str | None = None,
) -> tuple[Validation, Floats]:
    """The evidence, and the guesses for each present row."""
    from emlrp.learn.gaps import guesses
    from emlrp.learn.validation import quietly, validate

    insist = method.learners[0] if len(method.learners) == 1 else insist
    with quietly():
        validation, predictor = validate(question.examples, method, rules, insist)
        return validation, guesses(predictor, question.examples, question.x, method.seed)
