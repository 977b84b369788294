import re
from collections import Counter

from experiments import findings_page
from petif_jax.findings import Level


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
