"""The content of a checked plan, from which every output is written.

Each kind of verdict registers a `Document` with `document_of`. The writers ask it for their parts,
and so do not depend on the model. Maps, pages and workbooks are imported when first needed.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import singledispatch
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from emlrp.checker import BaseVerdict, DailyVerdict, ScenarioVerdict, Verdict
from emlrp.checker.shortage import Advice
from emlrp.errors import InputError
from emlrp.files import new_workbook
from emlrp.report import headline, record, summary, tables
from emlrp.report.drivers import labels_of
from emlrp.report.headline import Fact
from emlrp.report.tables import Table
from emlrp.report.units import Units, readable
from emlrp.result import Result
from emlrp.wording import counted, listed, number

if TYPE_CHECKING:
    from emlrp.report.brief import Section
    from emlrp.report.maps.scene import Scene
    from emlrp.report.maps.schematic import PlanMap

_MOST_PAGE_ROWS = 200
_MOST_TEXT_COLUMNS = 8
_IN_EVERY_RECORD = {"cost": None, "total_arrival": None, "open": (), "routes": (), "unmet": ()}


class Document(ABC):
    """The parts of one verdict's outputs. `advice` is the remedies tried, or None if none were."""

    def __init__(self, verdict: BaseVerdict) -> None:
        self.verdict, self.instance = verdict, verdict.instance

    @abstractmethod
    def headline(self) -> str:
        """Return the plan in a sentence or two."""

    @abstractmethod
    def facts(self) -> list[Fact]:
        """Return the main figures."""

    @abstractmethod
    def method_facts(self) -> list[Fact]:
        """Return the figures that concern the optimisation more than the operation."""

    @abstractmethod
    def tables(self) -> dict[str, Table]:
        """Return the tables by name."""

    @abstractmethod
    def csv_table(self, name: str | None) -> Table:
        """Return a table, by default the first. Raises `InputError` for an unknown name."""

    @abstractmethod
    def record(self, advice: Sequence[Advice] | None) -> dict[str, Any]:
        """Return the plan and its totals as JSON values."""

    @abstractmethod
    def paragraphs(self, advice: Sequence[Advice] | None) -> list[list[str]]:
        """Return the plan as paragraphs of lines for a terminal."""

    def footer(self) -> list[str]:
        """Return the lines that end the text."""
        return []

    @abstractmethod
    def sections(self, result: Result, language: str | None) -> Sequence["Section | None"]:
        """Return the sections of the brief."""

    @abstractmethod
    def scene(self) -> "Scene | None":
        """Return the map, or None if the case gives nothing to place things by."""

    @abstractmethod
    def caption(self) -> str:
        """Return the figures for the title of a map."""

    @abstractmethod
    def features(self) -> list[dict[str, Any]]:
        """Return the GeoJSON features."""

    @abstractmethod
    def write_workbook(self, result: Result, path: Path, language: str | None = None) -> None:
        """Write the .xlsx file."""


@singledispatch
def document_of(verdict: BaseVerdict) -> Document:
    """Return the document of a verdict."""
    raise TypeError(f"no document is registered for {type(verdict).__name__}")


@document_of.register(Verdict)
class RoutingDocument(Document):
    """A location-routing plan, with or without scenarios."""

    verdict: Verdict

    def headline(self) -> str:
        from emlrp.report.brief import scenarios as by_scenario

        if isinstance(self.verdict, ScenarioVerdict):
            return by_scenario.headline(self.verdict)
        return headline.sentence(self.verdict)

    def facts(self) -> list[Fact]:
        return headline.facts_of(self.verdict)

    def method_facts(self) -> list[Fact]:
        return headline.method_facts(self.verdict)

    def tables(self) -> dict[str, Table]:
        return {name: make() for name, make in tables.makers(self.verdict).items()}

    def csv_table(self, name: str | None) -> Table:
        if name == "labels":
            return Table(["label", "text"], [*map(list, labels_of(self.instance).items())])
        table = _chosen(tables.makers(self.verdict), name)()
        return tables.in_clock_times(table, self.instance.calendar)

    def record(self, advice: Sequence[Advice] | None) -> dict[str, Any]:
        return record.plan_record(self.verdict, advice)

    def paragraphs(self, advice: Sequence[Advice] | None) -> list[list[str]]:
        return summary.plan_blocks(self.verdict, advice)

    def footer(self) -> list[str]:
        return [f"Total arrival: {number(self.verdict.total_arrival)} min"]

    def sections(self, result: Result, language: str | None) -> Sequence["Section | None"]:
        from emlrp.report.brief.days import daily_sections
        from emlrp.report.brief.scenarios import own_sections
        from emlrp.report.brief.sections import plan_sections

        if isinstance(self.verdict, ScenarioVerdict):
            return own_sections(result, self.verdict)
        if isinstance(self.verdict, DailyVerdict):
            return daily_sections(result, self.verdict, language)
        return plan_sections(result, language)

    def scene(self) -> "Scene | None":
        from emlrp.report.maps.scene import scene_of

        return scene_of(self.verdict)

    def caption(self) -> str:
        cost = f"cost {Units.of(self.instance).money(self.verdict.cost)}"
        if horizon := self.instance.horizon:
            return f"all trips of {counted(horizon.days, 'day')}, {cost}"
        return f"{cost}, last arrival {self.instance.calendar.spell(self.verdict.latest)}"

    def features(self) -> list[dict[str, Any]]:
        from emlrp.report.geojson import plan_features

        return plan_features(self.verdict)

    def write_workbook(self, result: Result, path: Path, language: str | None = None) -> None:
        from emlrp.report.workbook import write

        write(result, path, language)


