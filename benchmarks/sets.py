"""The public benchmark sets in the folder that EMLRP_DATA names, as cases for `emlrp.compare`."""

import csv
import os
import sys
from pathlib import Path

CLASSIC = ("prodhon", "tuzun", "barreto", "schneider", "akca")
SETS = (*CLASSIC, "latency", "vrplib")


def data_folder() -> Path:
    if not os.environ.get("EMLRP_DATA"):
        sys.exit("Set EMLRP_DATA to the folder that holds data/ and tools/.")
    return Path(os.environ["EMLRP_DATA"]).resolve()


def table(path: str) -> list[dict[str, str]]:
    with (data_folder() / "data" / path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def cases(name: str) -> list[dict]:
    """In the order of their file names."""
    if name == "latency":
        return sorted(map(latency_case, latency_rows()), key=lambda case: case["path"])
    folder = data_folder() / "data" / ("benchmarks" if name in CLASSIC else "reference") / name
    files = sorted(folder.iterdir())
    return [{"path": f} for f in files if f.name != "SOURCE.txt" and f.suffix != ".sol"]


def latency_rows() -> list[dict[str, str]]:
    """The 72 whose published solutions give their published values."""
    return [row for row in table("reference/latency/bks.csv") if row["status"] == "reproduced"]


def latency_case(row: dict[str, str]) -> dict:
    return {
        "path": data_folder() / "data/reference/latency" / row["instance_file"],
        "objective": "arrival",
        "rules": "latency",
        "vehicles": int(row["max_vehicles"]),
        "max_depots": int(row["max_open_depots"]),
    }
