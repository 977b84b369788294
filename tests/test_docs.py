import re
from collections import Counter
from pathlib import Path

import pytest

from experiments import findings_page
from petif_jax.findings import Level

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    """Those that GitHub gives to the headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.strip().lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_relative_link_leads_somewhere(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert not broken


def test_the_page_of_findings_is_current():
    written = findings_page.PAGE.read_text(encoding="utf-8")
    assert written == findings_page.page(), "run: python -m experiments.findings_page"
    codes = [code for table in findings_page.code_tables() for code in table]
    assert {code.key for code in codes if code.level is not Level.NOTE} <= set(
        re.findall(r"`(\w+)` \|\n", written)
    )


def test_no_two_findings_share_a_code():
    """Result files store a member's name without its class."""
    names = Counter(name for table in findings_page.code_tables() for name in table.__members__)
    assert not [name for name, count in names.items() if count > 1]
