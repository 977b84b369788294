"""The Patlak map beside nifti-dynamic, and the two-tissue map beside a SciPy loop and vpet-abc."""

from collections.abc import Iterator
from typing import Any

import jax
import nibabel
import numpy as np
from scipy.integrate import cumulative_simpson
from scipy.optimize import least_squares
from scipy.signal import lfilter

from experiments.benchmarks.case import Case, Size
from petif_jax.frames import Frames
from petif_jax.kinetics.maps import MOST_BLOOD, RATE_RANGE, frame_weights, patlak_map, two_tissue_map
from petif_jax.kinetics.patlak import late_frames
from petif_jax.kinetics.sampled import Input, region_curve, responses, through_frames
from petif_jax.kinetics.two_tissue import Rates
from petif_jax.simulate.animals import draw_animals
from petif_jax.simulate.images import SimulatedImage, simulate_image

_SCIPY_VOXELS = 1000
_ABC_VOXELS = 2000
_BEST_CHUNK = 8  # the peer is slower with 1, 2, 4, 16 and 48 slices at a time
_ABC_SIMULATIONS = 10_000


def cases(size: Size) -> Iterator[Case]:
    rng = np.random.default_rng(4300)
    shape = (32, 16, 16) if size == "small" else (96, 48, 48)
    simulated = simulate_image(rng, draw_animals(rng, "mouse", 1)[0], shape=shape)
    frames = simulated.scan.frames
    means = np.array([simulated.physiology.frame_means(name, frames) for name in ("blood", "plasma")])
    time, curves = through_frames(frames, means)
    blood, label = Input(time, *curves), "x".join(map(str, simulated.scan.data.shape))
    yield _patlak_case(label, simulated, blood)
    yield _scipy_case(label, simulated, blood, rng)
    yield _abc_case(label, simulated, blood, rng)


def _patlak_case(label: str, simulated: SimulatedImage, blood: Input) -> Case:
    data, frames = simulated.scan.data, simulated.scan.frames
    late, table = late_frames(frames, 600), responses(blood, frames)
    plasma, image = np.float64(table.plasma), nibabel.Nifti1Image(data, simulated.scan.affine)

    def theirs() -> np.ndarray:
        from nifti_dynamic.patlak import voxel_patlak

        options = {"n_frames_linear_regression": late.sum(), "axial_chunk_size": _BEST_CHUNK}
        return np.asarray(voxel_patlak(image, plasma, frames.middle, **options)[0].dataobj)

    def agreement(our_ki: np.ndarray, their_ki: np.ndarray) -> str:
        simpson = table._replace(area=cumulative_simpson(plasma, x=frames.middle / 60, initial=0))
        alike = patlak_map(data, simpson, late)[0]
        own, same = (np.abs(ki - their_ki).max() / their_ki.max() for ki in (our_ki, alike))
        assert own < 0.03 and same < 1e-4, (own, same)
        return f"Ki within {own:.1%} of the largest; {same:.0e} given the peer's Simpson integral"

    def ours() -> np.ndarray:
        return patlak_map(data, responses(blood, frames), late)[0]

    return Case(f"Patlak map, {label}", "nifti-dynamic", ours, theirs, agreement)


def _scipy_case(label: str, simulated: SimulatedImage, blood: Input, rng: np.random.Generator) -> Case:
    data, frames = simulated.scan.data, simulated.scan.frames
    chosen = np.unravel_index(rng.choice(data[..., 0].size, _SCIPY_VOXELS, replace=False), data.shape[:3])
    table = responses(blood, frames)

    def agreement(ours: Any, theirs: np.ndarray) -> str:
        fits = np.array([np.transpose([values[chosen] for values in ours[:4]]), theirs]).transpose(2, 0, 1)
        misfit = np.float64(region_curve(table, Rates(*fits[:3]), fits[3])) - data[chosen]
        our_cost, their_cost = np.sum((misfit * frame_weights(frames)) ** 2, axis=-1)
        no_worse = np.mean(our_cost <= 1.0001 * their_cost + 1e-12)
        assert no_worse >= 0.99, no_worse
        return f"cost no worse than SciPy's, to 0.01%, in {no_worse:.1%} of {_SCIPY_VOXELS} voxels"

    return Case(
        f"two-tissue map, {label}",
        "SciPy loop",
        lambda: two_tissue_map(data, responses(blood, frames), frames),
        lambda: scipy_fits(data[chosen], blood, frames),
        agreement,
        peer_share=_SCIPY_VOXELS / data[..., 0].size,
    )


