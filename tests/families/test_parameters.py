"""The parameters of `ga` reach the coverage and layout models."""

import pytest

import emlrp
from emlrp.solvers.ga import Genetic
from emlrp.solvers.heuristics import box

MODELS = {
    "coverage": lambda: emlrp.Coverage(emlrp.read("tiny"), response_time=20, depots=1),
    "layout": lambda: emlrp.Layout(emlrp.read("tiny")),
}


@pytest.mark.parametrize("kind", MODELS)
def test_ga_uses_its_parameters_or_refuses_them(kind, monkeypatch):
    used, minimise, model = [], box.minimise, MODELS[kind]()

    def watched(function, lower, upper, method, **settings):
        used.append((method.population, method.crossover, method.mutation))
        return minimise(function, lower, upper, method, **settings)

    monkeypatch.setattr(box, "minimise", watched)
    own = model.parameter_defaults[Genetic]
    model.solve("ga", iterations=1, population=20, mutation=0.15)
    assert used[-1] == (20, own["crossover"], 0.15)
    model.solve(type("Own", (Genetic,), {})(crossover=0.3), iterations=1)
    assert used[-1] == (own["population"], 0.3, own["mutation"])
    with pytest.raises(emlrp.Refused, match="depot_sets"):
        model.solve("ga", depot_sets=3)
