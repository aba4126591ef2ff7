"""The command `check`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from emlrp.cli import options, terminal
from emlrp.cli.runner import Runner
from emlrp.errors import Refused
from emlrp.wording import exact, listed

if TYPE_CHECKING:
    from emlrp.checker import Verdict
    from emlrp.report.reading import SavedPlan

Against = Annotated[
    Path | None,
    typer.Option(metavar="PLAN", help="Compare with this plan.  [default: a workbook's original]"),
]


def check(
    case: options.Case,
    plan: options.PlanFile,
    against: Against = None,
    objective: options.Objective = None,
    uncertainty: options.Uncertainty = None,
    scenario: options.Scenario = None,
    vehicles: options.Vehicles = None,
    max_depots: options.MaxDepots = None,
    rules: options.Rules = None,
    out: options.Outputs = None,
    as_json: options.Json = False,
) -> None:
    """Price any plan and list the rules that it breaks.

    The constraints saved with the plan apply, and so do its objective and limits unless given
    here. --out writes a plan that passes, with its times worked out anew.
    """
    from emlrp.io import read
    from emlrp.model.model import model_class
    from emlrp.report import differences, outputs, record, summary
    from emlrp.report.reading import SavedPlan, read_saved
    from emlrp.result import Result

    runner, instance = Runner(options.Display(), out), read(case)
    given: dict[str, Any] = {
        "objective": objective,
        "uncertainty": uncertainty,
        "vehicles": vehicles,
    }
    given |= {"max_depots": max_depots, "rules": rules, "scenario": scenario}
    chosen = {key: value for key, value in given.items() if value is not None}
    if (family := _saved_family(plan) or instance.family) != "routing":
        if against:
            raise Refused(f"--against compares routes, and this is a plan of {family}")
        model = model_class(family).for_saved_plan(instance, plan, chosen)
        saved, rival = SavedPlan(model.read_plan(plan)), None
    else:
        saved = read_saved(plan, instance)
        rival = read_saved(against, instance) if against else None
        stated = (rival.options if rival else {}) | saved.options
        model = options.model_of(instance, **(stated | chosen))
    runner.check_plan_outputs(model, case, plan, against)
    verdict = model.check(options.narrowed(saved.plan, scenario))
    reference = options.narrowed(rival.plan, scenario) if rival else saved.original
    if reference and verdict.plan.scenarios:
        raise Refused("--against compares the routes of one scenario: add --scenario ID")
    other = model.check(reference) if reference else None
    notes = (
        *_notes(saved, None if chosen or other is not None else verdict),
        *verdict.notes,
    )
    if as_json:
        extra = {"against": differences.record(verdict, other)} if other is not None else {}
        print(record.dumps(outputs.verdict_record(verdict) | extra | {"notes": notes}, True))
    else:
        name = against.name if against else "The original"
        comparison = differences.blocks(verdict, other, name) if other is not None else []
        blocks = [[outputs.verdict_summary(verdict)], *comparison, summary.note_lines(notes)]
        print(summary.joined(blocks))
    if not verdict.ok:
        for path in out or []:
            terminal.tell(f"Did not write {path}: the plan fails the check.")
        raise typer.Exit(terminal.NO_PLAN)
    runner.save(Result.of(verdict))


def _saved_family(path: Path) -> str | None:
    """Return the model that a saved result names, if it is not routing."""
    from emlrp.io.text import parse_json, read_text
    from emlrp.model.model import MODELS

    record = parse_json(path, read_text(path)) if path.suffix.lower() == ".json" else None
    named = record.get("model") if isinstance(record, dict) else None
    return named if isinstance(named, str) and named in MODELS else None


def _notes(saved: "SavedPlan", verdict: "Verdict | None") -> list[str]:
    notes = list(saved.notes)
    stated, now = saved.objective, None if verdict is None else verdict.objective
    if stated is not None and now is not None and not math.isclose(stated, now, rel_tol=1e-6):
        notes.append(f"The file states an objective of {exact(stated)}, but it is {exact(now)}.")
    if saved.constraints:
        names = listed(saved.constraints)
        notes.append(f"Not checked, since the file holds only their names: {names}.")
    return notes
