"""Rebuild the table of best known values that ships with emlrp. Run it after changing a reader."""

import csv
import re
from collections.abc import Iterator

import sets
import vrplib

from emlrp.studies.compare.best_known import TABLE, signature
from emlrp.studies.compare.cases import gather_cases

NEO = "Kaleem, Lee, Kwon and Subramanyam (arXiv:2412.05665)"
HGAMP = "He, Hao and Wu (doi:10.1287/ijoc.2023.0416)"
AKCA = "Akca, Berger and Ralphs (doi:10.1007/978-0-387-88843-9_16): the bound in the file's header"
LATENCY = "Zou, Hao and Wu (Computers & Operations Research 170, 106758), as tabulated by Cedolin"
CVRPLIB = "CVRPLIB's solution files, as copied in github.com/PyVRP/VRPLIB"
CORDEAU = "github.com/VROOM-Project/vroom-scripts, benchmarks/MDVRP/BKS.json"


def classic_source(row: dict[str, str]) -> str:
    if row["set"] == "akca":
        return AKCA
    if "no solution file seen" in row["source"]:
        return f"Listed by {NEO}; no solution was seen that attains it"
    return f"A solution by {HGAMP}, with its cost recomputed"


def published() -> Iterator[tuple[str, dict, str, str]]:
    """Set, case, value and source."""
    data = sets.data_folder() / "data"
    for row in sets.table("benchmarks/bks.csv"):
        case = {"path": data / "benchmarks" / row["set"] / row["file"]}
        yield row["set"], case, row["bks"], classic_source(row)
    for row in sets.latency_rows():
        case = sets.latency_case(row)
        yield "latency", case, row["bks"], LATENCY
        if row["solution_exceeds_depot_capacity"] == "no":  # so it stands with capacities too
            yield "latency", case | {"rules": None}, row["bks"], LATENCY
    for case in sets.cases("vrplib"):
        if (solution := case["path"].with_suffix(".sol")).exists():
            yield "vrplib", case, f"{vrplib.read_solution(solution)['cost']:.10g}", CVRPLIB
        else:
            notes = case["path"].with_name("SOURCE.txt").read_text()
            yield "vrplib", case, re.search(rf"\n{case['path'].stem} +([\d.]+)", notes)[1], CORDEAU


def main() -> None:
    rows = {}
    for name, entry, value, source in published():
        (case,) = gather_cases(entry, {})
        key = signature(case.problem)
        rows[key] = [name, case.name, case.size, case.problem.objective, value, key, source]
    with TABLE.open("w", encoding="utf-8", newline="") as file:
        header = ["set", "case", "sites", "objective", "value", "signature", "source"]
        csv.writer(file, lineterminator="\n").writerows([header, *rows.values()])
    print(f"Wrote {len(rows)} values to {TABLE}")


if __name__ == "__main__":
    main()
