"""`emlrp check` for a plan of coverage, stock layout or two echelons."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from emlrp.cli import terminal
from emlrp.cli.outputs import check_outputs, write_outputs

if TYPE_CHECKING:
    from emlrp.instance import Instance


def check_family(
    family: str,
    instance: "Instance",
    plan: Path,
    given: dict[str, Any],
    out: list[Path],
    as_json: bool,
) -> None:
    from emlrp.families import family_class
    from emlrp.families.base.outputs import review_record, review_summary
    from emlrp.report.record import dumps

    model = family_class(family).saved_in(instance, plan, given)
    check_outputs(out, [plan], instance)
    review = model.check(model.read_plan(plan))
    print(dumps(review_record(review), True) if as_json else review_summary(review))
    if not review.ok:
        raise typer.Exit(terminal.NO_PLAN)
    write_outputs(model.answer(review), out)