class SchematicDocument(Document):
    """A document made wholly from a headline, facts, tables, totals and a `PlanMap`."""

    @abstractmethod
    def totals(self) -> dict[str, Any]:
        """Return the model's own keys of the JSON record."""

    @abstractmethod
    def plan_map(self) -> "PlanMap":
        """Return how each place and trip is shown."""

    def open_fact(self, label: str = "Open depots") -> Fact:
        """Return the number and names of the open depots."""
        names = [self.instance.depots.names[row] for row in np.flatnonzero(self.verdict.opened)]
        return Fact(label, f"{len(names):,}", listed(names, most=5))

    def method_facts(self) -> list[Fact]:
        return [Fact("Objective", number(self.verdict.objective), str(self.verdict.goal))]

    def csv_table(self, name: str | None) -> Table:
        return _chosen(self.tables(), name)

    def record(self, advice: Sequence[Advice] | None) -> dict[str, Any]:
        return record.jsonable(_IN_EVERY_RECORD | self.totals())

    def paragraphs(self, advice: Sequence[Advice] | None) -> list[list[str]]:
        header, rows = readable(self.csv_table(None), self.instance)
        cells = [row[:_MOST_TEXT_COLUMNS] for row in rows]
        return [summary.aligned(self.facts()), summary.table(header[:_MOST_TEXT_COLUMNS], cells)]

    def sections(self, result: Result, language: str | None) -> Sequence["Section | None"]:
        from emlrp.report.brief import Section
        from emlrp.report.maps.svg import scene_map

        filled = {name: table for name, table in self.tables().items() if table.rows}
        shown = (Section(name.capitalize(), self._html(table)) for name, table in filled.items())
        return [Section("Map", scene_map(self.scene())), *shown]

    def _html(self, table: Table) -> str:
        from emlrp.report.pages import render

        shown = table.rows[:_MOST_PAGE_ROWS]
        header, rows = readable(Table(table.header, shown), self.instance)
        texts = {cell for row in shown for cell in row if isinstance(cell, str)}
        return render(
            "family_table.html",
            header=header,
            numeric=[not texts & set(column) - {""} for column in zip(*rows)],
            rows=rows,
            places=[self._places(title) for title in header],
            hidden=len(table.rows) - len(rows),
        )

    def _places(self, title: str) -> dict[str, int]:
        """Return the place number of each id in a column of sites or depots, for map links."""
        depots, sites = self.instance.depots, self.instance.sites
        if title == "Site":
            return {site: len(depots) + row for site, row in sites.index.items()}
        return depots.index if title in ("Depot", "Station", "Hub") else {}

    def scene(self) -> "Scene | None":
        return self.plan_map().scene()

    def caption(self) -> str:
        label, value, _ = self.facts()[0]
        return f"{label.lower()} {value}"

    def features(self) -> list[dict[str, Any]]:
        return self.plan_map().features()

    def write_workbook(self, result: Result, path: Path, language: str | None = None) -> None:
        from emlrp.report.book import Book, fact_row

        rows = [[result.name], ["Plan", f"{self.headline()} {headline.claim(result)}"]]
        rows += map(fact_row, self.facts())
        rows += [["Note", note] for note in headline.portable_notes(result)]
        with new_workbook(path) as workbook:
            book = Book(workbook, list(self.instance.items.ids), ["Summary"], self.instance)
            book.summary([*rows, ["Status", headline.status_line(result)]])
            for name, table in self.tables().items():
                book.sheet(name.capitalize(), name.capitalize(), "", table)


def _chosen(by_name: dict[str, Any], name: str | None) -> Any:
    if name is not None and name not in by_name:
        raise InputError(f"there is no table {name!r}. Choose from {', '.join(by_name)}")
    return by_name[name or next(iter(by_name))]
