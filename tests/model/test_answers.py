"""Cases with known answers."""

import json
from collections import Counter

import pytest

import emlrp


@pytest.mark.parametrize("name", ["auto", "highs", "scip", "cbc", "implicit", "exhaustive"])
def test_known_answers(shared, name):
    lines = (shared / "cases" / "answers.jsonl").read_text().splitlines()
    rows = [row for row in map(json.loads, lines) if "--uncertainty" not in row["options"]]
    assert rows
    for row in rows:
        objective = row["options"].removeprefix("--objective ") or "cost"
        result = emlrp.Model(emlrp.read(shared / "cases" / row["case"]), objective).solve(name)
        unmet = Counter()
        for line in result.unmet:
            unmet[line.site] += line.quantity
        assert result.status == row.get("status", "optimal"), row
        if result.plan is None:
            continue
        assert result.objective == pytest.approx(row.get("objective")), row
        assert result.total_arrival == pytest.approx(row.get("total_arrival", result.total_arrival))
        assert sorted(result.open) == row.get("open", sorted(result.open)), row
        assert unmet == row.get("unmet", unmet), row


@pytest.mark.parametrize(("file", "best"), [("coord20-5-1", 54793), ("coord20-5-1b", 39104)])
def test_published_optima(shared, file, best):
    case = emlrp.read(shared / "data" / "benchmarks" / "prodhon" / f"{file}.dat")
    result = emlrp.Model(case).solve("highs")
    assert (result.status, result.objective) == ("optimal", best)
