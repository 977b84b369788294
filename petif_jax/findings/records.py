"""Findings as result files store them."""

from petif_jax.findings import Finding, Level


def advice_of(finding: str) -> str:
    """Its further cause and remedy. Plain text has none."""
    return finding.code.advice if isinstance(finding, Finding) else ""


def as_record(finding: str, level: Level, region: str | None = None) -> dict[str, str | None]:
    """An entry of `findings` in provenance.json, at the `level` at which it was given."""
    code = finding.code.key if isinstance(finding, Finding) else None
    return {"code": code, "level": level, "region": region, "message": finding, "advice": advice_of(finding)}
