"""Self-contained HTML pages, and the files of their figures."""

import base64
import math
import threading
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import pandas as pd
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from petif_jax import __version__
from petif_jax.findings.records import advice_of
from petif_jax.quantify.agreement import percent

# A dollar sign in a region's name is not mathematics, and text in an SVG stays editable.
STYLE: Any = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Arial"],  # each further name is looked up for every text
    "text.hinting": "no_hinting",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
_DPI = 150
_DRAWING = threading.Lock()


def _number(value: float | None) -> str:
    """Three significant digits."""
    if value is None or not math.isfinite(value):
        return "n/a"
    rounded = float(f"{value:.3g}")
    return f"{rounded:.0f}" if 100 <= abs(rounded) < 1e6 else f"{rounded:z#.3g}"


def _p_value(value: float | None) -> str:
    if value is None or not math.isfinite(value):
        return "n/a"
    return "<0.0001" if value < 1e-4 else f"{value:#.3g}" if 0.045 < value < 0.055 else f"{value:#.2g}"


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("petif_jax.report"), autoescape=True, undefined=jinja2.StrictUndefined
)
_TEMPLATES.filters.update(number=_number, p_value=_p_value, percent=percent, advice=advice_of)


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(version=__version__, **values)


def records(table: pd.DataFrame) -> list[dict]:
    """A table's rows for a template, with `None` for what is missing."""
    cells = table.to_numpy(object, na_value=None).tolist()
    return [dict(zip(table.columns, row, strict=True)) for row in cells]


def save_figures(figures: Mapping[str, Figure], directory: Path, *, dpi: int = _DPI) -> dict[str, str]:
    """Saves each as PNG and SVG, and returns the PNGs as data URLs."""
    directory.mkdir(exist_ok=True)
    urls = {}
    for name, figure in figures.items():
        with matplotlib.rc_context(STYLE):
            png = _png(figure, dpi)
            figure.set_layout_engine("none")  # laid out once is enough
            figure.savefig(directory / f"{name}.svg")
        (directory / f"{name}.png").write_bytes(png)
        urls[name] = png_url(png)
    return urls


def figure_url(figure: Figure) -> str:
    """A figure that needs no file of its own."""
    with matplotlib.rc_context(STYLE):
        return png_url(_png(figure, _DPI))


def _png(figure: Figure, dpi: int) -> bytes:
    """With no alpha channel, which would be a quarter of the work of encoding."""
    figure.set_dpi(dpi)
    canvas = figure.canvas if isinstance(figure.canvas, FigureCanvasAgg) else FigureCanvasAgg(figure)
    canvas.draw()
    picture = Image.frombytes("RGB", canvas.get_width_height(), canvas.buffer_rgba(), "raw", "RGBX")
    with BytesIO() as png:
        picture.save(png, "png", dpi=(dpi, dpi), compress_level=3)
        return png.getvalue()


def png_url(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()


@contextmanager
def drawing() -> Iterator[None]:
    """Holds the style, and Matplotlib, whose settings and fonts are shared by all threads."""
    with _DRAWING, matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the tables and the SVG still show the name
        yield
