"""Writes docs/findings.md from the codes in petif_jax/findings.

python -m experiments.findings_page
"""

import re
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

from petif_jax import findings
from petif_jax.cli.messages import with_flags
from petif_jax.findings import Code, Level

PAGE = Path(__file__).parents[1] / "docs" / "findings.md"
_TOPICS = {"bed": "Shared beds", "blood": "Measured blood", "learned": "Trained models"}
_OPENING = """\
# Statuses and warnings

Search this page for the words that you were shown. A word in *italics* stands for a value from your scan.

| kind | what it means | where it stands |
|---|---|---|
| [status](#statuses) | whether one region's result can be used | the column `status`, joined by `;` |
| [warning](#warnings) | a reason to doubt a scan or a study | the terminal, and the top of the report |
| [note](#notes) | what was assumed or done; it leaves the status `ok` | the report |

A program should test the code, which `findings` in [provenance.json](commands.md#results) holds. The words
may change. An error that stops a command has no code: its one line names the file and the cause.

`python -m experiments.findings_page` writes this page from `petif_jax/findings/`, so edit the words there.
"""
_NOTES = "Notes that only say what was done are not listed."


def code_tables() -> list[type[Code]]:
    for module in iter_modules(findings.__path__):
        import_module(f"{findings.__name__}.{module.name}")
    return sorted(Code.__subclasses__(), key=lambda table: table.__module__)


def page() -> str:
    codes = [code for table in code_tables() for code in table]
    parts = [
        _OPENING,
        "## Statuses\n",
        _table(code for code in codes if code.level is Level.STATUS),
        "## Warnings\n",
        *_by_topic(code for code in codes if code.level is Level.WARNING),
        f"## Notes\n\n{_NOTES}\n",
        _table(code for code in codes if code.level is Level.NOTE and code.advice),
    ]
    return "\n".join(parts)


def _by_topic(codes: Iterable[Code]) -> list[str]:
    topics: dict[str, list[Code]] = {}
    for code in codes:
        module = type(code).__module__.rpartition(".")[2]
        topics.setdefault(_TOPICS.get(module, module.replace("_", " ").capitalize()), []).append(code)
    return [f"### {topic}\n\n{_table(topics[topic])}" for topic in sorted(topics)]


def _table(codes: Iterable[Code]) -> str:
    rows = [f"| {_cell(code.template)} | {_cell(code.advice)} | `{code.key}` |\n" for code in codes]
    return "".join(["| message | further cause and remedy | code |\n|---|---|---|\n", *rows])


def _cell(text: str) -> str:
    text = re.sub(r"[*|]", r"\\\g<0>", text)
    text = re.sub(r"\{(\w+)[^}]*\}", r"*\1*", text)
    return re.sub(r"`[^`]+`", lambda option: f"`{with_flags(option[0]).strip('`')}`", text)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
