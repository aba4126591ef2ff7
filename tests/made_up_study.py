"""Comparisons of invented rows, for testing what is concluded from them."""

from itertools import product

import emlrp
from emlrp.studies.compare import Comparison
from emlrp.studies.compare.cases import gather_cases
from emlrp.studies.compare.methods import StudyMethod
from emlrp.studies.compare.row import Row


def made_up(sizes, methods, seeds=1, best_known=None):
    """`methods` maps each name to a function from size and seed to a row's fields."""
    cases = gather_cases([emlrp.generate(size, 2) for size in sizes], {})
    rows = [
        Row(case=case.name, method=name, seed=seed, **methods[name](case.size, seed))
        for case, name, seed in product(cases, methods, range(seeds))
    ]
    return Comparison(
        cases=cases,
        methods=[StudyMethod(name) for name in methods],
        seeds=list(range(seeds)),
        limits={"time_limit": 10, "iterations": None, "threads": 1},
        best_known={case.name: best_known for case in cases if best_known},
        rows=rows,
    )


def plan(objective, seconds=1.0, **more):
    times = {"seconds": seconds, "time_to_best": seconds}
    return {"status": "feasible", "objective": objective, **times, **more}


def proof(objective, seconds=1.0):
    return plan(objective, seconds, status="optimal", bound=objective)


REFUSAL = {"status": "refused", "reason": "Too large."}
