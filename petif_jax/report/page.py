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
from matplotlib.figure import Figure

from petif_jax import __version__
from petif_jax.findings.records import advice_of
from petif_jax.quantify.agreement import percent

# A dollar sign in a region's name is not mathematics, and text in an SVG stays editable.
STYLE: Any = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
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
    return table.astype(object).where(table.notna(), None).to_dict("records")


def save_figures(figures: Mapping[str, Figure], directory: Path, *, dpi: int = 150) -> dict[str, str]:
    """Saves each as PNG and SVG, and returns the PNGs as data URLs."""
    directory.mkdir(exist_ok=True)
    urls = {}
    for name, figure in figures.items():
        png = directory / f"{name}.png"
        with matplotlib.rc_context(STYLE):
            figure.savefig(png, dpi=dpi, pil_kwargs={"compress_level": 3})
            figure.set_layout_engine("none")  # laid out once is enough
            figure.savefig(png.with_suffix(".svg"))
        urls[name] = png_url(png.read_bytes())
    return urls


def figure_url(figure: Figure) -> str:
    """A figure that needs no file of its own."""
    with matplotlib.rc_context(STYLE), BytesIO() as png:
        figure.savefig(png, dpi=150, pil_kwargs={"compress_level": 3})
        return png_url(png.getvalue())


def png_url(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()


@contextmanager
def drawing() -> Iterator[None]:
    """Holds the style, and Matplotlib, whose settings and fonts are shared by all threads."""
    with _DRAWING, matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the tables and the SVG still show the name
        yield
