"""The LSTM paper's claims about its network, beside the scores."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from experiments.papers import plots
from experiments.papers.lstm.arms import (
    INTERPOLATED,
    PLAIN,
    POPULATION,
    REAL,
    WITH_MIDPOINTS,
    chosen,
    fold_means,
)
from experiments.papers.lstm.targets import Rat
from experiments.papers.page import Claim, Section
from experiments.papers.validation import ALPHA, Comparison, Validation, compare, weight_count
from petif_jax import training
from petif_jax.metrics.curves import best_median_worst
from petif_jax.training.models.network import Network

_MOST_LEVELS = 12
# Each arm's reference and points: first the interpolated arm's, then the plain one's.
_SCORINGS = {
    "as published": (("MCIF", WITH_MIDPOINTS), ("MCIF", REAL)),
    "both with midpoints": (("MCIF", WITH_MIDPOINTS), ("MCIF", WITH_MIDPOINTS)),
    "real frames": (("MCIF", REAL), ("MCIF", REAL)),
    "real frames, blood": (("blood", REAL), ("blood", REAL)),
}


def training_section(arms: Mapping[str, Validation], scores: pd.DataFrame) -> Section:
    dataset = arms[INTERPOLATED].dataset
    config, published = dataset.network.config, training.configure("lstm")
    weights = weight_count(Network(published, dataset.network.domain))
    epochs = arms[INTERPOLATED].history.groupby(["fold", "run"])["epoch"].max()
    learned = compare(*(fold_means(scores, arm)["mse"] for arm in (INTERPOLATED, POPULATION)))
    claims = [
        Claim(
            "The network has 4,013,001 weights",
            f"{weights:,} at the published width; {weight_count(dataset.network):,} in this run",
            weights == 4_013_001,
        ),
        Claim(
            "Early stopping ends training after 350 to 500 epochs",
            f"{epochs.min()} to {epochs.max()} epochs",
            350 <= epochs.median() <= 500 if config == published else None,
        ),
        Claim(
            "The LSTM predicts the MCIF",
            f"MSE {learned} for the population's mean curve",
            learned.lower,
        ),
        Claim("Its MSE is 56.4% below an earlier method's", "that method and its data are not public", None),
    ]
    split = arms[INTERPOLATED].splits[0]
    animals = ":".join(str(len({dataset.items[row].subject for row in part})) for part in split)
    text = (
        f"{config.folds} folds by animal (the first has {animals} for training, validation and test), "
        f"{config.options['units']} units, Adam at {config.learning_rate:g}. The plain arm sees the real "
        "frames. The interpolated arm also sees a midpoint between frames from 10 min on. The population's "
        "mean curve shows what can be had with no network. The table gives the mean and SD over folds."
    )
    keys = ["against", "points", "arm"]
    table = scores.groupby([*keys, "fold"]).mean(numeric_only=True).groupby(keys).agg(
        mse=("mse", "mean"),
        mse_sd=("mse", "std"),
        dtw=("dtw", "mean"),
        dtw_sd=("dtw", "std"),
        absolute_ki_error=("absolute_ki_error", "mean"),
    )  # fmt: skip
    figure = plots.losses_figure({arm: arms[arm].history for arm in (PLAIN, INTERPOLATED)})
    return Section(
        "Training", text, claims, {"scores": table.reset_index(), "scans": scores}, {"loss": figure}
    )


def interpolation_tests(scores: pd.DataFrame) -> dict[tuple[str, str], Comparison]:
    """The interpolated arm against the plain one, by way of scoring and metric."""
    return {
        (scoring, metric): compare(
            fold_means(scores, INTERPOLATED, *first)[metric], fold_means(scores, PLAIN, *second)[metric]
        )
        for scoring, (first, second) in _SCORINGS.items()
        for metric in ("mse", "dtw", "mse_early", "mse_late")
        if first[0] in set(scores["against"])
    }


def interpolation_section(
    arms: Mapping[str, Validation], scores: pd.DataFrame, rats: Sequence[Rat]
) -> Section:
    tests = interpolation_tests(scores)

    def helps(text: str, scoring: str, metric: str = "mse") -> Claim:
        test = tests.get((scoring, metric))
        return Claim(text, f"MSE {test}", test.lower) if test else Claim(text, "no scan has blood", None)

    dtw, early = tests["as published", "dtw"], tests["real frames", "mse_early"]
    diluted = compare(
        *(fold_means(scores, PLAIN, "MCIF", points)["mse"] for points in (WITH_MIDPOINTS, REAL))
    )
    claims = [
        helps(
            "Interpolation lowers the MSE, each arm on its own points (0.0806 against 0.1176)", "as published"
        ),
        helps("It still does with both arms scored on the real frames", "real frames"),
        helps("It still does against blood in place of the MCIF", "real frames, blood"),
        helps("It improves the tail (real frames from 10 min on)", "real frames", "mse_late"),
        Claim("It costs nothing at the peak (before 10 min)", f"MSE {early}", not _higher(early)),
        Claim("It leaves DTW about the same (6.09 against 6.15)", f"DTW {dtw}", not dtw.p < ALPHA),
    ]
    counts = [len(arms[arm].dataset.items[0].encoded.position) for arm in (PLAIN, INTERPOLATED)]
    text = (
        f"The paper scores each arm on its own points, here {counts[0]} and {counts[1]}. The added points "
        "lie in the tail, where errors are small, so they lower a mean whatever the network does. Adding "
        f"midpoints to the plain arm's own output gives an MSE of {diluted}. Tests are paired over folds. A "
        "claim of no difference holds unless a test finds one."
    )
    table = pd.DataFrame(
        [(*key, *test) for key, test in tests.items()],
        columns=["scoring", "metric", INTERPOLATED, PLAIN, "p"],
    )
    figures = {"examples": _examples(arms, scores, rats), "boxes": _boxes(scores)}
    return Section("Does interpolation help?", text, claims, {"interpolation": table}, figures)


def groups_section(scores: pd.DataFrame, rats: Sequence[Rat]) -> Section:
    claim = "The LSTM works across strains, ages and scanners"
    errors = pd.DataFrame({arm: chosen(scores, arm)["mse"].to_numpy() for arm in (INTERPOLATED, POPULATION)})
    rows = [
        (name, level, len(own), *own.mean())
        for name, column in pd.DataFrame([rat.example.groups or {} for rat in rats]).items()
        if 1 < column.nunique() <= _MOST_LEVELS
        for level, own in errors.groupby(column, sort=False)
    ]
    if not rows:
        return Section("Groups", "The study has no groups.", [Claim(claim, "the study has no groups", None)])
    table = pd.DataFrame(rows, columns=["group", "level", "scans", *errors])
    better = table[INTERPOLATED] < table[POPULATION]
    measured = (
        f"MSE from {table[INTERPOLATED].min():.3g} to {table[INTERPOLATED].max():.3g}, and below the "
        f"population's in {better.sum()} of {len(table)} groups"
    )
    text = "MSE against the MCIF on the real frames. The claim holds if the LSTM is ahead in every group."
    return Section("Groups", text, [Claim(claim, measured, bool(better.all()))], {"groups": table})


def _higher(test: Comparison) -> bool:
    return test.first > test.second and test.p < ALPHA


def _examples(arms: Mapping[str, Validation], scores: pd.DataFrame, rats: Sequence[Rat]) -> plots.Figure:
    shown = best_median_worst(chosen(scores, INTERPOLATED)["mse"].to_numpy())
    figure, cells = plots.panels(3, 2, height=2.9)
    for whole, tail, (rank, row) in zip(cells[:3], cells[3:], shown.items(), strict=True):
        rat = rats[row]
        lines = {"MCIF": (rat.example.scan.frames, rat.example.blood / rat.peak, "C3.-")}
        if not np.isnan(rat.blood).all():
            lines["blood"] = rat.example.scan.frames, rat.blood / rat.peak, "k-"
        for arm, style in ((PLAIN, "C1.--"), (INTERPOLATED, "C0.--")):
            _, model, item = list(arms[arm].tested())[row]
            lines[arm] = item.encoded.frames, model.outputs(item.encoded).mean(0), style
        for label, (frames, values, style) in lines.items():
            plots.curve(whole, frames, values, style, label)
            late = frames.middle > 300
            tail.plot(frames.middle[late] / 60, values[late], style, linewidth=1, markersize=3)
        whole.set_title(f"{rank}: {rat.example.name}")
        tail.set(xlabel="Time [min]", title="Its tail")
    for axes in cells[::3]:
        axes.set_ylabel("Activity over the LV peak")
    cells[0].legend()
    return figure


def _boxes(scores: pd.DataFrame) -> plots.Figure:
    references = scores["against"].unique()
    figure, cells = plots.panels(2, len(references), height=2.9)
    for pair, against in zip(cells.reshape(-1, 2), references, strict=True):
        for axes, metric in zip(pair, ("mse", "dtw"), strict=True):
            groups = {arm: chosen(scores, arm, against)[metric] for arm in (PLAIN, INTERPOLATED, POPULATION)}
            plots.boxes(axes, groups, metric.upper())
            axes.set_title(f"Against {against}, on the real frames")
    return figure
