"""What goes wrong in a lab, each as a simulated scan with what the lab would hand to `quantify`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from petif_jax.frames import Frames
from petif_jax.scan import Blood, Curves
from petif_jax.simulate.animals import Animal
from petif_jax.simulate.curves import SimulatedCurves, simulate_curves
from petif_jax.simulate.physiology import Course
from petif_jax.simulate.truth import late_sample, true_blood
from petif_jax.tracer import F18_HALF_LIFE


class Case(NamedTuple):
    truth: SimulatedCurves  # what a faultless record of this animal would hold
    scan: Curves
    arguments: dict[str, Any]  # for `quantify`


Mishap = Callable[[np.random.Generator, Animal], Case]


def _as_simulated(rng: np.random.Generator, animal: Animal, **scan: Any) -> Case:
    made = simulate_curves(rng, animal, **scan)
    return Case(made, made.scan, {"species": animal.species})


def _scaled(blood: Blood, factor: float) -> Blood:
    return replace(blood, whole_blood=factor * blood.values)


def _sampled(rng: np.random.Generator, animal: Animal, factor: float) -> Case:
    made, scan, arguments = _as_simulated(rng, animal)
    return Case(
        made, scan, arguments | {"samples": _scaled(late_sample(rng, made.physiology, scan.frames), factor)}
    )


def _measured(rng: np.random.Generator, animal: Animal, factor: float) -> Case:
    made, scan, arguments = _as_simulated(rng, animal)
    return Case(
        made, scan, arguments | {"method": "measured", "blood": _scaled(true_blood(made.physiology), factor)}
    )


def _decayed(rng: np.random.Generator, animal: Animal, power: float) -> Case:
    made, scan, arguments = _as_simulated(rng, animal)
    return Case(made, _with_decay(scan, power), arguments)


def _measured_and_decayed(rng: np.random.Generator, animal: Animal) -> Case:
    case = _measured(rng, animal, factor=1.0)
    return case._replace(scan=_with_decay(case.scan, 1))


def _with_decay(scan: Curves, power: float) -> Curves:
    return replace(scan, values=scan.values * 0.5 ** (power * scan.frames.middle / F18_HALF_LIFE))


def _started_late(rng: np.random.Generator, animal: Animal) -> Case:
    """The usual frames begin 60 s after the injection is due."""
    usual = animal.frames
    due = usual.end[0] if usual.duration[0] >= 20 else 0.0
    before = Frames(np.zeros(1), np.array([due or 1.0]))
    frames = Frames(*(np.append(first, rest + due + 60) for first, rest in zip(before, usual, strict=True)))
    made, scan, arguments = _as_simulated(rng, animal, frames=frames)
    shown = replace(scan, frames=Frames(frames.start[1:], frames.end[1:]), values=scan.values[:, 1:])
    return Case(made._replace(scan=shown), replace(shown, frames=usual), arguments)


def _glucose_load(rng: np.random.Generator, animal: Animal) -> Case:
    insulin = rng.choice([1.0, 6.0])  # none, as in diabetes; or enough to outdo the competition
    return _as_simulated(rng, animal, course=Course(glucose_load=1200, insulin_response=insulin))


def _missed_vein(rng: np.random.Generator, animal: Animal) -> Case:
    course = Course(missed_share=rng.uniform(0.3, 0.7), absorption=rng.uniform(400, 1800))
    return _as_simulated(rng, animal, course=course)


def _empty_frame(rng: np.random.Generator, animal: Animal) -> Case:
    made, scan, arguments = _as_simulated(rng, animal)
    kept = np.arange(len(scan.frames.start)) != rng.choice(np.flatnonzero(scan.frames.start > 60))
    rest = replace(scan, frames=Frames(*(edge[kept] for edge in scan.frames)), values=scan.values[:, kept])
    return Case(made._replace(scan=rest), replace(scan, values=scan.values * kept), arguments)


def _wrong_species(rng: np.random.Generator, animal: Animal) -> Case:
    """With no weight, which would give it away."""
    made, scan, _ = _as_simulated(rng, animal)
    unweighed = replace(scan, acquisition=replace(scan.acquisition, weight=None))
    return Case(made, unweighed, {"species": "rat" if animal.species == "mouse" else "mouse"})


MISHAPS: dict[str, Mishap] = {
    "none": _as_simulated,
    "none, one sample": partial(_sampled, factor=1.0),
    "none, measured blood": partial(_measured, factor=1.0),
    "sample at 0.55": partial(_sampled, factor=0.55),
    "sample at 1.5": partial(_sampled, factor=1.5),
    "sample counted an hour late": partial(_sampled, factor=0.5 ** (3600 / F18_HALF_LIFE)),
    "measured blood at 0.72": partial(_measured, factor=0.72),
    "never decay-corrected": partial(_decayed, power=1),
    "never decay-corrected, measured blood": _measured_and_decayed,
    "decay-corrected twice": partial(_decayed, power=-1),
    "started 60 s late": _started_late,
    "glucose load at 20 min": _glucose_load,
    "death at 25 min": partial(_as_simulated, course=Course(death=1500)),
    "partly missed vein": _missed_vein,
    "empty frame": _empty_frame,
    "wrong species": _wrong_species,
    "intraperitoneal dose": partial(_as_simulated, course=Course(missed_share=1.0, absorption=400)),
}
