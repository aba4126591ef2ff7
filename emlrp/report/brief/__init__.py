"""The brief: a headline, the main facts, then its sections, with the method at the end."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from markupsafe import Markup

from emlrp import __version__
from emlrp.checker import ScenarioVerdict
from emlrp.instance.calendar import Calendar
from emlrp.report import headline
from emlrp.report.brief.sections import Section
from emlrp.report.document import document_of
from emlrp.report.headline import Fact
from emlrp.report.maps.svg import map_assets, scene_map
from emlrp.report.pages import render
from emlrp.result import Result

_WITHOUT_PLAN = {"infeasible": "No plan can keep every rule.", "unknown": "No plan was found."}


class Heading(NamedTuple):
    """What the first screen of a page says."""

    headline: str
    claim: str  # what is checked or proved
    facts: Sequence[Fact]
    kind: str = "Relief plan"


def write(
    result: Result, path: Path, sections: Iterable[Section] = (), language: str | None = None
) -> None:
    """Write the brief of a result. See `page` for the parameters."""
    path.write_text(page(result, sections, language), encoding="utf-8")


def page(result: Result, sections: Iterable[Section] = (), language: str | None = None) -> str:
    """Return the brief as one HTML document that needs no connection.

    Args:
        result: A result, with or without a plan.
        sections: Further sections, which come before the plan's own.
        language: That of the drivers' sheets, in place of the case's setting.

    Raises:
        InputError: There are no labels for the language.
    """
    verdict = result.verdict
    if verdict is None:
        return document(result, Heading(_WITHOUT_PLAN[result.status], "", []), sections, [])
    content = document_of(verdict)
    heading = Heading(content.headline(), headline.claim(result), content.facts())
    own = content.sections(result, language)
    return document(result, heading, [*sections, *own], content.method_facts())


def document(
    result: Result, heading: Heading, sections: Iterable[Section | None], method: Sequence[Fact]
) -> str:
    """Return a page with a heading, the sections that are not empty, the notes and the method."""
    notes = headline.portable_notes(result)
    title = "Why" if result.objective is None else "Assumptions and notes"
    method = [Fact("Status", headline.status_line(result)), *method]
    closing = [
        Section(title, render("notes.html", notes=notes) if notes else ""),
        Section("Method", render("method.html", facts=method)),
    ]
    shown = [section for section in (*sections, *closing) if section and section.html]
    return render(
        "brief.html",
        name=result.name,
        heading=heading,
        sections=sorted(shown, key=lambda s: 2 if s is closing[-1] else s.appendix),
        map_assets=map_assets(),
        version=__version__,
        times=(result.instance.calendar if result.instance else Calendar()).legend,
    )


def notebook_view(result: Result) -> str:
    """Return the main facts and the map as HTML without scripts, which notebooks remove."""
    if result.verdict is None or isinstance(result.verdict, ScenarioVerdict):
        return Markup("<pre>{}</pre>").format(str(result))
    content = document_of(result.verdict)
    return render(
        "notebook.html",
        name=result.name,
        status=headline.outcome(result),
        facts=content.facts(),
        map=scene_map(content.scene()),
        summary=str(result),
    )
