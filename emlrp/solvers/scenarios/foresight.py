"""Each scenario's own optimum, had it been foreseen."""

from emlrp.model import Model
from emlrp.plan import Plan, Response
from emlrp.solvers.run import Run
from emlrp.solvers.scenarios import views
from emlrp.solvers.scenarios.recourse import Solve, answer
from emlrp.solvers.shares import share_of


def own_optima(
    solve: Solve, model: Model, run: Run, share: float, start: Plan | None = None
) -> list[views.Optimum]:
    """Within a share of the run. Those that the start records are kept, unless beaten."""
    worlds, run = model.instance.in_scenarios, share_of(run, share)
    distinct = {world.fingerprint: k for k, world in enumerate(worlds)}
    shortage = model.instance.settings.shortage
    recorded = {r.id: r.optimum_for(shortage) for r in (start.scenarios if start else ())}
    run = run.with_iterations(share / len(distinct))
    found: dict[str, views.Optimum] = {}
    for key, k in distinct.items():
        known = recorded.get(model.instance.scenarios.ids[k])
        own = answer(
            solve, views.foreseen(model, k), share_of(run, 1 / (len(distinct) - len(found)))
        )
        stands = known and known.precedes(own.standing)
        found[key] = (known, False) if known and stands else (own.standing, own.proved)
    return [found[world.fingerprint] for world in worlds]


def improved_optima(model: Model, plan: Plan, optima: list[views.Optimum]) -> list[views.Optimum]:
    """A plan's routes for one scenario, with idle depots closed, may beat an estimate."""
    better = []
    for k, (response, (own, proved)) in enumerate(zip(plan.scenarios, optima)):
        alone = views.foreseen(model, k)
        part = Plan(plan.open, response.routes)
        if len(alone.instance.scenarios):
            part = Plan(plan.open, (), scenarios=(Response(response.id, response.routes),))
        standing = own if proved else views.without_idle_depots(alone, part).standing
        cheaper = standing.ties(own) and standing.objective < own.objective
        better.append((standing if cheaper or standing.precedes(own) else own, proved))
    return better
