"""Directions, tracks and the base map. All of the maps are invented."""

from xml.etree import ElementTree

import openpyxl
import pytest
from extracts import KM, SHORT, extract, on_map

import emlrp
from emlrp.plan import Route, Stop
from emlrp.report.directions import directions
from emlrp.report.maps.scene import scene_of

HOSTILE = "Mill <b>&</b> Lane"


def result_of(tmp_path, **tables):
    corners = [(30, 0), (30, 0.02), (30.01, 0.02), (30.01, 0)]
    ways = [
        (SHORT, {"highway": "primary", "name": "Low Road", "maxweight": "5"}),
        (corners[:2], {"highway": "secondary", "ref": "B7"}),
        (corners[1:3], {"highway": "secondary", "name": HOSTILE, "surface": "gravel"}),
        (corners[2:], {"highway": "residential"}),
        ([(30.005, -0.005), (30.005, 0.01)], {"waterway": "river"}),
        ([(29.995, -0.005), (29.995, 0.01)], {"natural": "coastline"}),
    ]
    nodes = {(30.003, 0.004): {"place": "village", "name": "Upper <i>Ash</i>"}}
    model = emlrp.Model(on_map(extract(tmp_path / "roads.osm", *ways, nodes=nodes), **tables))
    stop = Stop("S", {model.case.items.ids[0]: 1})
    return emlrp.Result.of(
        emlrp.check(model, emlrp.Plan(("A",), (Route("truck-1", "A", (stop,)),)))
    )


@pytest.fixture
def detoured(tmp_path):
    return result_of(tmp_path, closures={"lon": 30.005, "lat": 0})


def test_an_open_road_is_no_detour(tmp_path):
    out, back = directions(result_of(tmp_path).verdict)[0].legs
    assert out.sentences() == ["Head east on Low Road for 1.1 km"]
    assert back.sentences() == ["Head west on Low Road for 1.1 km"]


def test_directions_name_the_roads_the_turns_and_the_closure(detoured):
    out, back = directions(detoured.verdict)[0].legs
    assert out.sentences() == [
        "Do not use Low Road (closed)",
        "Head north on B7 for 2.2 km [DETOUR]",
        f"Turn right on {HOSTILE} for 1.1 km [DETOUR, unpaved]",
        "Turn right on unnamed residential road for 2.2 km [DETOUR]",
    ]
    assert [step.turn for step in back.manoeuvres] == ["head north", "turn left", "turn left"]
    assert out.avoided[0].point == pytest.approx((30.005, 0))
    steps = [*out.manoeuvres, *back.manoeuvres]
    assert sum(step.km for step in steps) == pytest.approx(10 * KM, 1e-5)
    assert sum(step.minutes for step in steps) == pytest.approx(detoured.routes[0].back)


def test_a_weak_bridge_is_named(tmp_path):
    result = result_of(tmp_path, vehicles={"id": "truck", "capacity": 9000})
    assert directions(result.verdict)[0].legs[0].sentences()[0] == "Do not use Low Road (too weak)"


def test_gpx_and_kml_follow_the_roads_and_keep_names_as_text(detoured, tmp_path):
    for suffix in ("gpx", "kml", "txt"):
        detoured.save(tmp_path / f"plan.{suffix}")
    gpx, kml = (ElementTree.parse(tmp_path / f"plan.{suffix}") for suffix in ("gpx", "kml"))
    out = [(float(p.get("lon")), float(p.get("lat"))) for p in gpx.find(".//{*}trkseg")]
    assert out == [(30, 0), (30, 0.02), (30.01, 0.02), (30.01, 0)]
    assert [name.text for name in gpx.findall("{*}wpt/{*}name")] == ["A", "S", "CLOSED: Low Road"]
    assert HOSTILE in gpx.find("{*}trk/{*}desc").text
    leg = kml.find(".//{*}Folder/{*}Placemark")
    assert leg.find(".//{*}coordinates").text.split()[1] == "30.0000000,0.0200000"
    assert "Mill &lt;b&gt;&amp;" in leg.find("{*}description").text
    assert "    Head north on B7" in (tmp_path / "plan.txt").read_text(encoding="utf-8")


def test_tracks_need_latitude_and_longitude(tmp_path):
    from emlrp.report.formats import check_suits

    with pytest.raises(emlrp.InputError, match="needs places in lat and lon"):
        check_suits(tmp_path / "plan.gpx", emlrp.read("tiny"))


def test_the_base_map_has_water_names_and_a_credit(detoured, tmp_path):
    base = scene_of(detoured.verdict).base
    assert {"coast", "river", "road", "main road"} <= base.layers.keys()
    assert base.layers["river"][0][:, 0] == pytest.approx(KM / 2, abs=1e-3)
    assert [label.text for label in base.barriers] == ["Low Road"]
    detoured.save(tmp_path / "plan.html")
    page = (tmp_path / "plan.html").read_text(encoding="utf-8")
    assert "Map data © OpenStreetMap contributors" in page and "Upper &lt;i&gt;Ash" in page


def test_a_layer_is_generalised_to_its_limit(tmp_path, monkeypatch):
    from emlrp.report.maps import ground

    monkeypatch.setitem(ground.LAYERS, "main road", 50)
    winding = [(30 + n / 1e5, n % 2 / 1e6) for n in range(1001)]
    model = emlrp.Model(on_map(extract(tmp_path / "roads.osm", (winding, {"highway": "primary"}))))
    (line,) = scene_of(emlrp.check(model, emlrp.Plan((), ()))).base.layers["main road"]
    assert 20 < len(line) <= 51 and line[-1, 0] - line[0, 0] == pytest.approx(KM, 0.05)


def test_drivers_sheets_have_the_directions_and_still_read_back(detoured, tmp_path):
    detoured.save(tmp_path / "plan.html", language="fr")
    page = (tmp_path / "plan.html").read_text(encoding="utf-8")
    assert page.count("Ne pas emprunter: <bdi>Low Road (closed)") == 2
    assert "DÉVIATION</bdi>:</b> Head north on B7" in page and HOSTILE not in page
    detoured.save(tmp_path / "plan.xlsx")
    lines = [
        cell.value or "" for cell in openpyxl.load_workbook(tmp_path / "plan.xlsx")["truck-1"]["A"]
    ]
    assert lines[6:8] == ["→ Trip 1: A > S", "→ Do not use: Low Road (closed)."]
    assert lines[8].startswith("→ DETOUR: Head north on B7")
    plan = emlrp.read_plan(tmp_path / "plan.xlsx", detoured.instance)
    assert emlrp.check(detoured.instance, plan).plan == detoured.plan
