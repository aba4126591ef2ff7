"""Where should Madagascar's relief stock lie? The ESUPS tables, as Gurobi's case study has them.

python docs/examples/madagascar.py FOLDER [layout.html]
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import emlrp


def town(addresses):
    return addresses.str.removesuffix(", Madagascar")


def read(folder):
    def table(name):
        return pd.read_csv(Path(folder) / f"{name}.csv")

    depots, regions, legs = map(
        table, ("depotCoordinates", "disasterCoordinates", "distanceMatrix")
    )
    per_unit = table("personsPerItem").groupby("Item").PersonsPerItem.first()
    items, stock = table("items"), table("inventory/actual")
    merged = dict(table("depotMapping").to_numpy())
    return {
        "depots": {"id": town(depots.gglAddressAscii), "lat": depots.gglLat, "lon": depots.gglLong},
        "sites": {"id": regions.emdatCity, "lat": regions.gglLat, "lon": regions.gglLong},
        "travel": {
            "from": town(legs.depotGglAddressAscii),
            "to": legs.emdatCity,
            "distance": legs.distance_km,
            "time": 60 * legs.drivingTime_hrs,
        },
        "items": pd.DataFrame({"id": items.ItemName, "weight": items.WeightMetricTon}),
        "stock": stock.assign(
            depot=town(stock.gglAddress), main=town(stock.gglAddress.map(merged))
        ),
        "disasters": table("disasters"),
        "per_unit": per_unit,
    }


def case(data, stock, needs, items):
    held = stock.groupby(["depot", "ItemName"], as_index=False).Total.sum()
    return emlrp.Instance.from_tables(
        "madagascar",
        **{name: data[name] for name in ("depots", "sites", "travel")},
        items=items,
        stock={"depot": held.depot, "item": held.ItemName, "quantity": held.Total},
        scenario_demand=needs,
        settings={"model": "layout"},  # with no vehicles table, cost is tonne-kilometres
    )


def bucket_hours(data, disaster=None):
    """The case study's exercise: one bucket a person, all of them needed in one region."""
    people = data["disasters"].groupby("DisasterID").TotAffected.sum()
    people = people[[disaster]] if disaster else people
    buckets = data["stock"].query("ItemName == 'Buckets'").assign(depot=lambda rows: rows.main)
    needs = {"scenario": people.index, "site": "Alaotra-Mangoro", "quantity": people}
    instance = case(data, buckets, needs, {"id": "Buckets"})
    return emlrp.Layout(instance, "time", stock="today").solve().objective / 60


def full_case(data):
    """Every item, and every disaster where it struck."""
    hit = data["disasters"].groupby(["DisasterID", "origDistrictAddress"], as_index=False)
    rows = hit.TotAffected.sum().merge(data["per_unit"].reset_index(), how="cross")
    needs = {
        "scenario": rows.DisasterID,
        "site": rows.origDistrictAddress,
        "item": rows.Item,
        "quantity": np.ceil((rows.TotAffected / rows.PersonsPerItem).round(6)),
    }
    return case(data, data["stock"], needs, data["items"])


if __name__ == "__main__":
    tables = read(sys.argv[1])
    print(f"The storm of 1983: {bucket_hours(tables, '1983-0157-MDG'):,.0f} bucket-hours")
    print(f"The mean disaster: {bucket_hours(tables):,.0f} bucket-hours\n")
    result = emlrp.Layout(full_case(tables), "time", stock="moved").solve()
    print(result)
    for path in sys.argv[2:]:
        result.save(path)
