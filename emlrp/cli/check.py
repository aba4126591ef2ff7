import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from emlrp.cli import options, terminal
from emlrp.cli.check_family import check_family
from emlrp.cli.outputs import check_outputs, write_outputs
from emlrp.errors import Refused
from emlrp.wording import exact, listed

if TYPE_CHECKING:
    from emlrp.checker import Verdict
    from emlrp.report.reading import Saved

Against = Annotated[
    Path | None,
    typer.Option(metavar="PLAN", help="Compare with this plan.  [default: a workbook's original]"),
]


def command(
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

    The objective and limits saved with the plan apply unless given here. --out writes a plan that
    passes, with its times worked out anew.
    """
    from emlrp.checker import check
    from emlrp.families.base.saved import saved_family
    from emlrp.io import read
    from emlrp.report import differences, record, summary
    from emlrp.report.reading import read_saved
    from emlrp.result import Result

    instance = read(case)
    given: dict[str, Any] = {
        "objective": objective,
        "uncertainty": uncertainty,
        "vehicles": vehicles,
    }
    given |= {"max_depots": max_depots, "rules": rules, "scenario": scenario}
    chosen = {key: value for key, value in given.items() if value is not None}
    if (family := saved_family(plan) or instance.family) != "routing":
        if against:
            raise Refused(f"--against compares routes, and this is a plan of {family}")
        return check_family(family, instance, plan, chosen, out or [], as_json)
    saved, rival = read_saved(plan, instance), read_saved(against, instance) if against else None
    model = options.model_of(
        instance, **((rival.options if rival else {}) | saved.options | chosen)
    )
    check_outputs(out or [], [case, plan, against or plan], model.instance)
    verdict = check(model, options.narrowed(saved.plan, scenario))
    reference = options.narrowed(rival.plan, scenario) if rival else saved.original
    if reference and verdict.plan.scenarios:
        raise Refused("--against compares the routes of one scenario: add --scenario ID")
    other = check(model, reference) if reference else None
    notes = (
        *_notes(saved, None if chosen or other is not None else verdict),
        *model.instance.notes,
    )
    if as_json:
        extra = {"against": differences.record(verdict, other)} if other is not None else {}
        print(record.dumps(record.verdict_record(verdict) | extra | {"notes": notes}, True))
    else:
        name = against.name if against else "The original"
        comparison = differences.blocks(verdict, other, name) if other is not None else []
        blocks = [[summary.verdict_summary(verdict)], *comparison, summary.note_lines(notes)]
        print(summary.joined(blocks))
    if not verdict.ok:
        for path in out or []:
            terminal.tell(f"Did not write {path}: the plan fails the check.")
        raise typer.Exit(terminal.NO_PLAN)
    write_outputs(Result.of(verdict), out or [])


def _notes(saved: "Saved", verdict: "Verdict | None") -> list[str]:
    notes = list(saved.notes)
    stated, now = saved.objective, None if verdict is None else verdict.objective
    if stated is not None and now is not None and not math.isclose(stated, now, rel_tol=1e-6):
        notes.append(f"The file states an objective of {exact(stated)}, but it is {exact(now)}.")
    if saved.constraints:
        names = listed(saved.constraints)
        notes.append(f"Not checked here, since only a Model in Python holds them: {names}.")
    return notes
