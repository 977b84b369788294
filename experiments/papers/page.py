"""An experiment's findings, and the page, tables and figures that they become."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from petif_jax import __version__
from petif_jax.io import write_table
from petif_jax.report.page import save_figures

_LONGEST_SHOWN = 30  # rows; a longer table is only a file
_TEMPLATES = jinja2.Environment(
    loader=jinja2.ChoiceLoader(
        [jinja2.FileSystemLoader(Path(__file__).parent), jinja2.PackageLoader("petif_jax.report")]
    ),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
)


class Claim(NamedTuple):
    text: str
    measured: str
    holds: bool | None  # None where this run cannot tell

    @property
    def verdict(self) -> str:
        return "not tested" if self.holds is None else "holds" if self.holds else "does not hold"


class Section(NamedTuple):
    title: str
    text: str
    claims: Sequence[Claim] = ()
    tables: Mapping[str, pd.DataFrame] = {}  # by the stem of the file
    figures: Mapping[str, Figure] = {}


def write_page(folder: Path, title: str, caveat: str, source: str, sections: Sequence[Section]) -> None:
    """Writes `report.html`, `tables/` and `figures/`. A figure with no label of its own gets `source`."""
    claims = [claim for section in sections for claim in section.claims]
    tables = {name: table for section in sections for name, table in section.tables.items()}
    figures = {name: figure for section in sections for name, figure in section.figures.items()}
    for figure in figures.values():
        figure.suptitle(figure.get_suptitle() or source, x=0.995, ha="right", size=8, parse_math=False)
    rows = [(claim.text, claim.measured, claim.verdict) for claim in claims]
    write_table(folder / "tables/claims.tsv", pd.DataFrame(rows, columns=["claim", "measured", "verdict"]))
    for name, table in tables.items():
        write_table(folder / f"tables/{name}.tsv", table)
    shown = {
        name: table.to_html(index=False, border=0, na_rep="n/a", float_format="{:.3g}".format)
        for name, table in tables.items()
        if len(table) <= _LONGEST_SHOWN
    }
    page = _TEMPLATES.get_template("page.html").render(
        version=__version__,
        title=title,
        caveat=caveat,
        claims=claims,
        sections=sections,
        shown=shown,
        pictures=save_figures(figures, folder / "figures"),
    )
    (folder / "report.html").write_text(page, encoding="utf-8")
