"""The true activity in a virtual animal's blood and organs.

Blood is not a formula here. The dose circulates through heart, lungs and organs, which take it up and
excrete it, so the curve has a first pass, recirculation and a tail that no fitted model shares.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import expm

from petif_jax.errors import InputError
from petif_jax.frames import Frames
from petif_jax.kinetics.plasma import plasma_over_blood
from petif_jax.simulate.animals import Animal
from petif_jax.tracer import find_tracer

STEP = 0.5  # seconds
TRACERS = ("FDG", "FDOPA", "PSMA")

# K1 [mL/min/mL], k2, k3, k4 [1/min] and vB are drawn log-uniformly between these; k3 is for FDG.
_RANGES = {
    "myocardium": ((0.3, 1.0), (0.3, 1.5), (0.1, 0.1), (0.0003, 0.01), (0.06, 0.15)),
    "brain": ((0.12, 0.32), (0.3, 0.65), (0.035, 0.1), (0.008, 0.04), (0.02, 0.05)),
    "liver": ((0.45, 1.3), (0.8, 1.6), (0.005, 0.035), (0.003, 0.025), (0.12, 0.28)),
    "muscle": ((0.02, 0.08), (0.15, 0.4), (0.01, 0.05), (0.001, 0.01), (0.01, 0.04)),
    "lung": ((0.05, 0.2), (0.4, 1.0), (0.02, 0.06), (0.001, 0.01), (0.15, 0.3)),
    "kidney": ((0.6, 1.5), (0.4, 1.2), (0.005, 0.03), (0.002, 0.02), (0.1, 0.25)),
    "gut": ((0.15, 0.45), (0.5, 1.1), (0.025, 0.09), (0.002, 0.015), (0.04, 0.1)),
    "rest": ((0.03, 0.11), (0.2, 0.45), (0.015, 0.06), (0.002, 0.015), (0.02, 0.04)),
}
ORGANS = tuple(_RANGES)
_BODY = [ORGANS.index(organ) for organ in ("muscle", "gut", "rest")]
_BODY_FRACTION = np.array([0.005, 0.015, 0.05, 0.4, 0.01, 0.015, 0.08, 0.35])
# Factors on K1, k2, k3 and k4 that make a tracer unlike FDG, and on its renal clearance.
_OTHER_TRACERS: dict[str, tuple[dict[str, tuple[float, ...]], float]] = {
    "FDOPA": ({"myocardium": (0.4, 1, 0.03, 3), "brain": (0.25, 0.3, 0.15, 1), "liver": (0.8, 0.5, 2, 2),
               "kidney": (1.3, 0.5, 4, 1), "muscle": (2, 0.6, 0.2, 3), "rest": (1, 0.7, 0.3, 3)}, 3.0),
    "PSMA": ({"myocardium": (0.15, 1, 0.01, 1), "brain": (0.01, 1, 0.05, 1), "liver": (0.3, 1, 0.3, 1),
              "kidney": (1, 0.4, 25, 0.1), "muscle": (0.5, 1, 0.05, 1), "gut": (0.3, 1, 0.1, 1),
              "rest": (0.5, 1, 0.05, 1)}, 2.0),
}  # fmt: skip
_VEINS, _RV, _LUNG_BLOOD, _LV, _PORTAL, _URINE = 2, 3, 4, 6, 7, 8  # 0 to 2 and 4 to 5 are chains
_FREE = 9 + np.arange(len(ORGANS))
_BOUND = _FREE + len(ORGANS)


class Course(NamedTuple):
    """How an animal and its scan depart from the usual. Times are seconds from the start of the scan."""

    missed_share: float = 0.0  # of the dose; it is left beside the vein or in the peritoneum
    absorption: float = 900.0  # the half-life of that depot
    glucose_load: float = np.inf
    insulin_response: float = 1.0  # the factor that it brings on k3 of heart, muscle and fat
    death: float = np.inf
    clearance: float = 1.0  # a factor on the kidneys' clearance and on uptake outside heart, brain and liver


class Physiology(NamedTuple):
    """Curves in SUV with no blur or noise, each the mean over a step of `STEP` seconds from time zero."""

    curves: dict[str, np.ndarray]  # blood (arterial), plasma, rv, bladder, and `ORGANS` with their own blood
    rates: dict[str, np.ndarray]  # K1, k2, k3, k4 and vB of each organ
    injection_time: float  # seconds after the scan's start
    injection_duration: float

    def frame_means(self, name: str, frames: Frames) -> np.ndarray:
        area = np.append(0.0, np.cumsum(self.curves[name])) * STEP
        edges = np.arange(area.size) * STEP
        return (np.interp(frames.end, edges, area) - np.interp(frames.start, edges, area)) / frames.duration


def draw_physiology(
    rng: np.random.Generator,
    animal: Animal,
    frames: Frames,
    *,
    tracer: str = "FDG",
    course: Course | None = None,
) -> Physiology:
    """Draws rate constants, circulation and an injection, and follows the dose to the last frame's end."""
    if tracer not in TRACERS:
        raise InputError(f"cannot simulate {tracer!r}; choose one of {', '.join(TRACERS)}")
    rates, clearance = _draw_rates(rng, animal, tracer)
    course = course or Course()
    rates[_BODY, 2] *= course.clearance
    clearance *= course.clearance
    flow, volumes = _draw_circulation(rng, animal)
    # A long first frame is a baseline: the injection follows it.
    baseline = frames.end[0] if frames.duration[0] >= 20 else 0.0
    if frames.end[-1] < baseline + 15:
        raise InputError(f"the frames must go on for 15 s past {baseline:g} s, when the injection is due")
    onset, duration = baseline + rng.uniform(0, 10), rng.uniform(5, 40)
    time = (np.arange(int(np.ceil(frames.end[-1] / STEP))) + 0.5) * STEP
    plasma_ratio = plasma_over_blood(find_tracer(tracer).plasma_ratio(animal.species), time - onset)
    inflow = _draw_injection(rng, time - onset, duration) / volumes[0]
    absorbed = np.diff(0.5 ** (np.maximum(time - onset, 0) / course.absorption), prepend=1)
    inflow = (1 - course.missed_share) * inflow - course.missed_share * inflow.sum() * absorbed

    states = np.zeros((time.size, _BOUND[-1] + 1))
    state, portal_share = states[0].copy(), rng.uniform(0.65, 0.85)
    for step in range(time.size):
        if time[step] > course.death:
            states[step:] = state
            break
        if step % (8 if time[step] < 600 else 120) == 0:  # the plasma ratio changes slowly
            now = _after_load(rates, course, time[step])
            system = _system(now, clearance, flow, volumes, portal_share, plasma_ratio[step])
            advance = expm(system * STEP / 60)
        state[0] += inflow[step]
        states[step] = state = advance @ state

    blood, portal, rv = states[:, _LV], states[:, _PORTAL], states[:, _RV]
    curves = {"blood": blood, "plasma": blood * plasma_ratio, "rv": rv, "bladder": states[:, _URINE] / 0.01}
    own_blood = {"liver": portal_share * portal + (1 - portal_share) * blood, "lung": states[:, _LUNG_BLOOD]}
    for index, organ in enumerate(ORGANS):
        tissue, vb = states[:, _FREE[index]] + states[:, _BOUND[index]], rates[index, 4]
        curves[organ] = (1 - vb) * tissue + vb * own_blood.get(organ, blood)
    return Physiology(curves, dict(zip(ORGANS, rates, strict=True)), float(onset), float(duration))


