"""A crude phantom that shares neither anatomy nor kinetics with the package's simulator."""

from typing import NamedTuple

import numpy as np
import pytest
from scipy import ndimage, signal
from scipy.spatial.transform import Rotation

from petif_jax.frames import parse_frames
from petif_jax.scan import Image

EXTRAS = ("rv", "liver", "lung", "brain", "kidney", "bladder", "cava", "site", "depot")
SECONDS = np.arange(3600) + 0.5


class Phantom(NamedTuple):
    image: Image
    masks: dict
    shares: dict  # of the cavity and the wall in each voxel, after the blur
    curves: dict  # frame means
    blood: np.ndarray  # each second


def feng(delay):
    u = np.maximum(SECONDS - delay, 0) / 60
    return (220 * u - 3.6) * np.exp(-6 * u) + 2.4 * np.exp(-0.3 * u) + 1.2 * np.exp(-0.02 * u)


def tissue(blood, k1, k2, k3, vb):
    response = k1 * (k3 + k2 * np.exp(-(k2 + k3) * SECONDS / 60)) / (k2 + k3)
    return (1 - vb) * signal.fftconvolve(blood, response)[: blood.size] / 60 + vb * blood


def make_phantom(
    seed=0,
    *,
    size=1.0,
    extras=(),
    heart=True,
    ki=0.12,
    k1=0.6,
    wall=0.9,
    cavity=(3.2, 1.6, 1.6),
    fwhm=1.4,
    voxel=(0.78, 0.78, 0.8),
    schedule="12x5,6x20,4x105,10x300",
    noise=0.25,
    delay=8.0,
    scale=1.0,
    infarct=False,
):
    """A closed shell of wall around a pool in a cylinder. Lengths but `fwhm` and `voxel` scale by `size`."""
    rng, frames, voxel = np.random.default_rng(seed), parse_frames(schedule), np.array(voxel)
    shape = np.ceil(size * np.array([26, 24, 72]) / voxel).astype(int)
    x, y, z = np.ix_(
        *[(np.arange(2 * n) - n + 0.5) * v / 2 / size for n, v in zip(shape, voxel, strict=True)]
    )
    centre = np.array([1, 1, 6]) + rng.uniform(-1, 1, 3)
    turn = Rotation.random(random_state=seed).as_matrix()

    def ball(middle, half_axes, axes=None):
        offsets = [x - middle[0], y - middle[1], z - middle[2]]
        if axes is not None:
            offsets = [sum(a * offset for a, offset in zip(row, offsets, strict=True)) for row in axes]
        return sum((offset / half) ** 2 for offset, half in zip(offsets, half_axes, strict=True)) < 1

    blood = feng(delay)
    parts = {
        "body": (ball((0, 0, 0), (11, 10, 1e3)), tissue(blood, 0.06, 0.3, 0.03, 0.03)),
        "lung": (ball((0, -1, 8), (8, 7, 7)), tissue(blood, 0.1, 0.7, 0.03, 0.2)),
        "liver": (ball((0, 0, -4.5), (8, 7, 5)), tissue(blood, 0.9, 1.2, 0.02, 0.2)),
        "brain": (ball((0, -3, 29), (4.5, 3.5, 6)), tissue(blood, 0.22, 0.45, 0.05, 0.03)),
        "kidney": (ball((5, -3, -16), (3, 3, 4.5)), tissue(blood, 1.5, 1.1, 0.02, 0.25)),
        "bladder": (ball((0, 3, -28), (3, 3, 3)), np.cumsum(blood) / 50),
        "cava": (ball((-2, -3, 0), (0.9, 0.9, 1e3)) & (z < 5),
                 feng(delay - 3) * (1 + 3 * np.exp(-SECONDS / 40))),
        "site": (ball((5, 5, -32), (1.5, 1.5, 2)), 400 * np.exp(-(((SECONDS - delay) / 6) ** 2)) + 1),
        "depot": (ball((-5, -5, -32), (2, 2, 2)), (delay - 4 < SECONDS) * (60 + 200 * np.exp(-SECONDS / 60))),
        "rv": (ball(centre + 3.2 * turn[1], (2.6, 1.5, 2), turn), feng(delay - 2)),
        "wall": (ball(centre, np.add(cavity, wall), turn), tissue(blood, k1, 0.8, 0.8 * ki / (k1 - ki), 0.1)),
        "scar": (ball(centre, np.add(cavity, wall), turn) & ball(centre - 100.7 * turn[1], (100, 100, 100)),
                 tissue(blood, 0.1 * k1, 0.8, 0.8 * ki / (k1 - ki), 0.1)),
        "cavity": (ball(centre, cavity, turn), blood),
    }  # fmt: skip
    wanted = ("body", *extras, *("wall", "cavity") * heart, *["scar"] * infarct)
    names = [name for name in parts if name in wanted]
    labels = np.zeros(2 * shape, np.int8)
    for number, name in enumerate(names, 1):
        labels[parts[name][0]] = number

    masks, shares, curves = {}, {}, {}
    for number, name in enumerate(names, 1):
        fine = (labels == number).astype(np.float32)
        masks[name], shares[name] = (
            sum(part[i::2, j::2, k::2] for i, j, k in np.ndindex(2, 2, 2)) / 8
            for part in (fine, ndimage.gaussian_filter(fine, 2 * fwhm / 2.355 / voxel, mode="nearest"))
        )
        curves[name] = np.array(
            [parts[name][1][int(a) : int(b)].mean() for a, b in zip(*frames, strict=True)]
        )
    data = np.stack(list(shares.values()), -1) @ np.array(list(curves.values()), np.float32)
    spread = noise * np.sqrt(np.abs(data) * (30 / frames.duration).astype(np.float32))
    data = scale * (data + spread * rng.standard_normal(data.shape, np.float32))
    image = Image(frames=frames, unit="kBq/mL", data=data, affine=np.diag([*voxel, 1]))
    return Phantom(image, {name: mask > 0.5 for name, mask in masks.items()}, shares, curves, blood)


@pytest.fixture(scope="session")
def phantom():
    return make_phantom
