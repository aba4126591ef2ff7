import shutil
import subprocess

import numpy as np
import pytest
from awkward_case import FORMULA, SCRIPT, awkward_result
from browser import chromium, opened
from camp_case import camp_result
from markupsafe import Markup
from relief_case import Scripted, case, trip

import emlrp
from emlrp import Instance, Plan, Result, check
from emlrp.report.brief import Section, page
from emlrp.report.maps.scene import scene_of
from emlrp.report.maps.svg import map_assets, scene_map
from emlrp.solvers import solve


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture(scope="module")
def brief(tmp_path_factory):
    path = tmp_path_factory.mktemp("brief") / "plan.html"
    awkward_result().save(path)
    return path


@pytest.fixture(scope="module")
def camps(tmp_path_factory):
    path = tmp_path_factory.mktemp("camps") / "plan.html"
    camp_result().save(path)
    return path


def test_the_headline_comes_first_and_names_stay_text(browser, brief):
    with opened(browser, brief) as tab:
        assert tab.inner_text("h1") == (
            "1 of 3 sites gets nothing. "
            "Send 2 vehicles from 北川仓库. "
            "The last delivery arrives after 1 h 16 min, and 2 sites go short."
        )
        titles = tab.locator("h2").all_inner_texts()
        assert titles[:5] == [
            "Who is served",
            "Who goes short, and why",
            "Map",
            "Vehicles",
            "Depots",
        ]
        assert titles[-1] == "Method"
        text = tab.inner_text("body")
        assert all(name in text for name in (SCRIPT, FORMULA, "龙池镇", "<i>valley</i>", "Cut off"))
        assert tab.locator("script").count() == 2


def test_the_map_shows_states_by_shape_and_zooms_only_with_ctrl(browser, brief):
    with opened(browser, brief) as tab:
        ground = tab.locator("#map .ground")
        kinds = ("depot", "unused", "served", "short", "unserved")
        assert len({ground.locator(f".{kind} > path").get_attribute("d") for kind in kinds}) == 5
        assert ground.locator(".closed").count() == ground.locator(".barrier").count() == 1
        mark = ground.locator(".unserved > path")
        mark.hover()
        assert tab.inner_text(".tip") == f"{SCRIPT}\nLacks 5 water (cut off)"
        view, size = ground.get_attribute("viewBox"), mark.bounding_box()["width"]
        tab.keyboard.down("Control")
        tab.mouse.wheel(0, -300)
        tab.keyboard.up("Control")
        tab.wait_for_selector(".zoomed")
        zoomed, scrolled = ground.get_attribute("viewBox"), tab.evaluate("scrollY")
        assert mark.bounding_box()["width"] == pytest.approx(size, rel=0.05)
        tab.mouse.wheel(0, -100)
        tab.wait_for_function("before => scrollY < before", arg=scrolled)
        assert ground.get_attribute("viewBox") == zoomed != view
        tab.get_by_title("Show all").click()
        assert ground.get_attribute("viewBox") == view


def test_a_vehicle_and_its_stops_lead_from_timeline_to_map_and_back(browser, camps):
    with opened(browser, camps) as tab:
        ground, day = tab.locator("#map .ground"), tab.locator(".day[data-vehicle='truck-1']")
        day.locator("summary").click()
        day.get_by_text("Show on the map").click()
        assert float(ground.get_attribute("viewBox").split()[2]) < 2000  # a tenth of the map
        labels = ground.locator(".label").all_text_contents()
        assert sorted(labels) == ["1Ash", "2Birch", "3Cedar", "Hub"]
        colours = "trips => trips.map(trip => getComputedStyle(trip).color)"
        assert len(set(ground.locator(".trip.picked").evaluate_all(colours))) == 2
        opacity = "trip => getComputedStyle(trip).opacity"
        assert float(ground.locator(".trip:not(.picked)").evaluate(opacity)) < 0.2
        ground.locator("[data-place='2'] > path").click(force=True)
        details = tab.inner_text("#map .details")
        assert "truck-1: 2 water" in details and "truck-1: 3 water" in details  # one position
        assert ground.locator(".trip.picked").count() == 2
        day.locator("summary").click()
        tab.get_by_text("Timeline and stops").click()
        assert day.get_attribute("open") is not None


def test_search_and_keys_reach_a_site(browser, camps):
    with opened(browser, camps) as tab:
        tab.get_by_role("combobox", name="Find a site").fill("eloig")
        tab.keyboard.press("Enter")
        assert tab.inner_text("#map .about").startswith("Éloigné")
        tab.locator("#map .ground").press("ArrowLeft")
        tab.keyboard.press("ArrowUp")
        assert tab.inner_text("#map .about").startswith("Ash")


