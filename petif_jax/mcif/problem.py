"""Lays a scan out as arrays of fixed shapes, on the host, so that one compilation serves a study."""

import jax
import numpy as np
from scipy.interpolate import CubicSpline

from petif_jax.errors import InputError
from petif_jax.frames import Frames
from petif_jax.kinetics.padding import pad, pad_times, padded_length
from petif_jax.kinetics.sampled import Input, responses
from petif_jax.mcif.bolus import Bolus
from petif_jax.mcif.model import Design
from petif_jax.mcif.noise import describe_noise
from petif_jax.mcif.posterior import Problem, Samples
from petif_jax.mcif.priors import LANDMARKS, Prior
from petif_jax.scan import Blood
from petif_jax.tracer import PlasmaRatio

KNOTS = 80
_SAMPLE_ROWS = 12
_SAMPLE_ERROR = 0.04  # pipetting, counting and cross-calibration
_SAMPLE_TIMING = 0.3  # further error during the bolus, which a line delays and broadens
# How many seconds before the LV a region's blood signal arrives: centre and SD.
_LEAD = {"lv": (0.0, 0.3), "myocardium": (0.0, 1.0), "rv": (2.0, 2.0), "lung": (1.0, 1.5)}
_DOWNSTREAM_LEAD = (-0.5, 2.5)

_unit_responses = jax.jit(jax.vmap(responses, (Input(None, 0, 0), None)))


def build_problem(
    frames: Frames,
    values: np.ndarray,
    organs: list[str],
    bolus: Bolus,
    plasma_ratio: PlasmaRatio,
    samples: Blood | None,
    scale: float,
) -> Problem:
    """`values` has a row for each of `organs`. It and the samples are multiplied by `scale`."""
    time, padded = _knots(frames, bolus), pad_times(frames)
    eye = np.eye(KNOTS)
    slope = (_weights(time, padded.end) - _weights(time, padded.start)).T / padded.duration
    lead = np.array([_LEAD.get(organ, _DOWNSTREAM_LEAD) for organ in organs])
    liver = np.array([organ == "liver" for organ in organs[2:]], dtype=float)
    landmarks = (bolus.onset + bolus.peak) / 2 + LANDMARKS
    spline = _tail_spline(np.append(landmarks, time) - landmarks[0] + LANDMARKS[0])
    design = Design(
        time, landmarks, spline, _unit_responses(Input(time, eye, eye), padded), slope, plasma_ratio, liver
    )
    problem = Problem(
        pad(values * scale),
        _samples(samples, time, bolus, scale),
        describe_noise(frames, values * scale, bolus.onset, padded_length(values.shape[1])),
        design,
        {
            "onset": Prior(bolus.onset, max(5.0, bolus.resolution / 2)),
            "lead": Prior(*lead.T),
            "portal": Prior(0.45 * liver, 0.01 + 0.4 * liver),
        },
    )
    return jax.tree.map(lambda part: np.asarray(part, np.float32), problem)


def _knots(frames: Frames, bolus: Bolus) -> np.ndarray:
    """Even over the bolus, then in step with the time since it."""
    first = bolus.onset - max(8, bolus.resolution)
    passed = max(bolus.peak - bolus.onset + 25, 45)
    tail = np.geomspace(passed, frames.end[-1] - bolus.onset, KNOTS // 2)
    return np.append(np.linspace(first, bolus.onset + passed, KNOTS // 2, endpoint=False), bolus.onset + tail)


def _tail_spline(elapsed: np.ndarray) -> np.ndarray:
    """A cubic spline in log time: zero up to the second landmark, and straight in time past the last."""
    nodes = LANDMARKS[1:]
    spline = CubicSpline(np.log(nodes), np.eye(len(nodes))[:, 1:], bc_type=("clamped", "not-a-knot"))
    beyond = np.maximum(elapsed / nodes[-1] - 1, 0)[:, None] * spline(np.log(nodes[-1]), 1)
    return spline(np.log(np.clip(elapsed, nodes[0], nodes[-1]))) + beyond


def _weights(knots: np.ndarray, time: np.ndarray) -> np.ndarray:
    """(times, knots): reads a straight-line curve at `time`."""
    position = np.interp(time, knots, np.arange(KNOTS), left=-1)
    return np.maximum(1 - np.abs(position[:, None] - np.arange(KNOTS)), 0)


def _samples(blood: Blood | None, knots: np.ndarray, bolus: Bolus, scale: float) -> Samples:
    weights = np.zeros((2, _SAMPLE_ROWS, KNOTS))
    values, error = np.zeros(_SAMPLE_ROWS), np.full(_SAMPLE_ROWS, np.inf)
    if blood is not None:
        kind, measured = int(blood.whole_blood is None), scale * blood.values
        # A sample may be drawn just after the scan, where the curve is extended along its last slope.
        beyond = np.maximum(blood.time - knots[-1], 0) / (knots[-1] - knots[-2])
        if blood.time.max() > 1.1 * knots[-1]:
            raise InputError(
                f"a blood sample at {blood.time.max():g} s is long after the scan's end at "
                f"{knots[-1]:g} s; check the unit of its time"
            )
        usable = np.flatnonzero((blood.time > bolus.peak) & (measured > 0))
        if not usable.size:
            raise InputError(
                f"no positive blood sample follows the bolus at {bolus.peak:g} s; check the unit of time"
            )
        across = np.linspace(blood.start, blood.end, 9)[1::2]
        rows = np.mean([_weights(knots, time) for time in across], 0)
        rows[:, -2:] += beyond[:, None] * [-1, 1]
        for row, group in enumerate(np.array_split(usable, min(usable.size, _SAMPLE_ROWS))):
            weights[kind, row], values[row] = rows[group].mean(0), measured[group].mean()
            timing = _SAMPLE_TIMING * np.exp(-(blood.time[group].mean() - bolus.peak) / 60)
            error[row] = values[row] * np.hypot(_SAMPLE_ERROR, timing)
    return Samples(weights[0], weights[1], values, error)
