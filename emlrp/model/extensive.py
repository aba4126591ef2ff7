"""A model with scenarios as one program: each scenario's formulation, sharing the first stage."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from emlrp.errors import Refused
from emlrp.instance.features import refuse_expressions
from emlrp.instance.parts import Floats
from emlrp.instance.planning import holding_costs
from emlrp.model.formulation import Formulation, formulate, too_large
from emlrp.model.model import Model
from emlrp.model.scope import Scope, TooLarge
from emlrp.plan import Plan, Response, Standing
from emlrp.program import Program
from emlrp.program.expression import Linear
from emlrp.program.merging import Merged
from emlrp.uncertainty import Regret, ScenarioAttitude

MOST_NONZEROS = 12_000_000
_FIGURES = ("below_min_share", "shortage", "fair shares", "objective", "cost")  # as in a Standing


@dataclass(frozen=True)
class Extensive:
    """Each goal is aggregated over the scenarios on its own, so that shortage comes first.

    Unless the attitude is `expected`, a scenario that does not bind may be served worse here than
    it would be once it is known. The optimum then bounds the model's, and may not attain it.
    """

    model: Model
    parts: Mapping[int, Formulation]  # by scenario; with some left out, this is a relaxation
    merged: Merged
    program: Program
    goals: dict[str, Linear]
    figures: list[Linear]  # each by scenario

    @classmethod
    def of(
        cls, model: Model, parts: Mapping[int, Formulation], optima: Floats | None = None
    ) -> "Extensive":
        """Merge the scenarios' programs. For regret, `optima` has each one's best `Standing`."""
        ids, chosen = model.instance.scenarios.ids, list(parts)
        programs = {ids[k]: part.program for k, part in parts.items()}
        merged = Merged.of(programs, parts[chosen[0]].program.first_stage)
        own = np.zeros((len(parts), len(_FIGURES))) if optima is None else optima[chosen]
        attitude, chances = _weighing(model, chosen)
        figures, goals = [], {}
        for name, offsets in zip(_FIGURES, own.T):
            totals = [merged.lifted(k, _figure(p, name)) for k, p in enumerate(parts.values())]
            figures.append(Linear.join(totals) - offsets)
            if any(name in part.goals for part in parts.values()):
                raised = figures[-1] + offsets.max()  # no goal may be negative
                goals[name] = merged.aggregate(name.replace(" ", "_"), raised, attitude, chances)
        program = merged.builder.build(next(iter(goals.values())), model.instance.name)
        program = replace(program, first_stage=parts[chosen[0]].program.first_stage)
        return cls(model, parts, merged, program, goals, figures)

    def standing(self, values: Floats) -> Standing:
        attitude, chances = _weighing(self.model, list(self.parts))
        return Standing(*(attitude.value(each.value(values), chances) for each in self.figures))

    def decode(self, values: Floats) -> Plan:
        ids = self.model.instance.scenarios.ids
        responses = tuple(
            Response(ids[k], part.decode(values[columns]).routes)
            for (k, part), columns in zip(self.parts.items(), self.merged.columns)
        )
        depots = zip(self.model.instance.depots.ids, values)  # `open` is the first block
        return Plan(tuple(name for name, value in depots if value > 0.5), (), scenarios=responses)


def _weighing(model: Model, chosen: list[int]) -> tuple[ScenarioAttitude, Floats]:
    assert model.uncertainty.scenarios is not None
    chances = model.instance.scenarios.probability
    return model.uncertainty.scenarios, np.ones(1) if len(chosen) == 1 else chances[chosen]


def _figure(part: Formulation, name: str) -> Linear:
    scope, figure = part.scope, part.goals.get(name, Linear.of(0))
    if name in scope.losses:  # a program's goal leaves out the needs that are out of reach
        return figure + scope.losses[name].value(scope.need)
    return part.goals.get(name, part.goals["objective"]) if name == "cost" else figure


def scenario_scopes(model: Model, whole: bool, like: Scope | None = None) -> list[Scope]:
    """Return each scenario's scope. It has whole deliveries if `whole` and they may suffice."""
    models = [model.in_scenario(k) for k in range(len(model.instance.scenarios))]
    price, scopes = holding_costs(model.instance), []
    most = np.max([each.instance.sites.demand_high.sum(axis=0) for each in models], axis=0)
    for each in models:
        scope = replace(like or Scope(each), model=each, whole=whole)
        scope = replace(scope, holding=(price, most) if price.any() else None)
        scopes.append(scope if not whole or scope.may_suffice else replace(scope, whole=False))
    return scopes


def formulate_all(scopes: list[Scope], name: str | None = None) -> dict[int, Formulation]:
    parts = {}
    for position, scope in enumerate(scopes):
        parts[position] = formulate(scope, name)
        scope.spend(sum(part.program.matrix.nnz for part in parts.values()), MOST_NONZEROS)
    return parts


def extensive_form(model: Model, name: str | None) -> Extensive:
    refuse_expressions(model)
    if isinstance(model.uncertainty.scenarios, Regret):
        raise Refused(
            "Regret has no program until each scenario's own optimum is known. "
            "Solve the model, or formulate worst."
        )
    try:
        return Extensive.of(model, formulate_all(scenario_scopes(model, whole=True), name))
    except TooLarge:
        raise too_large(model, name) from None
