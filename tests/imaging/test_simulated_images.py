import numpy as np
import pytest
from scipy import ndimage

from petif_jax.frames import parse_frames
from petif_jax.imaging.blur import resample
from petif_jax.scan import Image
from petif_jax.simulate.animals import draw_animals
from petif_jax.simulate.images import simulate_image

FRAMES = parse_frames("6x10,2x300")


def simulate(species="mouse", **options):
    rng = np.random.default_rng(0)
    return simulate_image(rng, draw_animals(rng, species, 1)[0], **{"frames": FRAMES, **options})


@pytest.mark.parametrize("species", ["mouse", "rat"])
def test_the_middle_of_an_organ_shows_its_true_curve(species):
    simulated = simulate(species, noise=0, motion=0, any_orientation=True)
    depth = ndimage.distance_transform_edt(simulated.mask("liver"), simulated.scan.voxel_size)
    curve = simulated.scan.data[np.unravel_index(depth.argmax(), depth.shape)]
    np.testing.assert_allclose(curve, simulated.physiology.frame_means("liver", FRAMES), rtol=0.01, atol=1e-3)


def test_a_coarse_grid_holds_the_same_activity():
    fine, coarse = (simulate(shape=shape, noise=0).scan.data for shape in ((96, 48, 48), (24, 12, 12)))
    np.testing.assert_allclose(coarse.mean(axis=(0, 1, 2)), fine.mean(axis=(0, 1, 2)), rtol=0.03, atol=1e-4)


def test_noise_is_unbiased_and_falls_with_a_frames_length():
    clean, noisy = (simulate(shape=(48, 24, 24), noise=noise) for noise in (0, 1))
    true, seen = (each.scan.data[clean.mask("liver")][:, -3:] for each in (clean, noisy))
    relative = (seen - true) / np.sqrt(true)
    np.testing.assert_allclose(seen.mean(axis=0), true.mean(axis=0), rtol=0.02)
    assert relative[:, 0].std() / relative[:, 1].std() == pytest.approx(30**0.5, rel=0.2)


def test_a_thicker_wall_changes_nothing_else():
    usual, thick = simulate(noise=0), simulate(noise=0, wall_scale=1.3)
    assert thick.wall_thickness == pytest.approx(1.3 * usual.wall_thickness)
    assert 1.25 < thick.mask("myocardium").sum() / usual.mask("myocardium").sum() < 1.6
    np.testing.assert_array_equal(thick.physiology.curves["blood"], usual.physiology.curves["blood"])


def test_resampling_is_a_gaussian_filter_that_fills_holes():
    data = np.random.default_rng(0).uniform(1, 2, (20, 22, 24, 1)).astype(np.float32)
    voxel = np.array([0.5, 0.6, 0.8])
    image = Image(frames=parse_frames("1x60"), unit="SUV", data=data, affine=np.diag([*voxel, 1]))
    axes = [np.arange(8, 12) * size for size in voxel]
    expected = ndimage.gaussian_filter(data[..., 0], 0.9 / voxel)[8:12, 8:12, 8:12]
    np.testing.assert_allclose(resample(image, axes, 0.9)[0], expected, rtol=1e-4)
    data[9, 9, 9] = np.nan
    np.testing.assert_allclose(resample(image, axes, 0.9)[0], expected, rtol=0.01)
