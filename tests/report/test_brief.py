import numpy as np
import pytest
from awkward_case import FORMULA, SCRIPT, awkward_result
from browser import chromium, opened
from markupsafe import Markup
from relief_case import Scripted, case, trip

import emlrp
from emlrp import Instance, Plan, Result, check
from emlrp.report.brief import Section, page
from emlrp.report.maps import map_assets, plan_map
from emlrp.report.maps.scene import scene_of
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
        text = tab.inner_text("body")
        assert all(name in text for name in (SCRIPT, FORMULA, "龙池镇", "<i>valley</i>", "Cut off"))
        assert tab.locator("script").count() == 2


def test_the_map_shows_states_by_shape_and_answers_hover_zoom_and_picking(browser, brief):
    with opened(browser, brief) as tab:
        ground = tab.locator("svg.ground")
        kinds = ("depot", "unused", "served", "short", "unserved")
        assert len({ground.locator(f".{kind} > path").get_attribute("d") for kind in kinds}) == 5
        assert ground.locator(".closed").count() == ground.locator(".barrier").count() == 1
        mark = ground.locator(".unserved > path")
        mark.hover()
        assert tab.inner_text(".tip") == f"{SCRIPT}\nLacks 5 water (cut off)"
        view, size = ground.get_attribute("viewBox"), mark.bounding_box()["width"]
        tab.mouse.wheel(0, -300)
        tab.wait_for_selector(".zoomed")
        assert ground.get_attribute("viewBox") != view
        assert mark.bounding_box()["width"] == pytest.approx(size, rel=0.05)
        tab.get_by_title("Show all").click()
        assert ground.get_attribute("viewBox") == view
        tab.locator(".day > summary").first.click()
        tab.get_by_text("Show on the map").first.click()
        assert ground.locator(".picked").count() == 2


def test_it_fits_a_phone_and_prints(browser, brief):
    with opened(browser, brief, viewport={"width": 360, "height": 740}) as tab:
        assert tab.evaluate("document.documentElement.scrollWidth") <= 360
        tab.emulate_media(media="print")
        assert not tab.is_visible(".tools")
        assert tab.is_visible("svg.ground")
        assert tab.pdf().startswith(b"%PDF")


def test_several_maps_share_a_page(browser, tmp_path):
    drawing, path = plan_map(awkward_result().verdict, legend=False), tmp_path / "two.html"
    path.write_text(f'<meta charset="utf-8">{drawing}{drawing}{map_assets()}', encoding="utf-8")
    with opened(browser, path) as tab:
        tab.get_by_title("Zoom in").first.click()
        assert tab.locator(".zoomed").count() == 1


def test_routes_follow_the_roads():
    course = scene_of(awkward_result().verdict).courses[0]
    assert np.allclose(course.points[:3], [[0, -9.27], [0, 1.85], [9.52, 1.85]], atol=1)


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
    assert len(scene.courses[0].points) == 5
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


def test_a_front_heads_the_brief_of_its_cheapest_plan(browser, tmp_path):
    front = emlrp.pareto(emlrp.generate(sites=4, depots=2, seed=1))
    front.save(tmp_path / "front.html")
    with opened(browser, tmp_path / "front.html") as tab:
        section = tab.locator("section").first
        assert section.locator("tbody tr").count() == len(front) > 1
        assert section.locator("img").evaluate("image => image.naturalWidth") > 0
