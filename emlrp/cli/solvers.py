"""The command `solvers`."""

from typing import Annotated, Any

import typer

from emlrp.cli import options

Name = Annotated[
    str | None, typer.Argument(metavar="[NAME]", help="Show this method's or preset's parameters.")
]
_COLUMNS = {
    "proves": "Proves",
    "programs": "Any program",
    "continuous": "Continuous",
    "general_integers": "Integers",
    "warm_start": "Warm start",
}


def solvers(name: Name = None, as_json: options.Json = False) -> None:
    """List the methods and presets, and what each supports."""
    from emlrp.report import record, summary
    from emlrp.solvers import presets, registry

    if name:
        described = _describe(name)
        print(record.dumps(described, True) if as_json else summary.joined(_details(described)))
        return
    methods = [_method(method) for method in registry.names()]
    named = [vars(preset) for preset in presets.bundled_presets().values()]
    if as_json:
        print(record.dumps({"solvers": methods, "presets": named}, True))
        return
    marks = [(m["name"], *(_mark(m.get(key)) for key in _COLUMNS)) for m in methods]
    blocks = [
        summary.aligned([(method["name"], method["summary"]) for method in methods]),
        summary.aligned([("Method", *_COLUMNS.values()), *marks]),
        summary.table(
            ("Preset", "Method", ""), [(p["name"], p["solver"], p["summary"]) for p in named]
        ),
        ["pulp:NAME runs any solver that PuLP finds. `emlrp solvers NAME` lists parameters."],
    ]
    print(summary.joined(blocks))


def _mark(supported: bool | None) -> str:
    return "" if supported is None else "yes" if supported else "no"


def _method(name: str) -> dict[str, Any]:
    from emlrp.errors import Refused
    from emlrp.solvers import registry
    from emlrp.solvers.refusals import features_taken

    try:
        solver: Any = registry.load(name)
    except Refused as error:
        return {"name": name, "summary": str(error)}
    features = sorted(feature.name.lower() for feature in features_taken(solver))
    supports = vars(solver.supports) | {"features": features}
    return {"name": name, "programs": hasattr(solver, "solve_program"), **supports}


def _describe(name: str) -> dict[str, Any]:
    from emlrp.solvers import presets, registry

    preset = presets.resolve(name)
    solver = registry.create(preset.solver, **preset.parameters)
    fields = [
        {
            "name": key,
            "value": getattr(solver, key),
            "type": registry.describe(kind),
            "help": text,
        }
        for key, (kind, _, text) in registry.parameters_of(type(solver)).items()
    ]
    about = preset.summary or solver.supports.summary
    return {"name": preset.name, "summary": about, "limits": preset.limits, "parameters": fields}


def _details(described: dict[str, Any]) -> list[list[str]]:
    from emlrp.report import summary

    rows = [tuple(map(str, field.values())) for field in described["parameters"]]
    return [
        [f"{described['name']}: {described['summary']}"],
        [f"{limit} = {value}" for limit, value in described["limits"].items()],
        summary.table(("Parameter", "Value", "Type", ""), rows, most=len(rows)),
        ["Change one with --set NAME=VALUE." if rows else "It has no parameters."],
    ]
