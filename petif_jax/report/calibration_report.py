"""The report of a calibration: leave-one-out errors before and after it, and what it changed."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.special import stdtrit

from petif_jax.cohort.calibration import Calibrated
from petif_jax.organs import organ_of
from petif_jax.quantify.agreement import by_region
from petif_jax.report.page import drawing, records, render, save_figures

_TITLES = {"before": "Default priors", "after": "Calibrated on the other animals"}
_OFFSETS = {
    "pool_total": "What the LV region sees of blood and wall (r_b + S_mb)",
    "wall_total": "What the myocardial region sees of them (r_m + S_bm)",
    "S_mb": "The wall's spill-over into the LV (S_mb)",
    "blood_level": "Whole blood at 5 min",
    "decline": "Whole blood at 40 min, over that at 5 min",
}
_LATE_DECLINE = ("decline.2", "decline.3", "decline.4")


def write_calibration_report(found: Calibrated, directory: Path, *, title: str, sampled: int) -> None:
    """`sampled` scans had only samples, and no blood curve."""
    rows, calibration = found.validation, found.calibration
    regions = list(dict.fromkeys(rows["region"]))
    main = next((region for region in regions if organ_of(region) == "myocardium"), regions[0])
    with drawing():
        figures = save_figures(
            {"bland_altman": bland_altman(rows[rows["region"] == main], main)}, directory / "figures"
        )
    changes = []
    for name, meaning in _OFFSETS.items():
        chosen = np.isin(calibration.names, _LATE_DECLINE if name == "decline" else name)
        mean, sd = calibration.mean @ chosen, np.sqrt(chosen @ calibration.covariance @ chosen)
        changes.append((meaning, *np.expm1(mean + 1.96 * sd * np.array([0, -1, 1]))))
    page = render(
        "calibration.html",
        title=f"Calibration from {title}",
        calibration=calibration,
        warnings=found.warnings,
        main=main,
        summaries={
            _TITLES[priors]: records(by_region(own)) for priors, own in rows.groupby("priors", sort=False)
        },
        changes=changes,
        sampled=sampled,
        figures=figures,
    )
    (directory / "report.html").write_text(page, encoding="utf-8")


def bland_altman(rows: pd.DataFrame, region: str) -> Figure:
    """Differences over means, with the mean difference and the limits in which 95% of new animals lie."""
    figure = Figure((9.6, 3.4), layout="constrained")
    for axes, (priors, title) in zip(
        figure.subplots(1, 2, sharex=True, sharey=True), _TITLES.items(), strict=True
    ):
        own = rows[rows["priors"] == priors]
        mean = (own["Ki_patlak"] + own["Ki_measured"]) / 2
        difference = 100 * (own["Ki_patlak"] - own["Ki_measured"]) / mean
        axes.axhline(0, color="#bbbbbb", linewidth=0.8)
        axes.plot(mean, difference, "o", color="#1f5fa8")
        if (count := len(own)) > 2:
            reach = stdtrit(count - 1, 0.975) * difference.std() * np.sqrt(1 + 1 / count)
            for offset, style in ((0, "-"), (-reach, "--"), (reach, "--")):
                axes.axhline(difference.mean() + offset, color="#555555", linestyle=style, linewidth=1)
        axes.set(title=title, xlabel=f"{region}: mean of the two Ki_patlak [mL/min/mL]")
    figure.axes[0].set_ylabel("No blood less with blood [% of the mean]")
    return figure
