"""A study: a table with a row a scan, or a PET-BIDS folder."""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from petif_jax.errors import InputError, naming
from petif_jax.io.formats.bids import bids_table
from petif_jax.io.reading import PathLike, reading
from petif_jax.io.scans import names_a_file
from petif_jax.io.text.decay_statements import stated_decay
from petif_jax.io.text.numerals import is_missing, is_number, parse_number
from petif_jax.io.text.table import Column, Table, read_table
from petif_jax.io.units import plain
from petif_jax.organs import ORGANS

_LOG = logging.getLogger(__name__)
_FILES = ("blood", "samples", "labels", "calibration")
_QUANTITIES = ("glucose", "dose", "weight", "injection_time", "fwhm", "wall_thickness", "t_star")
_WORDS = (
    "frames",
    "units",
    "tracer",
    "decay_corrected",
    "plasma_ratio",
    "species",
    "method",
    "lumped_constant",
    "kinetics",
    "suv_window",
)
OPTIONS = (*_FILES, *_QUANTITIES, *_WORDS, *ORGANS)
_REQUIRED = ("scan", "subject", "path")
_ROLES = {name.replace("_", ""): name for name in (*_REQUIRED, *OPTIONS)}
# Other names and the units that show them to be the option: a dose in mg/kg is a drug's.
_SYNONYMS = {
    "weight": ("(body|animal|subject|mouse|rat)(weight|mass)|bw", "k?g|grams?"),
    "dose": ("(injected|inj|tracer|fdg)(dose|activity|radioactivity)", "([kmg]?bq|[mun]ci)(/kg)?"),
    "glucose": ("(blood|plasma|serum)glucose|glc", "mm|mmol/l|mg/dl|g/l"),
}
_DECAY_CORRECTED = "(is|image|scan|pet)?decay(corr(ected|ection)?)?(applied)?"
# Titles that may mean an option. Those of files are taken for it if their cells name files.
_LOOKALIKES = {
    "samples": "(late|blood|venous|arterial|manual)*samples?(file|path)?",
    "blood": "(aif|(arterial|whole)?blood(curve)?|inputfunction)(file|path)?",
    "labels": "(labels?|labelmap|masks?|segmentation|[rv]ois?)(file|path)?",
    "injection_time": "(inj(ection)?|scan|start)(delay|offset)|inj(ection)?(start|at)|injtime|delay",
}
_SUFFIX = r"k?g|grams?|[kmg]?bq|[mu\u00b5n]ci|s|[mc]m|mmol[/_ ]?l|mg[/_ ]?dl|g/l"
_STUDY_FILES = ("kinetics.tsv", "report.html", "provenance.json")  # they lie beside the scans' folders


@dataclass(frozen=True)
class StudyEntry:
    scan: str  # safe as a folder's name, and unique in any letter case
    subject: str
    path: Path
    options: dict[str, str] = field(default_factory=dict)  # text, so that a fault stops only this scan
    groups: dict[str, str] = field(default_factory=dict)


def read_study(path: PathLike) -> list[StudyEntry]:
    """The scans of a study table or a PET-BIDS folder. Their files are not opened yet."""
    path = Path(path)
    with reading(path):
        if path.is_dir() and (path / "study.csv").is_file():
            return read_study(path / "study.csv")
        if path.is_dir():
            return _entries(bids_table(path), path)
        return _entries(read_table(path, _is_header, "the columns scan, subject and path"), path.parent)


def holds_study(path: Path) -> bool:
    """Whether a file is a study's table, and not a scan or blood."""
    try:
        with reading(path):
            return bool(read_table(path, _is_header, ""))
    except InputError:
        return False


def _is_header(columns: Sequence[Column]) -> bool:
    return {column.key for column in columns} >= set(_REQUIRED)


