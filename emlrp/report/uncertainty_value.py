"""The price of protection and the value of information, as text and JSON."""

from typing import Any

from emlrp.plan import Standing
from emlrp.report.record import FORMAT, jsonable
from emlrp.report.summary import aligned, joined
from emlrp.result import Result
from emlrp.studies.uncertainty_value import InformationValue, ProtectionPrice
from emlrp.wording import listed, number


def _figures(result: Result) -> dict[str, Any]:
    unmet = result.verdict.unmet_weight if result.verdict else None
    found = {"status": result.status, "objective": result.objective, "cost": result.cost}
    return found | {"deprivation": result.deprivation, "unmet_weight": unmet, "open": result.open}


def _cells(standing: Standing | None) -> list[str]:
    if standing is None:
        return ["none", ""]
    short = standing.shortage
    return [number(standing.objective), number(short) if short > 1 else f"{short:.4g}"]


def _shortage_name(result: Result) -> str:
    by_weight = result.instance is not None and result.instance.settings.shortage == "weight"
    return "unmet weight" if by_weight else "deprivation"


def _own(result: Result) -> list[str]:
    return _cells(result.verdict.standing if result.verdict else None)


def price_record(price: ProtectionPrice) -> dict[str, Any]:
    levels = [
        {"level": level, "price": price.prices[level], **_figures(result)}
        for level, result in price.results.items()
    ]
    name = next(iter(price.results.values())).name
    return jsonable({"format": FORMAT, "case": name, "attitude": price.attitude, "levels": levels})


def price_summary(price: ProtectionPrice) -> str:
    first = next(iter(price.results.values()))
    rows = [
        ["Attitude", "Objective", _shortage_name(first).capitalize(), "Price", "Status", "Open"]
    ]
    for (level, result), extra in zip(price.results.items(), price.prices.values()):
        cost = "" if extra is None else f"{round(extra, 4) + 0:+.1%}"
        attitude = f"{price.attitude}:{level:g}"
        rows.append([attitude, *_own(result), cost, result.status, listed(result.open, most=5)])
    title = f"{first.name}: the price of protection, in {first.options['objective']}"
    short = len({row[2] for row in rows[1:] if row[2]}) > 1
    caution = ["Levels leave different needs unmet, so the objective is not the whole price."]
    return joined([[title], aligned(rows), caution * short])


def value_record(value: InformationValue) -> dict[str, Any]:
    return jsonable(
        {
            "format": FORMAT,
            "case": value.result.name,
            "vss": value.vss,
            "evpi": value.evpi,
            "vss_in_shortage": value.vss_in_shortage,
            "evpi_in_shortage": value.evpi_in_shortage,
            "proved": value.proved,
            "on_average": _figures(value.on_average) | {"open": value.average_open},
            "stochastic": _figures(value.result),
            "foreseen": value.foreseen and value.foreseen._asdict(),
        }
    )


def value_summary(value: InformationValue) -> str:
    result = value.result
    if result.verdict is None:
        return str(result)
    rows = [
        ["Depots chosen", "Mean objective", f"Mean {_shortage_name(result)}", "Open"],
        ["for the mean demand", *_own(value.on_average), listed(value.average_open, most=5)],
        ["for all scenarios", *_own(result), listed(result.open, most=5)],
        ["with foresight", *_cells(value.foreseen), "each scenario's own"],
    ]
    lost = "the depots for the mean demand leave more need unmet, or less fairly shared"
    if value.on_average.verdict is None:
        lost = "planning for the mean demand gave no plan for some scenario"
    vss = lost if value.vss is None else number(value.vss)
    evpi = "foresight would meet more need" if value.evpi is None else number(value.evpi)
    if value.vss is None and (value.vss_in_shortage or 0) > 0:
        vss = f"{value.vss_in_shortage:.4g} less {_shortage_name(result)}"
    if value.evpi is None and (value.evpi_in_shortage or 0) > 0:
        evpi = f"{value.evpi_in_shortage:.4g} less {_shortage_name(result)}"
    lines = [
        f"Value of the stochastic solution (VSS): {vss}",
        f"Expected value of perfect information (EVPI): {evpi}",
        "Every solve is proved."
        if value.proved
        else "These are estimates: not every solve is proved.",
    ]
    return joined([[f"{result.name}: what the scenarios are worth"], aligned(rows), lines])
