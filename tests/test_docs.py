"""Every python block of the README and the docs runs, in order within its page."""

import re
import shutil
from pathlib import Path

import pytest

import emlrp

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("**/*.md"))]


def text_of(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(text_of(p))], ids=lambda p: p.name
)
def test_python_blocks_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "instances", tmp_path / "instances")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    text, names = text_of(page), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        lines_above = "\n" * text.count("\n", 0, block.start(1))  # so that errors name the line
        exec(compile(lines_above + block[1], str(page), "exec"), names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", text_of(page), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!\w+:|#)([^)#\s]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_names_every_public_name():
    named = re.findall(r"`(\w+)[`(]", text_of(ROOT / "docs/api.md"))
    assert set(emlrp.__all__) - set(named) == set()


@pytest.mark.parametrize("heading", ["Instance", "Model", "Result", "Verdict"])
def test_the_members_in_the_reference_exist(heading):
    model = emlrp.Model(emlrp.read("tiny"))
    verdict = emlrp.check(model, emlrp.Plan((), ()))
    result = emlrp.Result(solver="none", status="unknown", stopped_by="finished", seconds=0)
    examples = {"Instance": model.instance, "Model": model, "Result": result, "Verdict": verdict}
    table = text_of(ROOT / "docs/api.md").split(f"## {heading}\n")[1].split("| Member |")[1]
    cells = [row.split("|")[1] for row in table.split("\n\n")[0].splitlines()[2:]]
    members = set(re.findall(r"`(\w+)[`(]", " ".join(cells)))
    assert members and members <= set(dir(examples[heading]))
