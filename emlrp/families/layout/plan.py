"""A layout in the user's own ids."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from emlrp.report.reading.from_json import Reader


class Shipment(NamedTuple):
    scenario: str  # blank in a case without scenarios
    depot: str
    site: str
    item: str
    quantity: float
    vehicle: str  # its type


@dataclass(frozen=True)
class LayoutPlan:
    open: tuple[str, ...]
    stock: Mapping[str, Mapping[str, float]]  # by depot and item
    shipments: tuple[Shipment, ...]
    sizes: Mapping[str, str] = field(default_factory=dict)  # by depot


def plan_in(record: Any, reader: Reader) -> LayoutPlan:
    def shipment(line: Any, where: str) -> Shipment:
        ids = (name for name in Shipment._fields if name != "quantity")
        named = {name: reader.member(line, name, str, where) for name in ids}
        quantity: Any = line.get("quantity") if isinstance(line, dict) else 0  # the check vets it
        return Shipment(quantity=quantity, **named)

    held = reader.member(record, "stock", dict, "the plan")
    lines = enumerate(reader.member(record, "shipments", list, "the plan"), 1)
    return LayoutPlan(
        tuple(map(str, reader.member(record, "open", list, "the plan"))),
        {depot: reader.member(held, depot, dict, "stock") for depot in held},
        tuple(shipment(line, f"shipment {number}") for number, line in lines),
        {
            d: str(s)
            for d, s in reader.member({"sizes": {}} | record, "sizes", dict, "the plan").items()
        },
    )
