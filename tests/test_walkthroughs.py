"""The tutorial, and the pages on replanning and stress, followed as a reader would.

A block after "Save this as `NAME`:" becomes that file, each line of an `sh` block is run, and a
`text` block must appear in what the last block printed.
"""

import re
import shlex
import shutil
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest
from typer.testing import CliRunner

from emlrp.cli import application

DOCS = Path(__file__).parents[1] / "docs"
BLOCK = re.compile(r"(?:Save this as `(\S+)`:\n\n)?^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
REAL_FILES = "## Three real files"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(line):
    line = line.replace("--time-limit 5", "--solver ga --iterations 1000")  # no clock decides
    program, *arguments = shlex.split(line, comments=True)
    if program == "python":
        return subprocess.check_output([sys.executable, *arguments], text=True)
    assert program == "emlrp"
    done, status = CliRunner().invoke(application(), arguments), re.search(r"exits with (\d)", line)
    assert done.exit_code == int(status[1] if status else 0), f"{line}\n{done.output}"
    for option, name in pairwise(arguments):
        assert option != "--out" or Path(name).stat().st_size
    return done.output


def follow(text):
    printed = ""
    for name, kind, body in BLOCK.findall(text):
        if name:
            Path(name).write_text(body, encoding="utf-8")
        elif kind == "sh":
            printed = "".join(map(run, body.splitlines()))
        elif kind == "text":
            assert body.strip() in printed
    assert printed


@pytest.mark.parametrize("page", ["tutorial.md", "replan.md", "stress.md"])
def test_commands_run(page):
    follow((DOCS / page).read_text(encoding="utf-8").partition(REAL_FILES)[0])


def test_the_real_files_give_plans(shared):
    names = ("CCCM_Nepal_DTM_R2.csv", "shelters.csv", "event_data_IND.csv", "andorra.osm.pbf")
    data = (next((shared / "data/field").glob(f"*/{name}")) for name in names)
    for path in (*data, *(DOCS / "examples").glob("*.toml")):
        shutil.copy(path, ".")
    text = (DOCS / "tutorial.md").read_text(encoding="utf-8").partition(REAL_FILES)[2]
    follow(text)
