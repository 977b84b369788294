"""Notes, warnings and statuses. Each has a code, and its words are looked up from that code.

A module in this package lists the codes of one part of the product. Programs branch on `Finding.code`, never
on the words. A message names an option in backticks, as in `t_star=900`; the command line shows it as a flag.
"""

from collections.abc import Iterable
from enum import Enum, StrEnum


class Level(StrEnum):
    NOTE = "note"  # what was assumed or done
    WARNING = "warning"  # a reason to doubt the results of a scan
    STATUS = "status"  # a few words about one region


class Code(Enum):
    """A kind of finding: its level, its message with {fields}, and any further cause and remedy."""

    def __init__(self, level: Level, template: str, advice: str = "") -> None:
        self.level, self.template, self.advice = level, template, advice

    def __call__(self, **fields: object) -> "Finding":
        return Finding(self.template.format(**fields), self)

    @property
    def key(self) -> str:
        """The name under which result files store it."""
        return self.name.lower()


class Finding(str):
    """A message that knows its code. It is text, so it can be printed, joined and stored as it is."""

    code: Code

    def __new__(cls, message: str, code: Code) -> "Finding":
        finding = super().__new__(cls, message)
        finding.code = code
        return finding

    def __reduce__(self) -> tuple[type, tuple[str, Code]]:
        return Finding, (str(self), self.code)


def has(findings: Iterable[str], *codes: Code) -> bool:
    """Whether any of `findings` has one of `codes`. A user's own notes are plain text and have none."""
    return any(isinstance(finding, Finding) and finding.code in codes for finding in findings)
