"""Sections in, one self-contained HTML page out."""

from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from math import isnan
from numbers import Integral, Real
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from bidsclf import __version__
from bidsclf.reports.blocks import Section

MISSING = "n/a"


def render_page(title: str, sections: Sequence[Section], subtitle: str = "") -> str:
    """A page that needs no network. It says once that this is a research tool."""
    return str(render_template("page.html", title=title, subtitle=subtitle, sections=sections, version=__version__))


def render_template(name: str, /, **values: Any) -> Markup:
    """Fill a template of `reports/templates`, escaping every value."""
    return Markup(_environment().get_template(name).render(values))


def format_value(value: object) -> str:
    """A table's cell as a reader wants it: three significant digits or so, and words for the rest."""
    if value is None or (isinstance(value, Real) and isnan(value)):
        return MISSING
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Integral) or not isinstance(value, Real):
        return str(value)
    size = abs(float(value))
    if 0 < size < 0.001:
        return f"{value:.1e}"
    return f"{value:.{3 if size < 10 else 1 if size < 1000 else 0}f}"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("bidsclf.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["base64"] = lambda content: b64encode(content).decode()
    environment.filters["cell"] = format_value
    return environment
