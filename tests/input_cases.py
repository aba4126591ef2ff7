"""Small cases for the tests of reading and validation."""

import pytest

from emlrp import InputError, Instance

PLAIN = {
    "depots": [{"id": "A", "x": 0, "y": 0}],
    "sites": [{"id": "S1", "x": 3, "y": 4, "demand": 5}, {"id": "S2", "x": 6, "y": 8, "demand": 2}],
    "vehicles": [{"id": "truck", "capacity": 10}],
}
ON_ROADS = {"depots": {"id": "A"}, "sites": {"id": ["S1", "S2"], "demand": 1}}


def case(**tables):
    return Instance.from_tables(**PLAIN | tables)


def road(start, end, distance=None, **more):
    return {"from": start, "to": end, "distance": distance, **more}


def problems_of(action, *arguments, **options):
    with pytest.raises(InputError) as caught:
        action(*arguments, **options)
    return list(caught.value.problems)


def folder_with(folder, encoding="utf-8", **files):
    """A folder of CSV files: a depot and a truck, unless given, and these."""
    folder.mkdir(exist_ok=True)
    plain = {"depots": "id,x,y\nA,0,0\n", "vehicles": "id,capacity\ntruck,10\n"}
    for name, text in (plain | files).items():
        (folder / f"{name}.csv").write_bytes(text.encode(encoding))
    return folder


def said(instance):
    return "\n".join(instance.notes)