def _entries(table: Table, folder: Path) -> list[StudyEntry]:
    taken = {_as_option(column, synonyms=()).key for column in table.columns}
    columns = [_as_option(column, synonyms=_SYNONYMS.keys() - taken) for column in table.columns]
    columns = [_recognised(column, table.texts(index), taken) for index, column in enumerate(columns)]
    titles = _group_titles(columns)
    decay = stated_decay(table.remarks)
    if decay.doubt:
        raise InputError(f"{decay.doubt}; use a column decay_corrected, with yes or no")
    for key in _ROLES:
        replace(table, columns=columns).find(key)  # refuses a column that stands twice
    entries = []
    lines: dict[str, int] = {}
    subjects: dict[str, str] = {}
    for line, cells in table.rows:
        known, groups = {}, {}
        for column, title, cell in zip(columns, titles, cells, strict=True):
            role = _ROLES.get(column.key)
            if role in _REQUIRED or (role and not is_missing(cell)):
                with naming(f"line {line}"):
                    cell = _unmistakable(cell, table) if role in _QUANTITIES else cell
                known[role] = _option(role, cell, column.unit, folder)
            elif title:
                groups[title] = cell or "n/a"
        if decay.corrected is not None:
            known.setdefault("decay_corrected", str(decay.corrected).lower())
        known["path"] = known["path"] or f"(no path in line {line})"  # only this scan fails
        if empty := [name for name in _REQUIRED if not known[name]]:
            raise InputError(f"line {line} has no {empty[0]}")
        scan, subject, path = (known.pop(name) for name in _REQUIRED)
        _check_name(scan, line)
        if lines.setdefault(_folded(scan), line) != line:
            raise InputError(f"lines {lines[_folded(scan)]} and {line} both name the scan {scan!r}")
        # One animal typed as Rat1 and rat1 must not fall on both sides of a split.
        entries.append(
            StudyEntry(scan, subjects.setdefault(_folded(subject), subject), Path(path), known, groups)
        )
    return entries


def _as_option(column: Column, *, synonyms: Collection[str]) -> Column:
    """Reads `weight_kg` and `Body weight (kg)` as `weight [kg]`, lest an option be taken for a group."""
    named = column
    found = re.fullmatch(rf"(.+?)\s*\((.+)\)|(.+?)[ _]({_SUFFIX})", column.name, re.IGNORECASE)
    if found and not column.unit:
        unit = re.sub(r"(?i)^(mmol|mg)[_ ]?(d?l)$", r"\1/\2", found[2] or found[4])
        named = Column(found[1] or found[3], unit)
    for role in synonyms:
        names, units = _SYNONYMS[role]
        if re.fullmatch(names, named.key):
            if re.fullmatch(units, plain(named.unit or "")):
                return Column(role, named.unit)
            if not named.unit:
                _LOG.warning(
                    "The column %r is only copied; with a unit it would give the %s.", column.name, role
                )
    return named if _ROLES.get(named.key) in _QUANTITIES else column


def _recognised(column: Column, cells: list[str], taken: Collection[str]) -> Column:
    """A column about decay is obeyed or refused, and one that looks like an option is no silent group."""
    if re.fullmatch(_DECAY_CORRECTED, column.key):
        return Column("decay_corrected", None)
    if "decay" in column.key:
        raise InputError(
            f"it is not clear what the column {column.name!r} says about decay; name it decay_corrected, "
            "with yes or no for each scan, or remove it"
        )
    filled = [cell for cell in cells if not is_missing(cell)]
    for role, pattern in _LOOKALIKES.items():
        if column.key not in _ROLES and filled and re.fullmatch(pattern, column.key):
            if role in _FILES and role not in taken and all(map(names_a_file, filled)):
                return Column(role, None)
            _LOG.warning("The column %r is only copied; name it %s if it is that option.", column.name, role)
    return column


def _group_titles(columns: Sequence[Column]) -> list[str]:
    """Each group's name, with its unit where another has that name too; empty for other columns."""
    names = ["" if column.key in _ROLES else column.name for column in columns]
    counts = Counter(names)
    titles = [
        f"{name} [{column.unit}]" if name and column.unit and counts[name] > 1 else name
        for name, column in zip(names, columns, strict=True)
    ]
    for title, count in Counter(filter(None, titles)).items():
        if count > 1:
            raise InputError(f"{count} columns are named {title!r}; give each its own name")
    return titles


def _unmistakable(cell: str, table: Table) -> str:
    """A number in a form that means the same away from its table, whose other numbers explain its marks."""
    if not is_number(cell) or ("," in cell and "," not in table.meanings):
        return cell
    if "." in cell and table.meanings.get(".") == "." and re.fullmatch(r"[-+\d.eE]+", cell):
        return cell
    return f"{parse_number(cell, table.meanings):.12g}"


def _option(role: str, cell: str, unit: str | None, folder: Path) -> str:
    if cell and (role in ("path", *_FILES) or (role == "frames" and names_a_file(cell))):
        return str(folder / cell.replace("\\", "/"))
    if role == "frames" and unit not in (None, "s"):
        return f"{cell} {unit}"  # refused when used: a schedule is in seconds
    return f"{cell} {unit}" if role in _QUANTITIES and unit and is_number(cell) else cell


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _check_name(scan: str, line: int) -> None:
    unsafe = re.search(r"[/\\\x00-\x1f]|^\.|\.$|^.:", scan)
    if unsafe or len(scan.encode()) > 200 or _folded(scan) in _STUDY_FILES:
        raise InputError(
            f"line {line}: the scan's name {scan[:60]!r} cannot name its folder; "
            "use a short name with no slash and no dot at either end"
        )