def test_paper_has_the_whole_map_and_a_page_for_each_driver(browser, camps):
    if not shutil.which("pdftotext"):
        pytest.skip("pdftotext is not installed")
    with opened(browser, camps) as tab:
        tab.get_by_label("Show the routes of").select_option("truck-1")
        view = tab.get_attribute("#map .ground", "viewBox")
        read = subprocess.run(["pdftotext", "-layout", "-", "-"], input=tab.pdf(), stdout=-1)
        assert tab.get_attribute("#map .ground", "viewBox") == view
    pages = [" ".join(text.split()) for text in read.stdout.decode().split("\f")]
    assert "Éloigné" in next(text for text in pages if "Open depot " in text and " km" in text)
    first, second = (text for text in pages if text.startswith("Vehicle: "))
    assert "Trip load: 5 water (50 kg) Loading order (last stop first): 3 Cedar 2 Birch" in first
    assert "Contact: Ward office, 0123" in first and "Remarks: Gate 2" in first
    assert "Éloigné" not in first and second.count("Éloigné") == 2  # on its map and in its table


def test_no_table_is_cut_on_a_phone(browser, brief, tmp_path):
    emlrp.Model(emlrp.read("storm-season")).solve("highs").save(layout := tmp_path / "layout.html")
    for path in (brief, layout):
        with opened(browser, path, viewport={"width": 340, "height": 740}) as tab:
            tab.locator(".more").evaluate_all("folds => folds.forEach(fold => fold.open = true)")
            fits = "[document.documentElement, ...document.querySelectorAll('.scroll')]"
            tab.wait_for_function(f"() => {fits}.every(x => x.scrollWidth <= x.clientWidth + 1)")
            assert path == brief or tab.locator(".stacked [data-label='Chance']").count()


def test_several_maps_share_a_page(browser, tmp_path):
    drawing, path = scene_map(scene_of(awkward_result().verdict)), tmp_path / "two.html"
    path.write_text(f'<meta charset="utf-8">{drawing}{drawing}{map_assets()}', encoding="utf-8")
    with opened(browser, path) as tab:
        tab.get_by_title("Zoom in").first.click()
        assert tab.locator(".zoomed").count() == 1


def test_routes_follow_the_roads():
    trip_line = scene_of(awkward_result().verdict).trip_lines[0]
    assert np.allclose(trip_line.points[:3], [[0, -9.27], [0, 1.85], [9.52, 1.85]], atol=1)


def test_a_network_without_coordinates_is_sketched():
    instance = Instance.from_tables(
        depots={"id": ["A"]},
        sites={"id": ["P", "Q"], "demand": 1},
        vehicles={"id": ["van"], "capacity": 5},
        roads={"from": ["A", "J", "Q"], "to": ["J", "P", "K"], "distance": [4, 2, 0]},
    )
    verdict = check(instance, Plan(("A",), (trip("van", "A", ("P", {"goods": 1})),)))
    scene = scene_of(verdict)
    assert len({tuple(mark.point.round(2)) for mark in scene.marks}) == 3
    assert len(scene.trip_lines[0].points) == 5
    assert "not to scale" in page(Result.of(verdict))


def test_places_across_the_date_line_stay_together():
    instance = Instance.from_tables(
        depots={"id": ["A"], "lon": 179.9, "lat": -17},
        sites={"id": ["P"], "lon": -179.9, "lat": -17, "demand": 1},
        vehicles={"id": ["boat"], "capacity": 5},
    )
    scene = scene_of(check(instance, Plan((), ())))
    assert scene.high[0] - scene.low[0] == pytest.approx(21.3, abs=0.1)


def test_further_sections_are_escaped_unless_marked():
    html = page(
        awkward_result(), [Section("One", Markup("<em>a</em>")), Section("Two", "<em>b</em>")]
    )
    assert "<em>a</em>" in html
    assert "&lt;em&gt;b" in html


def test_a_page_without_a_plan_says_why():
    result = solve(case({("depots", "A"): {"status": "open"}}, settings={"budget": 1}), Scripted())
    assert "No plan can keep every rule" in page(result)
    assert "the budget is 1" in result._repr_html_()


def test_the_notebook_view_has_a_map_and_no_script():
    html = awkward_result()._repr_html_()
    assert "<svg" in html
    assert "<script" not in html


def test_a_large_plan_makes_a_small_page_and_a_short_summary():
    instance = emlrp.generate(2000, 20)
    needs = zip(instance.sites.ids, instance.sites.demand[:, 0])
    vehicle, depots = instance.vehicles.ids[0], instance.depots.ids
    routes = tuple(
        trip(f"{vehicle}-{n}", depots[n % 20], (site, {"goods": need}))
        for n, (site, need) in enumerate(needs)
    )
    result = Result.of(check(instance, Plan(depots, routes)))
    assert len(page(result).encode()) < 5e6
    assert len(str(result).splitlines()) < 40


def test_any_plan_of_a_front_opens_and_saves_as_a_plan_that_checks(browser, tmp_path):
    case = emlrp.generate(sites=4, depots=2, seed=1)
    front = emlrp.pareto(case)
    front.save(tmp_path / "front.html")
    with opened(browser, tmp_path / "front.html") as tab:
        assert tab.locator(".front tbody tr").count() == len(front) > 1
        tab.locator(f"#point-{len(front)} use").click()
        assert tab.locator(".plan[open]").get_attribute("id") == f"plan-{len(front)}"
        with tab.expect_download() as saved:
            tab.get_by_text(f"Save plan {len(front)}").click()
        saved.value.save_as(tmp_path / "chosen.json")
    verdict = check(case, emlrp.read_plan(tmp_path / "chosen.json"))
    assert verdict.ok and verdict.cost == front[-1].cost != front[0].cost
