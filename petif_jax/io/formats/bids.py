"""Lists a PET-BIDS folder's scans as a study table."""

import re
from collections import Counter
from pathlib import Path

from petif_jax.errors import InputError
from petif_jax.io.metadata.sidecar import find_sidecars, read_fields
from petif_jax.io.reading import read_lines, reading
from petif_jax.io.text.table import Column, Row, Table, read_table

_Cells = dict[Column, str]
_GROUPS = {"ses-": "session", "trc-": "trc", "rec-": "reconstruction"}  # `tracer` would be the option


def bids_table(root: Path) -> Table:
    """A row for each `_pet.nii`, with its blood and its lines of `participants.tsv` and `sessions.tsv`."""
    patterns = (f"{folder}[!.]*_pet.nii*" for folder in ("sub-*/pet/", "sub-*/ses-*/pet/", "pet/", ""))
    images = sorted(
        path for pattern in patterns for path in root.glob(pattern) if path.suffix in (".nii", ".gz")
    )
    if not images:
        raise InputError("holds neither study.csv nor PET-BIDS images (sub-*/[ses-*/]pet/*_pet.nii.gz)")
    participants = _described(root / "participants.tsv", "participant_id", "sub-")
    scans = []
    for image in images:
        name = image.name.rpartition("_pet.nii")[0]
        subject, *entities = name.split("_")
        session = next((entity for entity in entities if entity.startswith("ses-")), "")
        sessions = _described(root / subject / f"{subject}_sessions.tsv", "session_id", "ses-")
        own = {"scan": name, "subject": subject, "path": str(image.relative_to(root))}
        own |= {
            role: str(path.relative_to(root)) for role, path in _blood(image, {subject, *entities}).items()
        }
        own |= {_GROUPS[entity[:4]]: entity for entity in entities if entity[:4] in _GROUPS}
        cells = participants.get(subject.casefold(), {}) | sessions.get(session.casefold(), {})
        cells = {column: cell for column, cell in cells.items() if column.key not in own}
        scans.append({Column(title, None): cell for title, cell in own.items()} | cells)
    columns = list(dict.fromkeys(column for scan in scans for column in scan))
    rows = [Row(number, [scan.get(column, "") for column in columns]) for number, scan in enumerate(scans, 1)]
    return Table(columns, rows)


def _blood(image: Path, entities: set[str]) -> dict[str, Path]:
    """The recording named most like the scan. An autosampler's comes first: `read_blood` continues it."""
    recordings = [
        path
        for path in sorted(image.parent.glob("[!.]*_blood.tsv"))
        if {entity for entity in path.name.split("_")[:-1] if not entity.startswith("recording-")} <= entities
    ]
    ranked = sorted(recordings, key=lambda path: (-path.name.count("_"), "-autosampler" not in path.name))
    return {"blood": ranked[0]} if ranked else {}


def _described(path: Path, identifier: str, prefix: str) -> dict[str, _Cells]:
    """Each participant's or session's cells, with the units that the table's sidecar gives."""
    if not path.is_file() or not path.stat().st_size:
        return {}
    key = Column(identifier, None).key
    with reading(path):
        lines = [line.strip() for line in read_lines(path) if line.strip()]
        if len(lines) == 1 or not any(re.search(r"[\s,;|]", line) for line in lines):
            return {}  # a header alone, or a list of names, describes nothing
        table = read_table(path, lambda columns: any(c.key == key for c in columns), identifier)
        names = [prefix + name.casefold().removeprefix(prefix) for name in table.texts(table.find(key) or 0)]
        name, count = Counter(names).most_common(1)[0]
        if count > 1:
            raise InputError(f"{count} rows describe {name!r}; keep one")
        fields = read_fields(find_sidecars(path))
    columns = []
    for column in table.columns:
        field = fields.get(column.name)
        unit = column.unit or (field.get("Units") if isinstance(field, dict) else None)
        if column.key == "bodyweight" and unit and table.find("weight") is None:  # the specification's name
            column = Column("weight", None)
        elif column.key == "species":  # a Latin name in BIDS, and not the option
            column = Column("participant_species", None)
        elif column.key in ("weight", "dose", "glucose") and not unit:  # BIDS has no default unit for these
            column = Column(f"participant_{column.key}", None)
        columns.append(column._replace(unit=unit and str(unit)))
    if len(set(named := [column for column in columns if column.name])) < len(named):
        raise InputError(f"{path.name}: two columns have the same name; give each its own")
    return {
        name: {column: cell for column, cell in zip(columns, row.cells, strict=True) if column.key != key}
        for name, row in zip(names, table.rows, strict=True)
    }
