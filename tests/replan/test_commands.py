"""Replanning and stress tests through files."""

import json
from pathlib import Path

import pytest
from browser import chromium, opened
from typer.testing import CliRunner
from valley_case import ONE_TRIP, valley

import emlrp
from emlrp.cli import application

REPLAN = "replan case.json plan.json --at 14 --iterations 300 --events events.csv"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    case = valley({"AB": 0.5})
    case.save("case.json")
    emlrp.Result.of(emlrp.check(case, ONE_TRIP)).save("plan.json")
    Path("events.csv").write_text("Day 2;;;\n\nType;FROM;To;Slowdown\nRoad slows;a;B;2,5\n")


def run(line, status=0):
    done = CliRunner().invoke(application(), line.split())
    assert done.exit_code == status, done.output
    return done


def test_events_are_read_as_people_save_them_and_the_result_checks():
    record = json.loads(run(f"{REPLAN} --json --out new.json").stdout)
    assert [stop["arrival"] for stop in record["routes"][0]["stops"]] == [10, 29, 39]
    assert record["changes"][0] == {
        "kind": "vehicle",
        "id": "truck-1",
        "text": "is back 24 min later",
    }
    assert json.loads(run("check case.json new.json --json").stdout)["cost"] == record["cost"]
    assert "replanned" in run("stress case.json new.json", 2).output


@pytest.mark.parametrize("text", ["", "event,from,to\n"])
def test_an_empty_file_of_events_changes_nothing(text):
    Path("events.csv").write_text(text)
    routes = json.loads(run(f"{REPLAN} --json").stdout)["routes"]
    assert routes == json.loads(Path("plan.json").read_text())["routes"]


SLOWED = {"type": "road_slowed", "from": "A", "to": "B", "factor": 2.5}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("one.json", json.dumps(SLOWED)),
        ("named.json", json.dumps({"events": [SLOWED | {"minute": 14}]})),
        ("events.toml", '[[events]]\nevent = "road_slowed"\nfrom = "A"\nto = "B"\nslowdown = 2.5'),
    ],
)
def test_events_in_other_forms(name, text):
    Path(name).write_text(text)
    record = json.loads(run(f"{REPLAN.replace('events.csv', name)} --json").stdout)
    assert [stop["arrival"] for stop in record["routes"][0]["stops"]] == [10, 29, 39]


def test_an_id_names_whatever_the_event_is_about_and_a_failed_depot_is_shown():
    Path("events.csv").write_text("event,id,demand\ndepot fails,West,\ndemand,C,1\n")
    (revision,) = json.loads(run(f"{REPLAN} --json --out new.html").stdout)["revisions"]
    assert revision["events"] == [
        {"event": "depot_failed", "depot": "West"},
        {"event": "demand_changed", "site": "C", "quantity": 1},
    ]
    assert "Failed depot" in Path("new.html").read_text(encoding="utf-8")


def test_an_event_that_is_yet_to_come_is_refused():
    Path("events.csv").write_text("minute,event,from,to\n90,road_closed,A,B\n")
    assert "row 2, column minute: is after minute 14" in run(REPLAN, 2).stderr


def test_one_scenario_is_replanned_and_checked():
    valley(scenario_outages=[{"scenario": "wet", "from": "A", "to": "J"}]).save("case.json")
    run("solve case.json --solver highs --out plan.json")
    assert "--scenario ID" in run(REPLAN, 2).stderr
    record = json.loads(run(f"{REPLAN} --scenario wet --json --out new.json").stdout)
    assert json.loads(run("check case.json new.json --json").stdout)["cost"] == record["cost"]


def test_no_output_overwrites_an_input():
    for line in (f"{REPLAN} -o events.csv", f"{REPLAN} -o plan.json"):
        assert "never overwritten" in run(line, 2).output
    assert "never overwritten" in run("stress case.json plan.json -o plan.json", 2).output


def test_settings_and_sampled_scenarios_are_saved_with_the_plan():
    options = "--setting risk_cost=10 --scenarios 6 --seed 2 --solver highs"
    solved = json.loads(run(f"solve case.json {options} --json -o hedged.json").stdout)
    assert solved["costs"]["risk"] > 0 and len(solved["scenarios"]) == 2
    checked = json.loads(run("check case.json hedged.json --json").stdout)
    assert checked["objective"] == pytest.approx(solved["objective"])
    tested = json.loads(run("stress case.json hedged.json --json").stdout)
    assert tested["fixed"]["shortage_chance"]["value"] == pytest.approx(0.5, abs=0.03)


def test_names_in_events_and_weak_points_stay_text():
    name = "<script>alert(1)</script>"
    event = {"event": "site_added", "site": name, "node": "J", "quantity": 1, "note": name}
    emlrp.replan(valley(), ONE_TRIP, 5, [event], iterations=300).save("new.html")
    named = valley({"AB": 0.5}, sites={"id": ["A", "B", "C"], "demand": [4, 3, 2], "name": name})
    emlrp.stress(named, ONE_TRIP, 100).save("stress.html")
    with chromium() as browser:
        for page, title in (("new.html", "What changes"), ("stress.html", "Stress test")):
            with opened(browser, Path(page)) as shown:
                assert name in shown.locator(f"section:has(h2:text-is('{title}'))").inner_text()
