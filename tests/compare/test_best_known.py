"""Best known values are matched by content, or by name in the user's own table."""

import csv
import shutil

import pytest

import emlrp
from emlrp.studies.compare.best_known import best_known_values, own_values
from emlrp.studies.compare.cases import gather_cases


def known(case, **options):
    found = best_known_values(gather_cases(case, options))
    return next((entry.value for entry in found.values()), None)


def test_the_public_sets_match(shared):
    folder = shared / "data/benchmarks"
    for row in list(csv.DictReader((folder / "bks.csv").read_text().splitlines()))[::7]:
        assert known(folder / row["set"] / row["file"]) == float(row["bks"])
    routing = shared / "data/reference/vrplib"
    values = [known(routing / name) for name in ("E-n13-k4.vrp", "CMT6.vrp", "C101.txt", "p01.txt")]
    assert values == [247, 555.43, 827.3, 576.87]


def test_content_decides_and_names_do_not(shared, tmp_path):
    original = shared / "data/benchmarks/prodhon/coord20-5-1.dat"
    assert known(shutil.copy(original, tmp_path / "renamed.txt")) == 54793
    (tmp_path / original.name).write_text(original.read_text().replace("1000", "1001"))
    constrained = emlrp.Model(emlrp.read(original))
    constrained.add(constrained.open["D1"] == 1)
    assert known(tmp_path / original.name) is known(constrained) is None
    assert known(original, objective="arrival") is known(original, max_depots=2) is None


def test_latency_values_need_their_limits(shared):
    file = shared / "data/reference/latency/instances/coordGaspelle.dat"
    options = {"objective": "arrival", "rules": "latency", "max_depots": 2}
    assert known(file, vehicles=4, **options) == 653.48
    assert known(file, vehicles=5, **options) is None


@pytest.mark.parametrize(
    "text",
    [
        "case,value\na,1250.5\n",
        "Our records\n\nFile;BKS\r\na;1.250,5\r\n;\r\n",
        "\ufeffVALUE\tName\n1250.50\t a",
    ],
)
def test_a_table_as_people_save_it(tmp_path, text):
    (tmp_path / "own.csv").write_text(text, encoding="utf-8")
    assert own_values(tmp_path / "own.csv") == {"a": (1250.5, "own.csv")}


def test_faults_in_a_table(tmp_path):
    (tmp_path / "own.csv").write_text("case,value\na,1\nb,many\na,2\nc,\n")
    with pytest.raises(emlrp.InputError, match=r"(?s)row 3: .*many.*row 4: a is listed.*row 5"):
        own_values(tmp_path / "own.csv")
    with pytest.raises(emlrp.InputError, match="none is for a case of this study"):
        best_known_values(gather_cases("tiny", {}), {"other": 1})
