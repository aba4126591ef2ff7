"""The parameters of `ga` reach the coverage and layout models."""

import pytest

import emlrp
from emlrp.families.coverage import search
from emlrp.solvers.ga import Genetic
from emlrp.solvers.heuristics import genetic

MODELS = {
    "coverage": lambda: emlrp.Coverage(emlrp.read("tiny"), response_time=20, depots=1),
    "layout": lambda: emlrp.Layout(emlrp.read("tiny")),
}


@pytest.mark.parametrize("kind", MODELS)
def test_ga_uses_its_parameters_or_refuses_them(kind, monkeypatch):
    used, evolve, model = [], genetic.evolve, MODELS[kind]()

    def watched(quest, *arguments):
        used.append(arguments[:3])
        return evolve(quest, *arguments)

    for module in (genetic, search):
        monkeypatch.setattr(module, "evolve", watched)
    own = model.parameter_defaults[Genetic]
    model.solve("ga", iterations=1, population=20, mutation=0.15)
    assert used[-1] == (20, own["crossover"], 0.15)
    model.solve(Genetic(crossover=0.3), iterations=1)
    assert used[-1] == (own["population"], 0.3, own["mutation"])
    with pytest.raises(emlrp.Refused, match="depot_sets"):
        model.solve("ga", depot_sets=3)
