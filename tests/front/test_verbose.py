"""`--verbose` names each stage on standard error."""

import json

from typer.testing import CliRunner

from emlrp.cli import application


def test_verbose_names_the_stages_and_leaves_the_json_alone():
    command = ["solve", "rescue-posts", "--solver", "highs", "--json"]
    verbose, plain = (CliRunner().invoke(application(), command + more) for more in (["-v"], []))
    stages = ["solve rescue-posts by highs", "highs: solve the program", "check the plan"]
    assert sorted(stages, key=verbose.stderr.index) == stages
    assert "check the plan" not in plain.stderr
    assert json.loads(verbose.stdout)["open"] == json.loads(plain.stdout)["open"]
