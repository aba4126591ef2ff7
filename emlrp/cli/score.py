from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from emlrp.cli import learning, options

Rated = Annotated[Path, Argument(metavar="RATED", help="Depots with their criteria and a rating.")]
Candidates = Annotated[Path, Argument(metavar="CANDIDATES", help="Depots with the same criteria.")]
MinScore = Annotated[float | None, Option(metavar="SCORE", help="Close candidates below it.")]
Weight = Annotated[
    float | None,
    Option(metavar="COST", help="Add it to open_cost for each point below the best rating."),
]
Learner = Annotated[str, Option(metavar="NAME", help="rbf-ants, rbf-kmeans, linear or best.")]


def command(
    rated: Rated,
    candidates: Candidates,
    target: learning.Target,
    out: learning.Outputs = None,
    min_score: MinScore = None,
    weight: Weight = None,
    learner: Learner = "rbf-ants",
    features: learning.Features = None,
    ignore: learning.Ignore = None,
    categories: learning.Categories = None,
    tuners: learning.Tuners = None,
    evaluations: learning.Evaluations = None,
    pca: learning.Pca = None,
    seed: options.Seed = None,
    as_json: options.Json = False,
) -> None:
    """Score candidate depots as rated examples were rated."""
    from emlrp.learn import score_sites

    learning.check_outputs(out, rated, candidates)
    scores = score_sites(
        rated, candidates, target, min_score=min_score, weight=weight, learner=learner,
        features=features, ignore=ignore, categories=categories, tuners=tuners,
        evaluations=evaluations, pca=pca, seed=seed or 0,
    )  # fmt: skip
    learning.hand_over(scores, out, as_json)
