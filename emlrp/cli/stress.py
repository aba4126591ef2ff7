import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Option

from emlrp.cli import options, terminal

Samples = Annotated[int, Option(metavar="N", help="Samples with the plan held fixed.")]
Reroute = Annotated[
    int, Option(metavar="N", help="Further samples, in which the routes are planned anew.")
]
Correlation = Annotated[
    float, Option(metavar="R", help="Between sites' demands: 0 for none, 1 if all move together.")
]
Spread = Annotated[
    float, Option(metavar="SHARE", help="0.2 lets a demand with no low or high vary by 20%.")
]
Iterations = Annotated[
    int | None, Option(metavar="N", help="For each rerouted sample.  [default: 100 a site]")
]
Outputs = Annotated[
    list[Path] | None,
    options.out_option(
        "Save as .json, the weak points as .csv, or the plan's brief with this test as .html."
    ),
]


def command(
    case: options.Case,
    plan: options.PlanFile,
    samples: Samples = 10_000,
    reroute: Reroute = 0,
    correlation: Correlation = 0.0,
    spread: Spread = 0.0,
    iterations: Iterations = None,
    seed: options.Seed = None,
    threads: options.Threads = None,
    scheduler: options.Scheduler = None,
    out: Outputs = None,
    as_json: options.Json = False,
) -> None:
    """Test a plan on fresh samples of demand, and of failing depots and roads."""
    from emlrp.report import formats, record
    from emlrp.report.stress import SUFFIXES
    from emlrp.studies.stress import stress

    model, saved = options.read_model_and_plan(case, plan)
    for path in out or ():
        formats.check_target(path, SUFFIXES, [case, plan, *model.case.sources])
        formats.check_suits(path, model.case)
    with redirect_stdout(sys.stderr):
        test = stress(
            model, saved, samples, correlation=correlation, spread=spread, reroute=reroute,
            iterations=iterations, seed=seed or 0, scheduler=scheduler, jobs=threads,
        )  # fmt: skip
    try:
        for path in out or ():
            test.save(path)
            terminal.tell(f"Wrote {path}")
    finally:
        print(record.dumps(test.to_dict(), ascii_only=True) if as_json else test)
    if not (reroute or as_json) and test.fixed.worse_chance.value:
        terminal.tell("\nTo see what new routes would save, add --reroute 50.")
