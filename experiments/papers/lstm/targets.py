"""The rats' curves, and the fitted MCIFs that the network learns."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import numpy as np
import pandas as pd
from tqdm import tqdm

from experiments.papers import plots
from experiments.papers.command import Request
from experiments.papers.page import Claim, Section
from experiments.papers.validation import compare
from petif_jax import metrics, training
from petif_jax.cli.messages import complain
from petif_jax.errors import naming
from petif_jax.frames import Frames
from petif_jax.kinetics.inputs import Feng, feng_term_means
from petif_jax.mcif import fit_mcif, fit_paper
from petif_jax.metrics.curves import best_median_worst
from petif_jax.scan import Curves

_term_means = jax.jit(feng_term_means)
_CORRECTS = "The MCIF is closer to blood than the LV curve is"


class Target(NamedTuple):
    fit: Callable[[Curves, str], np.ndarray]  # from a scan and its species to blood in each frame
    description: str


class Rat(NamedTuple):
    """One scan."""

    example: training.Example  # its `blood` is the MCIF
    blood: np.ndarray  # true or measured; NaN where there is none
    inputs: np.ndarray  # (frames, 2): LV and myocardium over `peak`
    peak: float  # the LV's, by which the paper divides every curve


def read_rats(request: Request) -> list[Rat]:
    if request.study:
        examples = training.study_examples(request.study, species=request.species, curves=True, warn=complain)
    else:
        examples = training.simulated_examples("rat", request.settings["rats"], longitudinal=True)
    config, rats = training.configure("lstm", interpolate=False), []
    fit = TARGETS[request.settings["targets"]].fit
    for example in tqdm(examples, desc="fitting MCIFs", unit="scan", delay=2, mininterval=1, disable=None):
        item = training.prepare([example], config, species=request.species).items[0]
        assert isinstance(example.scan, Curves)
        with naming(example.scan.source):
            mcif = fit(example.scan, request.species)
        blood = np.where(example.target == "MCIF", np.nan, example.blood)
        fitted = example._replace(blood=mcif, target="MCIF")
        rats.append(Rat(fitted, blood, item.encoded.values, item.encoded.scale))
    return rats


def published_mcif(curves: Curves, species: str) -> np.ndarray:
    """The mean in each frame of the input that the paper's dual-output model fits."""
    parameters = fit_paper(curves, species).parameters
    return feng_on_frames(Feng(*(parameters[name] for name in Feng._fields)), curves.frames)


def feng_on_frames(feng: Feng, frames: Frames) -> np.ndarray:
    # Every other interval is the gap between two frames.
    means = np.asarray(_term_means(feng.rates, feng.tau, np.ravel(frames, "F")), float)[:, ::2]
    return np.asarray(feng.amplitudes) @ means


TARGETS = {
    "mcif-paper": Target(
        published_mcif, "the paper's 15-parameter model within fixed bounds; its authors set theirs by hand"
    ),
    "mcif": Target(
        lambda curves, species: fit_mcif(curves, species).whole_blood,
        "petif's default model, which has priors and is not the paper's",
    ),
}


def targets_section(rats: Sequence[Rat], request: Request) -> Section:
    text = (
        f"Each of the {len(rats)} scans is fitted with {TARGETS[request.settings['targets']].description}. "
        "Every curve here and below is divided by its scan's LV peak. The Ki error is that of a standard "
        "tissue driven by the blood. The test is paired over animals."
    )
    errors = _errors(rats, request.species)
    if errors.empty:
        figures = {"targets": _figure({f"Example {i + 1}": rat for i, rat in enumerate(rats[:3])})}
        return Section("MCIF targets", text, [Claim(_CORRECTS, "no scan has blood", None)], {}, figures)
    by_animal = errors.pivot_table("mse", "subject", "curve")
    corrected = compare(by_animal["MCIF"], by_animal["LV"])
    summary = errors.groupby("curve", as_index=False).agg(
        mse=("mse", "mean"),
        median_ki_error=("ki_error", "median"),
        median_absolute_ki_error=("ki_error", lambda error: error.abs().median()),
    )
    ki = summary.set_index("curve")["median_absolute_ki_error"]
    measured = f"MSE against blood {corrected}; median Ki error {ki['MCIF']:.0%} against {ki['LV']:.0%}"
    fits = errors[errors["curve"] == "MCIF"]
    shown = best_median_worst(fits["mse"].to_numpy())
    figures = {"targets": _figure({rank: rats[fits["row"].iloc[at]] for rank, at in shown.items()})}
    return Section(
        "MCIF targets", text, [Claim(_CORRECTS, measured, corrected.lower)], {"targets": summary}, figures
    )


def _errors(rats: Sequence[Rat], species: str) -> pd.DataFrame:
    rows = []
    for row, rat in enumerate(rats):
        if np.isnan(rat.blood).all():
            continue
        blood, frames = rat.blood / rat.peak, rat.example.scan.frames
        ratio = rat.example.scan.tracer.plasma_ratio(species)
        for name, values in {"LV": rat.inputs[:, 0], "MCIF": rat.example.blood / rat.peak}.items():
            ki_error = metrics.ki_error(values, blood, frames, plasma_ratio=ratio)
            rows.append((row, rat.example.subject, name, metrics.mse(values, blood), ki_error))
    return pd.DataFrame(rows, columns=["row", "subject", "curve", "mse", "ki_error"])


def _figure(rats: dict[str, Rat]) -> plots.Figure:
    figure, cells = plots.panels(len(rats))
    for axes, (rank, rat) in zip(cells, rats.items(), strict=True):
        frames = rat.example.scan.frames
        plots.curve(axes, frames, rat.inputs[:, 0], "C0.:", "LV (IDIF)")
        plots.curve(axes, frames, rat.inputs[:, 1], "C2.:", "myocardium")
        plots.curve(axes, frames, rat.example.blood / rat.peak, "C3.-", "MCIF")
        if not np.isnan(rat.blood).all():
            plots.curve(axes, frames, rat.blood / rat.peak, "k-", "blood")
        axes.set_title(f"{rank}: {rat.example.name}")
    cells[0].set_ylabel("Activity over the LV peak")
    figure.legend(*cells[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure
