"""Options that several commands share, and the model that they describe."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from typer import Argument, Option

from emlrp.cli.terminal import tell
from emlrp.errors import InputError, Refused
from emlrp.wording import listed

if TYPE_CHECKING:
    from emlrp.instance import Instance
    from emlrp.model import Model
    from emlrp.plan import Plan


def out_option(formats: str) -> Any:
    """Return the option `--out`, with help that lists the formats."""
    return Option("--out", "-o", metavar="FILE", help=f"{formats} May be repeated.")


Case = Annotated[
    Path,
    Argument(metavar="CASE", help="A case's folder or file, a benchmark file, or a bundled case."),
]
PlanFile = Annotated[
    Path,
    Argument(metavar="PLAN", help="A saved result, plan workbook, table of stops or .sol file."),
]
Objective = Annotated[
    str | None,
    Option(metavar="NAME", help="cost (the default), arrival, latest, or 'cost + 0.5*arrival'."),
]
Uncertainty = Annotated[
    str | None,
    Option(
        metavar="SPEC", help="box, budget:G, fuzzy:A or grey:W; expected, cvar:A, worst or regret."
    ),
]
Scenario = Annotated[str | None, Option(metavar="ID", help="Only this one of the scenarios.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="A Dask scheduler, whose workers do the routing.")
]
Vehicles = Annotated[int | None, Option(metavar="N", help="The number of vehicles.")]
MaxDepots = Annotated[int | None, Option(metavar="N", help="The most depots that may be open.")]
Rules = Annotated[
    str | None,
    Option(metavar="NAME", help="Other conventions for a benchmark: latency, or a distance_rule."),
]
Settings = Annotated[
    list[str] | None,
    Option("--setting", metavar="NAME=VALUE", help="Override a setting, such as risk_cost=500."),
]
Scenarios = Annotated[
    int | None,
    Option(metavar="N", help="Plan for N draws, by --seed, of which depots and roads fail."),
]
TimeLimit = Annotated[
    float | None, Option(metavar="SECONDS", help="Counts reading and set-up, but not compiling.")
]
Iterations = Annotated[
    int | None, Option(metavar="N", help="Stop after so many; with --seed, a run repeats exactly.")
]
Seed = Annotated[int | None, Option(metavar="N", help="The random seed.  [default: 0]")]
Threads = Annotated[int | None, Option(metavar="N", help="[default: every usable core]")]
Outputs = Annotated[
    list[Path] | None,
    out_option(
        "Save as .json, .html, .xlsx, .csv, .geojson, .gpx, .kml, .txt, .png, .svg or .pdf."
    ),
]
Solver = Annotated[
    str, Option(metavar="NAME", help="A method, preset or .toml file: see `emlrp solvers`.")
]
Start = Annotated[Path | None, Option(metavar="PLAN", help="A saved plan to start from.")]
Keep = Annotated[
    list[str] | None,
    Option(metavar="VEHICLE", help="Leave this vehicle's trips as planned. May be repeated."),
]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Show no progress.")]
Json = Annotated[bool, Option("--json", help="Print JSON, and nothing else, on standard output.")]
Parameters = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="A solver parameter: see `emlrp solvers NAME`."),
]
Verbose = Annotated[bool, Option("--verbose", "-v", help="Show each stage of the work.")]


class Limits(NamedTuple):
    """The options of every command that searches."""

    time_limit: TimeLimit = None
    iterations: Iterations = None
    seed: Seed = None
    threads: Threads = None


class Display(NamedTuple):
    """The options that decide what a command prints."""

    as_json: Json = False
    quiet: Quiet = False
    verbose: Verbose = False


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Return a command with each `Limits` or `Display` parameter replaced by its options."""
    groups: dict[str, Any] = {}
    parameters: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        if parameter.annotation in (Limits, Display):
            groups[name] = parameter.annotation
            parameters += inspect.signature(parameter.annotation).parameters.values()
        else:
            parameters.append(parameter)

    @wraps(command)
    def run(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(*map(values.pop, group._fields))
        command(**values)

    keywords = [each.replace(kind=each.KEYWORD_ONLY) for each in parameters]
    vars(run)["__signature__"] = inspect.Signature(keywords)
    run.__annotations__ = {each.name: each.annotation for each in keywords}
    return run


def read_model(case: Path, **choices: Any) -> "Model":
    """Read a case and return its model. `choices` are those of `model_of`."""
    from emlrp.io import read

    return model_of(read(case), **choices)


def read_model_and_plan(case: Path, plan: Path, **choices: Any) -> tuple["Model", "Plan"]:
    """Read a case and a plan. The options saved with the plan apply unless chosen anew."""
    from emlrp.io import read
    from emlrp.report.reading import read_saved

    instance = read(case)
    saved = read_saved(plan, instance)
    for note in saved.notes:
        tell(note)
    if saved.constraints:
        tell(f"Not kept, since the file holds only their names: {listed(saved.constraints)}.")
    chosen = {name: value for name, value in choices.items() if value is not None}
    model = model_of(instance, **(saved.options | chosen))
    return model, narrowed(saved.plan, chosen.get("scenario"))


def narrowed(plan: "Plan", scenario: str | None) -> "Plan":
    """Return the plan for one scenario if one is named, and otherwise the whole plan."""
    return plan.in_scenario(scenario) if scenario and plan.scenarios else plan


def model_of(
    instance: "Instance",
    objective: str | None = None,
    uncertainty: str | None = None,
    families: bool = False,
    scenario: str | None = None,
    expressions: dict[str, Any] | None = None,
    **limits: Any,
) -> "Model":
    """Return a case's model. Without `families`, any but a routing case raises `Refused`.

    `expressions` is a saved plan's record of them. Its objective applies if none is named.
    """
    from emlrp.checker.own_constraints import saved_expressions
    from emlrp.model import Model

    if instance.family != "routing" and not families:
        raise Refused(
            f"this command is for location-routing, and {instance.name} is a case of "
            f"{instance.family}. Use emlrp solve."
        )
    model = Model(
        instance.with_limits(**limits), "cost" if objective is None else objective, uncertainty
    )
    if expressions:
        saved, model.constraints = saved_expressions(expressions, model.instance)
        model.objective = saved if objective is None else model.objective
    if scenario is None:
        return model
    known = model.in_scenario(scenario)  # saved plans record a case's limits
    return known.like(replace(known.case, limits={**known.case.limits, "scenario": scenario}))


def parameter_values(pairs: list[str] | None, option: str = "--set") -> dict[str, str]:
    """Return NAME=VALUE pairs by name. Raises `InputError` for one without a `=`."""
    parts = [pair.partition("=") for pair in pairs or ()]
    if problems := [f"{option} {name}: write NAME=VALUE" for name, sign, _ in parts if not sign]:
        raise InputError(*problems)
    return {name.strip().replace("-", "_"): value.strip() for name, _, value in parts}
