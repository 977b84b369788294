"""Virtual mice and rats, and the designs of the two papers' studies."""

from typing import Any, NamedTuple

import numpy as np

from petif_jax.errors import InputError
from petif_jax.frames import MOUSE_SCHEDULE, RAT_SCHEDULE, Frames, parse_frames
from petif_jax.scan import SIMULATED, Acquisition

RAT_AGES = (1, 2, 3, 5, 9, 12, 18)  # months


class Scanner(NamedTuple):
    fwhm: tuple[float, float]  # mm; the range over its field of view and reconstructions
    sensitivity: float


SCANNERS = {
    "LabPET8": Scanner((1.0, 1.7), 1.0),
    "microPET": Scanner((1.3, 1.9), 1.0),
    "Albira": Scanner((1.7, 2.5), 0.6),
}


class Animal(NamedTuple):
    """One animal on the day of one scan."""

    scan: str
    subject: str
    species: str
    strain: str
    age: int  # months
    scanner: str
    fasted: bool
    weight: float  # g
    dose: float  # MBq
    glucose: float  # mmol/L
    myocardial_ki: float  # mL/min/mL, for FDG

    @property
    def frames(self) -> Frames:
        return parse_frames(MOUSE_SCHEDULE if self.species == "mouse" else RAT_SCHEDULE)


def scan_fields(animal: Animal, tracer: str) -> dict[str, Any]:
    """What every simulated `Scan` says of itself."""
    acquisition = Acquisition(tracer=tracer, decay_corrected=True, dose=animal.dose, weight=animal.weight)
    return {"unit": "SUV", "to_suv": 1.0, "acquisition": acquisition, "notes": (SIMULATED,)}


def draw_animals(
    rng: np.random.Generator, species: str, subjects: int, *, longitudinal: bool = False
) -> list[Animal]:
    """One scan of each subject; a third are fasted. `longitudinal` scans each rat at all seven ages."""
    if species == "mouse":
        return [_mouse(rng, index) for index in range(subjects)]
    if species == "rat":
        return [
            _rat(rng, index, age)
            for index in range(subjects)
            for age in (RAT_AGES if longitudinal else [RAT_AGES[index % len(RAT_AGES)]])
        ]
    raise InputError(f"only a mouse or a rat can be simulated, not {species!r}")


def _mouse(rng: np.random.Generator, index: int) -> Animal:
    name, fasted = f"mouse-{index + 1:03d}", index % 3 == 2
    ki = np.clip((0.033 if fasted else 0.134) * rng.lognormal(0, 0.55), 0.005, 0.45)
    strain = ("BALB/c", "C57BL/6")[index % 2]
    weight, dose, glucose = rng.uniform(18, 32), rng.uniform(6, 18), _glucose(rng, fasted)
    return Animal(name, name, "mouse", strain, 3, "LabPET8", fasted, weight, dose, glucose, float(ki))


def _rat(rng: np.random.Generator, index: int, age: int) -> Animal:
    subject, fasted = f"rat-{index + 1:03d}", index % 3 == 2
    strain, scanner = ("WKY", "SHR")[index % 2], ("microPET", "Albira")[index // 2 % 2]
    hypertensive = 1.8 if strain == "SHR" and age >= 2 else 1.0
    ki = np.clip((0.015 if fasted else 0.05) * hypertensive * rng.lognormal(0, 0.55), 0.005, 0.2)
    weight = (430 - 480 * np.exp(-age / 3)) * rng.lognormal(0, 0.08)
    dose, glucose = rng.uniform(12, 37), _glucose(rng, fasted)
    scan = f"{subject}_month-{age:02d}"
    return Animal(scan, subject, "rat", strain, age, scanner, fasted, weight, dose, glucose, float(ki))


def _glucose(rng: np.random.Generator, fasted: bool) -> float:
    return (5.5 if fasted else 8.5) * rng.lognormal(0, 0.15)
