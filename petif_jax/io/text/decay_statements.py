"""What a table's titles, remarks and columns say about decay correction."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

from petif_jax.io.text.numerals import is_missing
from petif_jax.io.text.table import Table
from petif_jax.io.units import is_activity

_DECAY = "(radioactive |physical |isotope )?decay"
_FIELD = "decay( ?corr[a-z]*)?( applied| done)?[ ;]+"
_NO = re.compile(
    rf"\b(not|non|no|without|never|before|needs|to be|must be) ?(yet |been )*({_DECAY} ?corr|corrected for "
    rf"{_DECAY})|uncorrected for {_DECAY}|decay ?uncorrected|{_FIELD}(no|n|off|none|false|0|uncorrected|"
    r"(was |is |has )?not( been| yet)*( applied| done| performed| corrected)?)(?= ;|$)"
)
_YES = re.compile(
    rf"{_FIELD}(yes|y|on|true|1|applied|done|corrected)(?= ;|$)|decay ?corrected|corrected for {_DECAY}"
)
_NEGATION = re.compile(r"\b(no|not|non|nor|neither|without|never|except|only|should|if)\b")
_INJECTION = "(the )?(time of )?(the )?(tracer )?injection( time)?"
_START = "(the )?(start of (the )?(scan|acquisition)|(scan|acquisition) start|(time|t) ?(zero|0))( time)?"
_IN_TITLE = re.compile(r"[\s_(,-]*((not|non)[ _-]*)?decay[ _-]*(un)?corrected\)?$", re.IGNORECASE)


class StatedDecay(NamedTuple):
    corrected: bool | None = None
    reference: Literal["injection", "start"] | None = None  # the time that activity is corrected to
    doubt: str = ""  # why the statements cannot be obeyed


def stated_decay(texts: Iterable[str]) -> StatedDecay:
    """What lines of free text say together. A line that speaks of decay in other words is a doubt."""
    said = {text: found for text in texts if (found := _statement(text)) is not None}
    for text, found in said.items():
        if found.corrected is None:
            return StatedDecay(doubt=f"it is not clear what {text[:80]!r} says about decay correction")
    references = {found.reference for found in said.values()} - {None}
    if len({found.corrected for found in said.values()}) > 1 or len(references) > 1:
        return StatedDecay(doubt="its statements about decay correction contradict each other")
    return max(said.values(), key=lambda found: bool(found.reference), default=StatedDecay())


def split_decay(table: Table) -> tuple[Table, StatedDecay]:
    """The table without its columns about decay, and all that it says about decay."""
    answers: list[str] = []
    factors: list[str] = []
    titles, silent = [], 0
    for index, column in enumerate(table.columns):
        is_curve = is_activity(column.unit or "") and column.key != "end"
        name = _IN_TITLE.sub("", column.name)
        if "decay" not in column.key:
            silent += is_curve
        elif is_curve or name not in ("", column.name):
            titles.append(column.name)
            table = table.with_column(index, column._replace(name=name or column.name))
        else:
            cells = [cell for cell in dict.fromkeys(table.texts(index)) if not is_missing(cell)]
            (factors if "factor" in column.key else answers).extend(
                f"{column.name}: {cell}" for cell in cells
            )
            table = table.without(index)
    whole = stated_decay([*table.remarks, *answers])
    if silent and whole.corrected is None and stated_decay(titles).corrected is False:
        return table, StatedDecay(doubt=f"only some curves, such as {titles[0]!r}, are uncorrected")
    stated = stated_decay([*table.remarks, *answers, *titles])
    if factors and stated == StatedDecay():
        return table, StatedDecay(doubt="it lists decay factors, and does not say whether they were applied")
    return table, stated


def _statement(text: str) -> StatedDecay | None:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold()
    words = " ".join(re.findall(r"[^\W_]+|;", re.sub(r"[,.()](?!\d)", ";", words))).strip(" ;")
    if not re.search(r"decay(?! constant)", words):
        return None
    if _NO.search(words):
        return StatedDecay(False)
    clause = next(clause.strip() for clause in words.split(";") if "decay" in clause)
    if not _YES.search(words) or _NEGATION.search(clause):
        return StatedDecay()
    if not (target := re.search(r"decay.*?\b(?:to|at) (.*?)(?= ;|$)", words)):
        return StatedDecay(True)
    if re.fullmatch(_INJECTION, target[1]):
        return StatedDecay(True, "injection")
    return StatedDecay(True, "start") if re.fullmatch(_START, target[1]) else StatedDecay()
