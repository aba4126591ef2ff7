"""One real study, in every format."""

import csv
import shlex
import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from browser import chromium, opened
from made_up_study import REFUSAL, made_up, proof
from markdown_it import MarkdownIt
from plug_ins import Shuttle

import emlrp
from emlrp.report.comparison import figures
from emlrp.report.comparison.figures import styled_figure
from emlrp.studies.compare.recipe import bundled_recipes, read_recipe
from emlrp.studies.compare.row import pack
from emlrp.studies.compare.study import _planned

NAMES = ["<b>x</b>", "=1+1", "a_b&c", "_$x^2$ | 50% \\"]


@pytest.fixture(scope="module")
def study():
    cases = [replace(emlrp.generate(4 + n, 2), name=name) for n, name in enumerate(NAMES[:2])]
    solvers = dict(zip(NAMES, [Shuttle(), "scip", Shuttle("refuse"), Shuttle()]))
    return emlrp.compare(cases, solvers, best_known={"=1+1": 1e7})


def test_the_page_opens_offline_and_names_stay_text(study, tmp_path):
    study.save(tmp_path / "report.html")
    with chromium() as browser, opened(browser, tmp_path / "report.html") as page:
        assert page.locator("#methods td:first-child").all_text_contents() == NAMES
        assert page.locator("b, i, script").count() == 0
        assert "use =1+1." in page.locator("section").first.inner_text()
        assert page.locator("figure svg").count() == 4
        assert all(name in page.locator("#growth svg").text_content() for name in NAMES)
        assert emlrp.__version__ in page.locator("#setup").inner_text()


def test_csv_and_frame(study, tmp_path):
    study.save(tmp_path / "runs.csv")
    rows = list(csv.DictReader((tmp_path / "runs.csv").read_text("utf-8-sig").splitlines()))
    frame = study.to_frame()
    assert [row["method"] for row in rows[:4]] == [NAMES[0], "'=1+1", *NAMES[2:]]
    assert (list(frame), list(frame["method"])) == (list(rows[0]), NAMES * 2)
    assert float(rows[1]["objective"]) == frame["objective"][1] == study.rows[1].objective


def test_markdown(study, tmp_path):
    study.save(tmp_path / "report.md")
    html = MarkdownIt().enable("table").render((tmp_path / "report.md").read_text())
    table = ElementTree.fromstring(f"<body>{html}</body>").find("table/tbody")
    assert [row[0].text for row in table] == NAMES
    assert "<b>" not in html


def test_latex(study, tmp_path):
    study.save(tmp_path / "report.tex")
    text = (tmp_path / "report.tex").read_text()
    assert "\n\\textless{}b\\textgreater{}x\\textless{}/b\\textgreater{} & 2/2 &" in text
    assert r"\label{tab:report-methods}" in text and r"\label{tab:report-cases}" in text
    assert "\na\\_b\\&c & 0/2 &" in text
    assert r"\_\$x\textasciicircum{}2\$ \textbar{} 50\% \textbackslash{} &" in text


def test_figures(study, tmp_path):
    study.save(tmp_path / "growth.svg", figure="growth")
    study.save(tmp_path / "all.pdf")
    texts = [
        text.strip() for text in ElementTree.parse(tmp_path / "growth.svg").getroot().itertext()
    ]
    assert {*NAMES, "Seconds to a proof"} <= set(texts)
    assert (tmp_path / "all.pdf").read_bytes().startswith(b"%PDF")


def test_every_axis_has_two_ticks_and_print_keeps_every_column(tmp_path):
    def run(size, seed):
        more = {"nodes": 3, "memory_mb": 1234, "packed": pack({"open": [], "routes": []})}
        return proof(1e6 + size, 2.1 + size / 100) | more

    study = made_up([10, 11], {"ga (population=40, mutation=0.25)": run, "highs": run}, seeds=2)
    for draw in (figures.growth, figures.profiles):
        with styled_figure(4) as figure:
            draw(figure, study)
            for axis in (each for axes in figure.axes for each in (axes.xaxis, axes.yaxis)):
                low, high = axis.get_view_interval()
                assert sum(low <= tick <= high for tick in axis.get_majorticklocs()) >= 2
    study.save(tmp_path / "report.html")
    with chromium() as browser, opened(browser, tmp_path / "report.html") as page:
        assert "report.tex" in page.inner_text("#forms") and ".csv" in page.inner_text("#forms")
        page.emulate_media(media="print")
        for table, width in (("#methods", 700), ("#cases", 960)):  # pixels across the paper
            page.set_viewport_size({"width": width, "height": 900})
            box = page.locator(f"{table} th").last.bounding_box()
            assert box["x"] + box["width"] <= width + 1


def test_a_record_is_flagged_and_its_plan_saved(study, tmp_path):
    _, record = study.save(tmp_path / "report.md")
    verdict = emlrp.check(study.cases[1].problem, emlrp.read_plan(record))
    assert verdict.ok
    assert verdict.cost == pytest.approx(study.rows[5].objective)
    assert "=1+1 beat the best known value on =1+1" in " ".join(str(study).split())


def test_a_study_without_any_plan_still_has_a_report(tmp_path):
    empty = made_up([4, 5], {"a": lambda *_: REFUSAL})
    empty.save(tmp_path / "report.html")
    assert "From 4 to 5 sites, no method gave a plan." in (tmp_path / "report.html").read_text()
    with pytest.raises(emlrp.InputError, match="No run gave a plan"):
        empty.save(tmp_path / "figures.svg")


@pytest.mark.parametrize("name", bundled_recipes())
def test_bundled_recipes_are_sound(name):
    planned = _planned(read_recipe(name))
    assert not any(part.refusal for part in (*planned.cases, *planned.methods))


def test_a_recipe_from_the_shell_and_the_command_that_repeats_it(tmp_path):
    def shell(*words):
        command = [sys.executable, "-m", "emlrp", *words]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    (tmp_path / "my study").mkdir()
    emlrp.generate(4, 2).save(tmp_path / "my study/case.json")
    (tmp_path / "my study/own.toml").write_text('solver = "scip"')
    (tmp_path / "my study/recipe.toml").write_text('cases = ["*.json"]\nsolvers = ["own.toml"]')
    refused = shell("compare", "my study/recipe.toml", "--out", "report.doc")
    assert (refused.returncode, list(tmp_path.glob("*.runs"))) == (2, [])
    first = shell("compare", "my study/recipe.toml", "--seeds", "2", "--out", "report.md")
    assert first.returncode == 0, first.stderr
    assert "own proved the optimum in every run" in first.stdout
    line = next(x for x in (tmp_path / "report.md").read_text().splitlines() if "Repeat with" in x)
    again = shell(*shlex.split(line.split("|")[2])[1:])
    assert "Reused 2 of 2 runs" in again.stderr
    assert (tmp_path / "report.html").exists()
