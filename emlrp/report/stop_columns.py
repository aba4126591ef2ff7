"""The headers of a table of stops, as emlrp writes them and as people type them."""

import re

from emlrp.instance import Instance
from emlrp.instance.headers import squeeze

IGNORED = ""
_SPELLINGS = {
    "vehicle": "vehicle vehicleid truck driver 车辆 車輛",
    "depot": "depot depotid from warehouse 仓库 倉庫",
    "trip": "trip route tour tripno tripnumber 趟次 车次 車次",
    "day": "day dayno daynumber 作业日",
    "stop": "stop stopno stopnumber order sequence seq 顺序 順序",
    "site": "site siteid to village 受灾点 受災點 需求点 需求點",
    "name": "name sitename 名称 名稱",
    "ends_at": "endsat enddepot",
    "not_before": "notbefore",
    "item": "item itemid 物资 物資",
    "quantity": "quantity qty amount delivered 数量 數量",
    # What the checker works out, the other tables' columns, and room for remarks.
    IGNORED: "arrival departure back lat lon x y weight volume stops distance open done "
    "tripload loadingorder contact opencost capacity "
    "receivedby note notes comment comments remarks 备注 備註",
}
MEANINGS = {word: meaning for meaning, words in _SPELLINGS.items() for word in words.split()}


TIMES = ("arrival", "departure", "back")  # the columns that the checker works out
STOPS, DEPOTS, ORIGINAL, RECORD = "Stops", "Depots", "Original", "Record"  # a workbook's sheets
AT_DEPOT = " (depot)"  # follows a depot's id in the column of sites
DIRECTION = "→ "  # starts a row of road directions on a driver's sheet


def item_headers(instance: Instance) -> list[str]:
    """Return each item's header: its id, or `quantity of` it if the id names another column."""
    return [
        "collected" if collected else item if fixed_meaning(item) is None else f"quantity of {item}"
        for item, collected in zip(instance.items.ids, instance.items.collected)
    ]


def fixed_meaning(header: str) -> str | None:
    """Return the column that a header names, ignoring any unit in brackets, or None."""
    return MEANINGS.get(squeeze(re.split(r"[(（]", header)[0]))