def _draw_rates(rng: np.random.Generator, animal: Animal, tracer: str) -> tuple[np.ndarray, float]:
    low, high = np.log(np.array(list(_RANGES.values()))).transpose(2, 0, 1)
    rates = np.exp(rng.uniform(low, high))
    heart = rates[0]
    heart[0] = max(heart[0], 1.6 * animal.myocardial_ki)  # uptake cannot exceed delivery
    heart[2] = heart[1] * animal.myocardial_ki / (heart[0] - animal.myocardial_ki)
    rates[_BODY, 2] *= (0.7 if animal.fasted else 1.3) * rng.lognormal(0, 0.3)  # insulin acts on all of them
    rates[_BODY, :2] *= rng.lognormal(-0.3, 0.55, (3, 1))  # anaesthesia and warmth set their perfusion
    rates[_BODY, 0] *= rng.lognormal(0.1, 0.25)
    clearance = 0.006 * rng.lognormal(0, 0.55)  # mL/min of plasma for each gram of animal
    if animal.species == "rat":
        rates[1:, :4] *= 0.7  # a larger animal is slower
        clearance *= 0.6
    factors, faster = _OTHER_TRACERS.get(tracer, ({}, 1.0))
    for organ, factor in factors.items():
        rates[ORGANS.index(organ), :4] *= factor
    return rates, clearance * faster