def scipy_fits(curves: np.ndarray, blood: Input, frames: Frames) -> np.ndarray:
    """K1, k2, k3 and vB of each curve. The convolution is a recursive filter with steps of a second."""
    time = np.arange(frames.end[-1]) + 0.5
    knots, *values = map(np.asarray, blood)
    whole_blood, plasma = (np.interp(time, knots, curve, left=0) for curve in values)
    starts, weights = frames.start.astype(int), frame_weights(frames)

    def means(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, starts) / frames.duration

    blood_means, area = means(whole_blood), means(np.cumsum(plasma) - plasma / 2) / 60

    def residuals(point: np.ndarray, curve: np.ndarray) -> np.ndarray:
        k1, rate, share, vb = point
        kept = np.exp(-rate / 60)
        free = means(lfilter(np.full(2, (1 - kept) / rate / 2), [1, -kept], plasma))
        return ((1 - vb) * k1 * (share * area + (1 - share) * free) + vb * blood_means - curve) * weights

    bounds = ((0, RATE_RANGE[0], 0, 0), (np.inf, RATE_RANGE[1], 1, MOST_BLOOD))
    fits = [
        least_squares(residuals, (0.1, 0.4, 0.1, 0.05), bounds=bounds, args=[curve], ftol=1e-5).x
        for curve in curves
    ]
    k1, rate, share, vb = np.transpose(fits)
    return np.column_stack([k1, rate * (1 - share), rate * share, vb])


def _abc_case(label: str, simulated: SimulatedImage, blood: Input, rng: np.random.Generator) -> Case:
    """On curves of known Ki. The peer has no plasma ratio, and they are drawn from its prior."""
    frames, count = simulated.scan.frames, simulated.labels.size
    blood = blood._replace(plasma=blood.whole_blood)
    lowest, highest = np.array([0.05, 0.2, 0.01, 0, 0]), np.array([1, 1.2, 0.2, 0, 0.3])
    k1, k2, k3, _, vb = rng.uniform(lowest, highest, (count, 5)).T
    clean = np.asarray(region_curve(responses(blood, frames), Rates(k1, k2, k3), vb))
    curves = rng.normal(clean, np.sqrt(np.abs(clean) / frames.duration)).astype(np.float32)
    true_ki, step = (k1 * k3 / (k2 + k3))[:_ABC_VOXELS], 5.0
    time = np.arange(0, frames.end[-1], step) + step / 2
    averaging = (
        ((time > frames.start[:, None]) & (time < frames.end[:, None])) * step / frames.duration[:, None]
    )
    weights = frame_weights(frames)

    def theirs() -> np.ndarray:
        from vpetabc.engine import ABCRejection
        from vpetabc.models import TwoTissueModel
        from vpetabc.priors import TwoTissuePrior

        engine = ABCRejection(
            TwoTissueModel(), TwoTissuePrior, lowest, highest, None, _ABC_SIMULATIONS, 0.001
        )
        fine = np.interp(time, np.asarray(blood.time), np.asarray(blood.plasma))
        data = (curves[:_ABC_VOXELS] * weights, fine, averaging * weights[:, None])
        draws = np.asarray(
            engine.run(jax.random.key(0), *map(jax.numpy.asarray, data), dt=step / 60, progress=False)
        )
        return np.mean(draws[..., 0] * draws[..., 2] / (draws[..., 1] + draws[..., 2]), axis=1)

    def agreement(*estimates: np.ndarray) -> str:
        ours, theirs = (np.median(np.abs(ki[:_ABC_VOXELS] / true_ki - 1)) for ki in estimates)
        assert ours <= theirs, (ours, theirs)
        return f"median Ki error {ours:.1%}; the peer's {theirs:.1%} with {_ABC_SIMULATIONS} simulations"

    return Case(
        f"two-tissue Ki, {label}",
        "vpet-abc",
        lambda: two_tissue_map(curves, responses(blood, frames), frames).Ki,
        theirs,
        agreement,
        peer_share=_ABC_VOXELS / count,
    )
