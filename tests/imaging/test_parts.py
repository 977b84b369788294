"""The quick parts of the image analysis: blur, motion, segments and the check of decay."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import ndimage

from petif_jax.findings.imaging import Imaging
from petif_jax.frames import parse_frames
from petif_jax.imaging.blur import along_axes, cube
from petif_jax.imaging.decay import check_decay
from petif_jax.imaging.heart.form import COSINES, FINE, Blur
from petif_jax.imaging.heart.model import EDGE
from petif_jax.imaging.heart.motion import shifted_back
from petif_jax.imaging.heart.search import likeliest
from petif_jax.imaging.heart.segments import NAMES, WallMap, cardiac_axes, map_wall
from petif_jax.imaging.locate import survey
from petif_jax.scan import Image
from petif_jax.simulate.animals import draw_animals
from petif_jax.simulate.images import simulate_image
from petif_jax.tracer import F18_HALF_LIFE


def blurred(volume, blur):
    transfer = np.asarray(blur.transfer(np.full(3, EDGE**2)))
    return along_axes([COSINES] * 3, transfer * along_axes([COSINES.T] * 3, volume))


def test_the_blur_is_a_gaussian_until_it_rings():
    volume = np.random.default_rng(0).random((FINE,) * 3, np.float32)
    sigma = np.array([1.5, 2, 2.5])
    np.testing.assert_allclose(
        blurred(volume, Blur(sigma)), ndimage.gaussian_filter(volume, sigma), atol=1e-4
    )
    ball = np.float32(np.linalg.norm(cube(FINE), axis=0) < 6).reshape(volume.shape)
    ringing = blurred(ball, Blur(sigma, power=2.0))
    assert (
        ringing.max() > 1.1 and ringing.min() < -0.01 and ringing.sum() == pytest.approx(ball.sum(), rel=1e-3)
    )


def test_frames_are_shifted_by_cubic_splines_and_holes_stay_put():
    data = ndimage.gaussian_filter(np.random.default_rng(0).random((16, 17, 18, 2), np.float32), (1, 1, 1, 0))
    image = Image(frames=parse_frames("2x60"), unit="SUV", data=data, affine=np.diag([0.5, 0.6, 0.8, 1]))
    shifts = np.array([[0.2, -0.9, 0.3], [0, 0, 0.8]])
    expected = ndimage.shift(data[..., 0], -shifts[0] / image.voxel_size, mode="mirror")
    inner = np.s_[2:-2, 2:-2, 2:-2]
    np.testing.assert_allclose(shifted_back(image, shifts).data[..., 0][inner], expected[inner], rtol=1e-4)
    data[8, 8, 8] = np.nan
    assert np.argwhere(np.isnan(shifted_back(image, shifts).data)).tolist() == [[8, 8, 8, 0], [8, 8, 8, 1]]


@pytest.mark.parametrize("stored", [(1, 1, 1), (-1, 1, 1), (-1, -1, 1)], ids=["RAS", "LAS", "LPS"])
def test_segments_lie_where_the_anatomy_says_however_the_axes_are_stored(stored):
    # Roughly as in a person: the base to the right and behind, the septum in front, the anterior wall on top.
    base, septum, top = np.array([[1, -1, 0], [1, 1, 0], [0, 0, 2**0.5]]) / 2**0.5
    points = cube(40) / 4
    along, across = base @ points, np.hypot(septum @ points, top @ points)
    points = points[:, (np.abs(np.hypot(along / 1.8, across) - 2) < 0.4) & (along < 2)]
    cold = (top @ points > 0.7 * np.hypot(septum @ points, top @ points)) & (base @ points > -3)
    axes = cardiac_axes(np.array([base, septum]) * stored, np.diag([*stored, 1]))
    wall = map_wall(points * np.array(stored)[:, None], np.ones(len(cold)), np.where(cold, 0.2, 1.0), axes)
    uptake = dict(zip(NAMES, wall.by_segment(wall.uptake), strict=True))
    assert [name for name in NAMES if uptake[name] < 0.5] == [
        f"{r} anterior" for r in ("basal", "mid", "apical")
    ]
    assert NAMES[wall.segments[np.argmax((septum + 0.4 * top) @ points)]].endswith("anteroseptal")
    assert NAMES[wall.segments[np.argmin(base @ points)]] == "apex"
    assert wall.defect == pytest.approx(cold.mean())


def decay_warnings(seed, length, power):
    """Of a mouse with `length` mm in view, whose decay was corrected `power` times too often."""
    rng = np.random.default_rng(seed)
    animal = draw_animals(rng, "mouse", 1)[0]._replace(weight=25.0)
    frames = parse_frames("6x10,2x120,9x300")
    simulated = simulate_image(rng, animal, frames=frames, shape=(length // 2, 20, 20), voxel_size=(2, 2, 2))
    image = replace(simulated.scan, data=simulated.scan.data * 2 ** (power * frames.middle / F18_HALF_LIFE))
    return [f.code for f in check_decay(image, survey(image, 1.0), simulated.wall.positions.mean(axis=1))]


@pytest.mark.parametrize("seed", range(2))
def test_a_whole_body_shows_a_wrong_decay_correction(seed):
    assert decay_warnings(seed, 120, 0) == []
    assert decay_warnings(seed, 120, -1) == [Imaging.BODY_ACTIVITY_FALLS]
    assert decay_warnings(seed, 120, 1) == [Imaging.BODY_ACTIVITY_RISES]


def test_tracer_that_leaves_for_a_bladder_out_of_view_is_not_taken_for_decay():
    assert not any(decay_warnings(seed, length, 0) for seed in range(4) for length in (24, 50))
    assert decay_warnings(0, 50, -1) == []


@pytest.mark.parametrize(
    ("volume", "late_wall", "hearts"), [(17.0, 1.5, [0]), (17.0, 9.0, [0, 1]), (35.0, 1.5, [0, 1])]
)
def test_a_small_pool_with_no_wall_is_no_second_heart(volume, late_wall, hearts):
    """The first is a simulated mouse's ventricle, and the small pool was fitted at its tail."""
    ventricle = np.array([[3.0, 2.6, 0, 1.8, 1.4, 1.1, 0.7], [0.2, 0.5, 0, 1.1, 1.4, 1.8, 2.2]])
    pool = np.array([[6.0, 6.1, 0, 5.6, 4.7, 3.6, 3.1], [1.4, 1.4, 0, 1.7, 1.8, 1.4, late_wall]])
    assert likeliest([fitted(47.0, ventricle, 0), fitted(volume, pool, 50)]) == hearts


