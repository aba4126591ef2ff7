"""Plans with scenarios, saved and read back."""

import json

import pytest
from typer.testing import CliRunner

import emlrp
from emlrp.cli import application


@pytest.fixture(scope="module")
def result():
    return emlrp.Model(emlrp.read("floods"), uncertainty="grey:0.5,regret").solve("ga")


def run(*words):
    return CliRunner().invoke(application(), [*map(str, words)])


@pytest.mark.parametrize("suffix", ["json", "xlsx"])
def test_a_saved_plan_is_priced_as_it_was(result, tmp_path, suffix):
    result.save(path := tmp_path / f"plan.{suffix}")
    checked = json.loads(run("check", "floods", path, "--json").stdout)
    assert checked["ok"]
    assert checked["objective"] == pytest.approx(result.objective)
    assert checked["objective"] == max(each["regret"] for each in checked["scenarios"])
    assert [each["id"] for each in checked["scenarios"]] == list(result.scenarios)


def test_one_scenario_is_a_plan_of_its_own(result, tmp_path):
    result.save(whole := tmp_path / "plan.csv")
    part, attitude = tmp_path / "part.json", ("--uncertainty", "grey:0.5")
    done = run("check", "floods", whole, "--scenario", "dam burst", "--out", part, *attitude)
    assert done.exit_code == 0
    checked = json.loads(run("check", "floods", part, "--json").stdout)
    assert checked["objective"] == pytest.approx(result.in_scenario("dam burst").objective)


def test_a_broken_scenario_is_named(result, tmp_path):
    record = result.to_dict()
    record["scenarios"][1]["routes"][0]["depot"] = "Harbour"
    del record["scenarios"][2]
    (path := tmp_path / "plan.json").write_text(json.dumps(record))
    checked = run("check", "floods", path, "--uncertainty", "grey:0.5")
    assert checked.exit_code == 1
    assert "in storm surge: depot Harbour ships" in checked.stdout
    assert "says nothing of scenario river flood" in checked.stdout


def test_every_format_covers_the_scenarios(result, tmp_path):
    result.save(tmp_path / "brief.html")
    page = (tmp_path / "brief.html").read_text()
    assert all(name in page and name in str(result) for name in result.scenarios)
    assert set(result.frames()["stops"]["scenario"]) == set(result.scenarios)
    result.save(tmp_path / "map.geojson", scenario="dam burst")
    assert json.loads((tmp_path / "map.geojson").read_text())["name"] == "floods, dam burst"


def test_the_studies_on_the_command_line():
    levels = run("protection", "floods", "--levels", "0,2", "--solver", "ga", "--json").stdout
    assert [level["price"] > 0 for level in json.loads(levels)["levels"]] == [False, True]
    assert json.loads(run("foresight", "floods", "--solver", "ga", "--json").stdout)["evpi"] > 0
    assert run("foresight", "tiny").exit_code == 2
