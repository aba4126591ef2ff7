"""Progress, and the stages that `--verbose` names, on standard error."""

import json
from threading import Event

from typer.testing import CliRunner

from emlrp.cli import application, runner
from emlrp.solvers.run import Progress


def test_verbose_names_the_stages_and_leaves_the_json_alone():
    command = ["solve", "rescue-posts", "--solver", "highs", "--json"]
    verbose, plain = (CliRunner().invoke(application(), command + more) for more in (["-v"], []))
    stages = ["solve rescue-posts by highs", "highs: solve the program", "check the plan"]
    assert sorted(stages, key=verbose.stderr.index) == stages
    assert "check the plan" not in plain.stderr
    assert json.loads(verbose.stdout)["open"] == json.loads(plain.stdout)["open"]


def test_progress_is_printed_while_nothing_improves(monkeypatch):
    lines, printed, now = [], Event(), [0.0]
    monkeypatch.setattr(runner, "tell", lambda line: (lines.append(line), printed.set()))
    monkeypatch.setattr(runner.clock, "now", lambda: now[0])
    with runner._lines(0.0) as listen:
        listen(Progress(0.5, 12.0))
        for now[0] in (2.0, 30.0):
            assert printed.wait(30)
            printed.clear()
    assert lines == ["   2.0 s  best 12", "  30.0 s  best 12"]