@pytest.mark.parametrize(("apart", "hearts"), [(9.5, [0]), (25.0, [0, 1])])
def test_a_lung_does_not_displace_the_smaller_heart_beside_it(apart, hearts):
    """Both were fitted to one simulated fasted mouse."""
    ventricle = np.array([[2.8, 3.8, 3.2, 1.8, 1.4, 1.4, 0.8], [0, 0.1, 0.6, 1, 1, 1.2, 1.9]])
    lung = np.array([[1.2, 1.5, 1.4, 1.3, 1.3, 1.3, 1.2], [-0.2, 0.6, 1.1, 1.4, 1.4, 1.4, 1.5]])
    assert likeliest([fitted(50.0, ventricle, 0), fitted(120.0, lung, apart)]) == hearts


def fitted(volume, activity, position):
    return SimpleNamespace(volume=volume, activity=activity, centre=np.array([position, 0, 0]), size=1.0)


@pytest.mark.parametrize(("cold", "defect"), [((0.0, 0.2), 0.2), ((0.6, 1.0), 0.4), ((0.8, 1.0), 0.0)])
def test_a_cold_rim_at_the_base_alone_is_no_defect(cold, defect):
    height = np.linspace(0.0005, 0.9995, 1000)
    uptake = np.where((height > cold[0]) & (height < cold[1]), 0.2, 1.0)
    assert WallMap(height, 0 * height, np.ones_like(height), uptake).defect == pytest.approx(defect)
