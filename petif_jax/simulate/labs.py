"""Labs whose scanner, regions and animals differ from the usual, and regions other than the heart's."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.signal import lfilter

from petif_jax.simulate.animals import SCANNERS, Animal
from petif_jax.simulate.curves import SimulatedCurves, counted, simulate_curves
from petif_jax.simulate.heart_regions import Habit
from petif_jax.simulate.physiology import STEP, Course


class Lab(NamedTuple):
    """The default is a lab that suits the default priors."""

    heart_scale: float = 1.0  # on both of the heart's curves, as from errors in scatter or attenuation
    clearance: float = 1.0  # as in `Course`
    habit: Habit | None = None
    scanner: str | None = None


def draw_lab(rng: np.random.Generator) -> Lab:
    habit = Habit(np.exp(rng.uniform(np.log(0.06), np.log(1.1))), rng.uniform(0.4, 1.4))
    return Lab(rng.uniform(0.68, 1.05), rng.lognormal(0, 0.5), habit, str(rng.choice(list(SCANNERS))))


def scan_in_lab(
    rng: np.random.Generator, animal: Animal, lab: Lab, missed_share: float = 0.0, **options: Any
) -> SimulatedCurves:
    """`options` are those of `simulate_curves`."""
    animal = animal._replace(scanner=lab.scanner or animal.scanner)
    course = Course(missed_share=missed_share, clearance=lab.clearance)
    made = simulate_curves(rng, animal, course=course, habit=lab.habit, **options)
    scale = np.where(np.isin(made.scan.regions, ("LV", "Myocardium")), lab.heart_scale, 1)
    return made._replace(scan=replace(made.scan, values=scale[:, None] * made.scan.values))


def with_tumour_and_vein(rng: np.random.Generator, made: SimulatedCurves) -> SimulatedCurves:
    """Adds the curves "Vena cava" and "Tumour". The tumour is too small to change the blood."""
    scan, true = made.scan, made.physiology.curves
    k1, k2, k3 = np.exp(rng.uniform(np.log((0.08, 0.15, 0.03)), np.log((0.3, 0.5, 0.15))))
    kept = np.exp(-(k2 + k3) * STEP / 60)
    free = lfilter([k1 * (1 - kept) / (k2 + k3)], [1, -kept], true["plasma"])
    tumour = free + k3 * np.cumsum(free) * STEP / 60 + 0.04 * true["blood"]

    # The dose comes from the tail, and has not yet mixed with the blood from the head.
    vein = true["rv"] + rng.uniform(0.5, 2) * np.maximum(true["rv"] - true["blood"], 0)
    recovery = rng.uniform(0.2, 0.5) if made.animal.species == "mouse" else rng.uniform(0.35, 0.7)
    around = rng.dirichlet((1, 0.5, 1.5, 2)) @ [true[organ] for organ in ("liver", "kidney", "gut", "muscle")]
    added = made.physiology._replace(
        curves={"Vena cava": recovery * vein + (1 - recovery) * around, "Tumour": tumour}
    )
    clean = np.array([added.frame_means(name, scan.frames) for name in added.curves])
    values = np.vstack([scan.values, counted(rng, clean, np.array([0.7, 15.0]), made.animal, scan.frames)])
    return made._replace(scan=replace(scan, regions=(*scan.regions, *added.curves), values=values))
