"""HTML from the templates beside this file. Every value is escaped unless it is `Markup`."""

from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from emlrp import wording

_TEMPLATES = Path(__file__).with_name("templates")


def render(template: str, **values: Any) -> Markup:
    return Markup(_environment().get_template(template).render(values))


def asset(name: str) -> Markup:
    return Markup((_TEMPLATES / name).read_text(encoding="utf-8"))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    for spell in (wording.number, wording.duration, wording.counted, wording.share):
        environment.filters[spell.__name__] = spell
    environment.globals["asset"] = asset
    return environment