def _after_load(rates: np.ndarray, course: Course, time: float) -> np.ndarray:
    """Over three minutes, glucose comes to compete with FDG in every organ, and insulin to act on some."""
    factors = np.ones_like(rates)
    factors[:, 2] = 0.4
    factors[[ORGANS.index("myocardium"), *_BODY], 2] *= course.insulin_response
    return rates * factors ** np.clip((time - course.glucose_load) / 180, 0, 1)


def _draw_circulation(rng: np.random.Generator, animal: Animal) -> tuple[float, np.ndarray]:
    """Cardiac output [mL/min/g] and the volumes [mL/g] of veins, right heart, lungs and left heart."""
    flow = 0.6 * (animal.weight / 25) ** -0.25 * rng.lognormal(0, 0.2)
    shares = np.array([0.08, 0.33, 0.33, 0.05, 0.06, 0.06, 0.09])
    return flow, rng.uniform(0.06, 0.085) * shares


def _draw_injection(rng: np.random.Generator, elapsed: np.ndarray, duration: float) -> np.ndarray:
    """The share of the dose given in each step: by pump, by hand, or by pump with a later flush."""
    progress = elapsed / duration
    pump = ((progress > 0) & (progress <= 1)).astype(float)
    inside = np.clip(progress, 0, 1)
    hand = pump * inside ** rng.uniform(0.3, 2) * (1 - inside) ** rng.uniform(0.3, 2)
    flush = np.exp(-0.5 * ((elapsed - duration - rng.uniform(3, 12)) / 1.5) ** 2)
    flushed = pump / pump.sum() + rng.uniform(0.05, 0.25) * flush / flush.sum()
    shape = (pump, hand, flushed)[rng.integers(3)]
    return shape / shape.sum() * rng.uniform(0.85, 1.0)  # some of the dose stays in the tail and the line


def _system(
    rates: np.ndarray, clearance: float, flow: float, volumes: np.ndarray, portal_share: float, ratio: float
) -> np.ndarray:
    """The rate matrix [1/min] for the concentrations in all compartments."""
    matrix = np.zeros((_BOUND[-1] + 1,) * 2)
    # Blood returns from the left heart through the body's veins (1, 2); the tail vein (0) joins them.
    for source, target in ((_LV, 1), (1, _VEINS), (_VEINS, _RV), (_RV, 4), (4, 5), (5, _LV)):
        matrix[target, source] += flow / volumes[target]
        matrix[target, target] -= flow / volumes[target]
    matrix[0, 0] = -flow / volumes[0]
    matrix[_RV, 0] = flow / volumes[_RV]
    matrix[_PORTAL, [_LV, _PORTAL]] = 4.0 * flow / 0.6 * np.array([1, -1])  # transit through the gut

    k1, k2, k3, k4, vb = rates.T
    supply = np.zeros((len(ORGANS), len(matrix)))
    supply[:, _LV] = 1
    supply[ORGANS.index("liver"), [_LV, _PORTAL]] = 1 - portal_share, portal_share
    matrix[_FREE] = (k1 * ratio)[:, None] * supply
    matrix[_FREE, _FREE], matrix[_FREE, _BOUND] = -(k2 + k3), k4
    matrix[_BOUND, _FREE], matrix[_BOUND, _BOUND] = k3, -k4
    matrix[_URINE, _LV] = clearance * ratio
    # What tissues and urine gain, the returning blood loses.
    gain = (_BODY_FRACTION * (1 - vb)) @ (matrix[_FREE] + matrix[_BOUND]) + matrix[_URINE]
    matrix[1] -= gain / volumes[1]
    return matrix
