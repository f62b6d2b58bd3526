"""The look of every chart, and the step from a matplotlib figure to a block of a page."""

from collections.abc import Iterable
from io import BytesIO
from typing import Any

import matplotlib
import pandas as pd
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import NullFormatter, StrMethodFormatter

from bidsclf.reports.blocks import Figure
from bidsclf.reports.colours import GREY, INK, PALETTE

PAGE_WIDTH = 7.2  # inches: two columns of a journal

_LONGEST_LABEL = 36
_DASHES = ("-", "--", "-.", ":")
_STYLE: dict[Any, Any] = {
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.prop_cycle": f"cycler(color={PALETTE})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 9,
    "axes.titleweight": "bold",
    "font.size": 8,
    "grid.color": "#e6eaee",
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "text.color": INK,
    "text.parse_math": False,  # a dollar sign in a user's label is only a dollar sign
    "xtick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.color": GREY,
    "ytick.labelcolor": INK,
}


def new_figure(height: float, rows: int = 1, columns: int = 1, **options: Any) -> tuple[Canvas, list[Any]]:
    """A figure as wide as the page, with its axes in a flat list. `options` go to `subplots`."""
    matplotlib.rcParams.update(_STYLE)
    canvas = Canvas(figsize=(PAGE_WIDTH, height), layout="constrained")
    return canvas, list(canvas.subplots(rows, columns, squeeze=False, **options).flat)


def line_styles(names: Iterable[str]) -> dict[str, dict[str, Any]]:
    """Colour and dashes for each name, as keywords of `plot`."""
    return {
        name: {"color": PALETTE[place % len(PALETTE)], "linestyle": _DASHES[place // len(PALETTE) % len(_DASHES)]}
        for place, name in enumerate(names)
    }


def short(label: str) -> str:
    """A user's label, cut to what an axis has room for."""
    return label if len(label) <= _LONGEST_LABEL else f"{label[: _LONGEST_LABEL - 1]}\N{HORIZONTAL ELLIPSIS}"


def plain_ticks(axis: Axis) -> None:
    """Label a logarithmic axis with ordinary numbers, since mathematical text is off."""
    axis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    axis.set_minor_formatter(NullFormatter())


def figure_block(canvas: Canvas, title: str, caption: str, name: str = "", data: pd.DataFrame | None = None) -> Figure:
    """Draw `canvas` for a page. With a `name` it is also kept as a PDF, and `data`, its numbers, as a TSV."""
    FigureCanvasAgg(canvas)
    if layout := canvas.get_layout_engine():
        layout.execute(canvas)
    canvas.set_layout_engine(None)  # or each format would be drawn twice
    png = _drawn(canvas, format="png", dpi=200 if name else 130, pil_kwargs={"compress_level": 4})
    pdf = _drawn(canvas, format="pdf", dpi=200, metadata={"CreationDate": None}) if name else None
    return Figure(title, caption, png, name=name, pdf=pdf, data=data)


def _drawn(canvas: Canvas, **options: Any) -> bytes:
    buffer = BytesIO()
    canvas.savefig(buffer, **options)
    return buffer.getvalue()
