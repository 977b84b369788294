"""Simulated animals with their truth, models that are trained once, and their scores through `quantify`."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

from experiments.learned.pretraining import as_example, draw_imaging
from petif_jax import training
from petif_jax.cohort.calibration import Cannulated, calibrate
from petif_jax.errors import InputError
from petif_jax.quantify import Settings, quantify
from petif_jax.quantify.evidence import gather_evidence
from petif_jax.quantify.inputs.curves import from_frames
from petif_jax.quantify.tables import fit_kinetics
from petif_jax.scan import Blood, Curves
from petif_jax.simulate.animals import draw_animals
from petif_jax.simulate.images import simulate_image
from petif_jax.simulate.labs import Lab, scan_in_lab
from petif_jax.simulate.truth import true_ki
from petif_jax.training.config import Config

SEED = 4041  # no setting or limit was chosen on its animals
USUAL_LAB = Lab()
QUIET = training.Execution(quiet=True)
_VOXEL = {"mouse": 1.2, "rat": 2.4}  # mm


class Places(NamedTuple):
    workdir: Path
    data: Path | None  # holds human-fdg/ and mouse-m3/


class Case(NamedTuple):
    """One simulated animal."""

    species: str
    example: training.Example  # of its curves, or of its image
    curves: Curves
    ki: float  # the myocardial curve's Patlak slope against the true plasma


def cases(
    species: str, count: int, seed: int, *, lab: Lab = USUAL_LAB, images: bool = False
) -> Iterator[Case]:
    for index, animal in enumerate(draw_animals(np.random.default_rng(seed), species, count)):
        # Both simulators draw the physiology first, so one seed gives them the same blood.
        stream = partial(np.random.default_rng, [seed, index + 1])
        made = scan_in_lab(stream(), animal, lab)
        example = as_example(made)
        if images:
            imaging = draw_imaging(np.random.default_rng([seed, index + 1, 1]))
            example = as_example(
                simulate_image(stream(), animal, voxel_size=[_VOXEL[species]] * 3, **imaging)
            )
        yield Case(species, example, made.scan, true_ki(made.physiology, made.scan)["Ki_patlak"])


def trained_once(
    folder: Path, examples: Iterable[training.Example], config: Config, species: str, init: str | None = None
) -> Path:
    if not (folder / "model.json").exists():
        dataset, start = training.prepare(examples, config, species=species), init and training.restore(init)
        training.train(dataset, folder, init=start or None, execution=QUIET)
        if len(list(folder.parent.iterdir())) % 20 == 0:
            jax.clear_caches()  # the compiled steps of some forty models exhaust a process's memory maps
    return folder


def fitted_arms(animals: Sequence[Case], checkpoint: Path) -> dict[str, dict[str, Any]]:
    """Arguments for `quantify`. The fit is calibrated on the `animals` that trained the model."""
    settings, scans = Settings(species=animals[0].species), {}
    for case in animals:
        start, end = case.curves.frames
        blood = Blood(start=start, end=end, unit=case.curves.unit, whole_blood=case.example.blood)
        evidence, _ = gather_evidence(case.curves, settings, blood=blood)
        scans[case.example.name] = Cannulated(case.example.subject, evidence)
    lab = {"calibration": calibrate(scans, settings.species).calibration}
    return {"mcif": {}, "calibrated": lab, "blend": lab | {"method": "blend", "checkpoint": checkpoint}}


def score(animals: Iterable[Case], **settings: Any) -> dict[str, float]:
    """The myocardial curve's Ki. `settings` are those of `quantify`."""
    return summary([_against_truth(case, settings) for case in animals])


def _against_truth(case: Case, settings: dict[str, Any]) -> dict[str, float]:
    """A model alone takes the case's example, which may be an image, and the curves get its input."""
    run = partial(quantify, case.curves, species=case.species, kinetics=["patlak"])
    insist = settings.get("insist", False)
    try:
        if "checkpoint" in settings and "method" not in settings:
            model, evidence = training.restore_once(settings["checkpoint"]), run(method="idif").evidence
            predicted = model.predict(case.example.scan, species=case.species, insist=insist)
            fits = fit_kinetics(evidence, from_frames(evidence, predicted.whole_blood, predicted.draws))
        else:
            fits = run(**settings).fits
    except InputError:
        return {"refused": 1}
    row = fits.table.set_index("region").loc["Myocardium"]
    return judged(row, case.ki, fits.means.whole_blood[0] - case.example.blood)


def judged(row: pd.Series, ki: float, blood_error: np.ndarray) -> dict[str, float]:
    low, high = row["Ki_patlak_low"], row["Ki_patlak_high"]
    return {
        "MSE": np.nanmean(blood_error**2),
        "Ki error": row["Ki_patlak"] / ki - 1,
        "width": (high - low) / ki,
        "covered": float(low <= ki <= high) if np.isfinite(low) else np.nan,
        "refused": 0,
    }


def summary(rows: list[dict[str, float]]) -> dict[str, float]:
    """Medians, in which a refused scan counts as an infinite error. Coverage is of the intervals given."""
    table = pd.DataFrame(rows)
    errors = table.filter(regex="MSE|error").abs().fillna(np.inf).median()
    widths, shares = table.filter(like="width").median(), table.filter(regex="covered|refused").mean()
    return {**errors, **widths, **shares}
