"""The figures of a learning report."""

from typing import Any

import numpy as np

from emlrp.learn.demand import Estimate
from emlrp.learn.prediction import Prediction
from emlrp.report.comparison.figures import InlineFigure, inline_svg, style, styled_figure

_MOST_POINTS, _MOST_PANELS = 1000, 3


def figures(prediction: Prediction) -> dict[str, InlineFigure]:
    classes = prediction.dataset.examples.classes
    with styled_figure(4.2) as figure:
        (_confusion if classes else _fit)(figure.subplots(), prediction)
        caption = f"Past rows, each as {prediction.learner} predicted it while it was held out."
        fit = InlineFigure("Held-out predictions", caption, inline_svg(figure))
    if not any(trial.tuner for trial in prediction.trials):
        return {"fit": fit}
    with styled_figure(3.2) as figure:
        _tuning(figure, prediction)
        caption = "The least error so far on the tuning rows, for the best learners."
        caption += " For classes it is the Brier score." * bool(classes)
        return {"fit": fit, "tuning": InlineFigure("Tuning", caption, inline_svg(figure))}


def _fit(axes: Any, prediction: Prediction) -> None:
    actual, predicted = prediction.validation.examples.y, prediction.validation.chosen.predicted
    rows = np.argsort(predicted)[:: len(actual) // _MOST_POINTS + 1]
    if isinstance(prediction, Estimate):
        label = f"{100 * prediction.coverage:g}% interval"
        ends = prediction.residuals.interval(predicted[rows, None], prediction.coverage)
        axes.fill_between(predicted[rows], *ends, color="#d6e6f4", linewidth=0, label=label)
    axes.plot(predicted[rows], predicted[rows], color="#566270", linewidth=1, label="exact")
    axes.plot(predicted[rows], actual[rows], ".", color=style(1)["color"], markersize=4, alpha=0.7)
    axes.set(xlabel="Predicted", ylabel=prediction.dataset.target, axisbelow=True)
    if actual.max() > 8 * np.median(actual) > 0:
        for set_scale in (axes.set_xscale, axes.set_yscale):
            set_scale("function", functions=(lambda v: np.sqrt(np.maximum(v, 0)), np.square))
        axes.set(xlim=(0, None), ylim=(0, None), xlabel="Predicted (both scales are square roots)")
    axes.legend(frameon=False, loc="upper left")


def _confusion(axes: Any, prediction: Prediction) -> None:
    examples = prediction.validation.examples
    classes, predicted = examples.classes, prediction.validation.chosen.predicted.argmax(axis=1)
    counts = examples.one_hot.T @ np.eye(len(classes))[predicted]
    axes.pcolormesh(range(len(classes)), range(len(classes)), counts, cmap="Blues", vmin=0)
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if count > counts.max() / 2 else "black"
        axes.text(column, row, f"{count:,.0f}", ha="center", va="center", color=colour)
    axes.set_xticks(range(len(classes)), classes)
    axes.set_yticks(range(len(classes)), classes)
    axes.set(xlabel="Predicted", ylabel=prediction.dataset.target)
    axes.grid(False)
    axes.invert_yaxis()


def _tuning(figure: Any, prediction: Prediction) -> None:
    tuned = [trial for trial in prediction.trials if trial.tuner]
    learners = list(dict.fromkeys(trial.learner for trial in tuned))[:_MOST_PANELS]
    panels = figure.subplots(1, len(learners), squeeze=False)[0]
    for axes, learner in zip(panels, learners):
        trials = sorted((t for t in tuned if t.learner == learner), key=lambda t: t.tuner)
        for position, trial in enumerate(trials):
            look = style(position) | {"markevery": [-1], "label": trial.tuner}
            axes.step(range(1, trial.evaluations + 1), trial.curve, where="post", **look)
        axes.set(title=learner, xlabel="Evaluations")
        least, first = min(t.curve[-1] for t in trials), max(t.curve[0] for t in trials)
        if first > 1.3 * least > 0:
            axes.set_ylim(0.99 * least, 1.3 * least)
    panels[0].legend(frameon=False)
