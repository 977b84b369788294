"""FC-DLIF against the baseline in cross-validation."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import stats

from experiments.papers import plots
from experiments.papers.fcdlif.mice import BASELINE, FCDLIF, POPULATION
from experiments.papers.fcdlif.scoring import (
    Forecasts,
    Pairs,
    agreement,
    curve_pairs,
    examples_figure,
    scan_errors,
    scatter_figure,
)
from experiments.papers.page import Claim, Section
from experiments.papers.validation import ALPHA, Validation, compare, weight_count
from petif_jax import metrics

_NETWORKS = (FCDLIF, BASELINE)
_HIGH_SUV = 4.0  # where the paper finds the baseline's bias to change sign


def training_section(trained: Mapping[str, Validation], forecasts: Forecasts) -> Section:
    dataset = trained[FCDLIF].dataset
    config, domain = dataset.network.config, dataset.network.domain
    counts = [weight_count(trained[name].dataset.network) for name in _NETWORKS]
    learned = compare(*(scan_errors(forecasts[name])["mse"] for name in (FCDLIF, POPULATION)))
    claims = [
        Claim(
            "FC-DLIF has 90,124 weights", f"{counts[0]:,}; the baseline {counts[1]:,}", counts[0] == 90_124
        ),
        Claim(
            "It predicts the input function", f"MSE {learned} for the population's mean curve", learned.lower
        ),
    ]
    origins = " or ".join(sorted({item.target for item in dataset.items}))
    augmentation = " and ".join(name for name in ("noise", "flips") if config.options[name]) or "none"
    text = (
        f"{len(dataset.items)} scans of {domain.tracer}, with {origins} blood as the reference, on a grid of "
        f"{'x'.join(map(str, config.options['grid']))}; {config.folds} folds of {config.runs} runs of "
        f"{config.epochs} epochs. FC-DLIF's augmentation: {augmentation}. A prediction is the mean over its "
        "fold's runs, and activity is in SUV. The baseline is built to its published outline and size only. "
        "Tests are paired over scans, so they leave out the luck of training that a fold's scans share."
    )
    figures = {
        "loss": plots.losses_figure({name: trained[name].history for name in _NETWORKS}),
        "examples": examples_figure(forecasts[FCDLIF], FCDLIF),
    }
    return Section("Training", text, claims, {}, figures)


def errors_section(forecasts: Forecasts) -> Section:
    errors = {name: scan_errors(own) for name, own in forecasts.items()}
    ours, theirs = errors[FCDLIF], errors[BASELINE]
    mse, bias = compare(ours["mse"], theirs["mse"]), compare(ours["bias"].abs(), theirs["bias"].abs())
    below = (ours["mse"] < theirs["mse"].median()).mean()
    widths = [np.subtract(*table["mse"].quantile([0.75, 0.25])) for table in (ours, theirs)]
    phases = [f"bias_{phase}" for phase in metrics.PHASES]
    less = int((ours[phases].mean().abs() < theirs[phases].mean().abs()).sum())
    tail = compare(ours["mse_tail"], ours["mse_peak"])
    claims = [
        Claim("Its MSE is lower than the baseline's", str(mse), mse.lower),
        Claim("Close to 75% of its MSEs lie below the baseline's median", f"{below:.0%}", bool(below >= 0.7)),
        Claim(
            "Its MSEs spread less",
            f"interquartile range {widths[0]:.3g} against {widths[1]:.3g}",
            bool(widths[0] < widths[1]),
        ),
        Claim("It is less biased", f"absolute mean bias of a scan {bias}", bias.lower),
        Claim("It is less biased in most phases", f"in {less} of 3", less >= 2),
        Claim(
            "Its errors are smaller in the tail than at the peak",
            f"MSE {tail}; smaller in {(ours['mse_tail'] < ours['mse_peak']).mean():.0%} of scans",
            tail.lower,
        ),
    ]
    scans = pd.concat(errors, names=["model", None]).reset_index(0)
    summary = scans.drop(columns=["scan", "fold"]).groupby("model", sort=False).mean()
    summary.insert(1, "median_mse", scans.groupby("model")["mse"].median())
    figure, (left, right) = plots.panels(2)
    plots.boxes(left, {name: table["mse"] for name, table in errors.items()}, "MSE [SUV\u00b2]")
    plots.boxes(
        right, {name: table["bias"] for name, table in errors.items()}, "Mean bias [SUV]", signed=True
    )
    text = (
        "Boxes span the quartiles, and whiskers the 5th to 95th percentile. The peak ends at 150 s and the "
        "middle phase at 330 s. Close to 75% is read as at least 70%."
    )
    tables = {"errors": summary.reset_index(), "scans": scans}
    return Section("Errors", text, claims, tables, {"boxes": figure, "phases": _phases_figure(forecasts)})


def agreement_section(forecasts: Forecasts) -> Section:
    pairs = curve_pairs(forecasts)
    table, tests = agreement(pairs), frame_tests(forecasts)
    ours, theirs = table.loc[FCDLIF], table.loc[BASELINE]
    error = {name: np.subtract(*pairs[name]) for name in _NETWORKS}
    high = pairs[FCDLIF][1] > _HIGH_SUV
    low_bias, high_bias = (
        {name: metrics.mean_bias(*(side[part] for side in pairs[name])) for name in _NETWORKS}
        for part in (~high, high)
    )
    flagged = tests[tests["p"] < ALPHA]["model"].value_counts()
    straight = {name: stats.probplot(_known(error[name]))[1][2] for name in _NETWORKS}
    claims = [
        Claim(
            "Its r and R\u00b2 are higher than the baseline's",
            f"r {ours['r']:.3f} against {theirs['r']:.3f}; "
            f"R\u00b2 {ours['r_squared']:.3f} against {theirs['r_squared']:.3f}",
            bool(ours["r"] > theirs["r"] and ours["r_squared"] > theirs["r_squared"]),
        ),
        Claim(
            "The baseline is too high below SUV 4 and too low above",
            f"mean bias {low_bias[BASELINE]:+.2f} and {high_bias[BASELINE]:+.2f} SUV",
            high_bias[BASELINE] < 0 < low_bias[BASELINE],
        ),
        Claim(
            "FC-DLIF is less biased in both ranges",
            f"mean bias {low_bias[FCDLIF]:+.2f} and {high_bias[FCDLIF]:+.2f} SUV",
            all(abs(bias[FCDLIF]) < abs(bias[BASELINE]) for bias in (low_bias, high_bias)),
        ),
    ]
    text = (
        "Each point is a frame of a scan, and the solid line is the orthogonal regression. Paired t-tests, "
        f"with no correction for their number, find a bias in {flagged.get(FCDLIF, 0)} of {high.shape[1]} "
        f"frames for FC-DLIF and in {flagged.get(BASELINE, 0)} for the baseline. The Q-Q plot's r is "
        f"{straight[FCDLIF]:.2f} and {straight[BASELINE]:.2f}; normal errors would give 1. The population's "
        "mean curve passes such tests by construction, so they say nothing of accuracy."
    )
    tables = {"agreement": table.reset_index(), "frame_tests": tests}
    figures = {"scatter": scatter_figure(pairs, "[SUV]"), "frame_tests": _tests_figure(pairs, tests)}
    return Section("Agreement with blood", text, claims, tables, figures)


def frame_tests(forecasts: Forecasts) -> pd.DataFrame:
    """Predicted against reference blood in each frame, paired over scans."""
    rows = [
        (model, frame, metrics.mean_bias(*pair), *metrics.paired_t_test(*pair))
        for model, (predicted, reference) in curve_pairs(forecasts).items()
        for frame, pair in enumerate(zip(predicted.T, reference.T, strict=True), 1)
    ]
    return pd.DataFrame(rows, columns=["model", "frame", "bias", "t", "p"])


def _known(values: np.ndarray) -> np.ndarray:
    return values[~np.isnan(values)]


def _phases_figure(forecasts: Forecasts) -> plots.Figure:
    figure, cells = plots.panels(len(metrics.PHASES), height=3)
    phase, pairs = metrics.phase_of(forecasts[FCDLIF][0].frames), curve_pairs(forecasts)
    for index, axes in enumerate(cells):
        errors = {name: np.subtract(*pair)[:, phase == index] for name, pair in pairs.items()}
        plots.boxes(axes, errors, "Error in a frame [SUV]", signed=True)
        axes.set_title(f"{metrics.PHASES[index].capitalize()}: {np.sum(phase == index)} frames")
    return figure


def _tests_figure(pairs: Pairs, tests: pd.DataFrame) -> plots.Figure:
    figure, (quantiles, biases, chances) = plots.panels(3)
    for colour, name in zip(("C0", "C1"), _NETWORKS, strict=True):
        (normal, ordered), (slope, intercept, _) = stats.probplot(_known(np.subtract(*pairs[name])))
        quantiles.plot(normal, ordered, f"{colour}.", markersize=2, label=name)
        quantiles.plot(normal, slope * normal + intercept, colour, linewidth=0.8)
        own = tests[tests["model"] == name]
        biases.plot(own["frame"], own["bias"], f"{colour}.-", linewidth=0.8)
        chances.plot(own["frame"], own["p"].clip(lower=1e-8), f"{colour}.")
    quantiles.set(xlabel="Normal quantile", ylabel="Error [SUV]", title="Q-Q plot")
    quantiles.legend(markerscale=3)
    biases.axhline(0, color="grey", linewidth=0.8)
    biases.set(xlabel="Frame", ylabel="Mean error [SUV]", title="Bias by frame")
    chances.axhline(ALPHA, color="grey", linewidth=0.8, linestyle="--")
    chances.set(xlabel="Frame", ylabel="p, drawn no lower than 1e-8", title="Paired t-tests")
    plots.logarithmic(chances)
    return figure
