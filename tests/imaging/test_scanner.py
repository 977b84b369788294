import numpy as np
import pytest
from scipy import ndimage, stats

from petif_jax.errors import InputError
from petif_jax.frames import parse_frames
from petif_jax.imaging.blur import centred_axis
from petif_jax.simulate.animals import draw_animals
from petif_jax.simulate.hearts import FORMS
from petif_jax.simulate.images import simulate_image
from petif_jax.simulate.scanner import RECONSTRUCTIONS, Scanner, acquire

VOXELS = [centred_axis(count, 0.5) for count in (6, 44, 48)]
CELLS = [centred_axis(2 * len(axis), 0.25) for axis in VOXELS]


def image_of_rod(reconstruction, radius, shift=(0, 0, 0), off_axis=(0, 0), count=lambda sinogram: sinogram):
    """The middle slice of a rod of activity 3 along the scanner's axis, in a body of activity 1."""
    distance = np.broadcast_to(np.hypot(*np.ix_(*CELLS[1:])), [len(axis) for axis in CELLS])
    scanner = Scanner(reconstruction, np.array([0.7, 0.7]), np.array(off_axis), 0.0, 6, 1.0, 0.05)
    frame = acquire(scanner, np.float32([distance < 9, distance < radius]), CELLS, VOXELS)
    return frame(np.float32([1, 2]), np.array(shift, float), count)[3]


@pytest.mark.parametrize("reconstruction", RECONSTRUCTIONS)
def test_a_reconstruction_is_calibrated_and_in_place(reconstruction):
    plane = image_of_rod(reconstruction, 5, shift=(0, 1.0, -0.5))
    assert plane.sum() * 0.25 == pytest.approx(np.pi * (81 + 2 * 25), rel=0.02)
    assert plane[19:29, 18:28].mean() == pytest.approx(3, rel=0.03)
    np.testing.assert_allclose(ndimage.center_of_mass(plane), (23.5, 22.5), atol=0.1)


def test_fbp_has_the_detectors_gaussian_blur():
    # In the middle of a blurred disc lies the share of a 2D normal that is within its radius.
    variance = 0.7**2 + 2 * 0.5**2 / 12 + 0.25**2 / 4  # with the interpolation between bins
    expected = 1 + 2 * stats.ncx2.cdf(1.2**2 / variance, 2, 2 * 0.25**2 / variance)
    assert image_of_rod("fbp", 1.2)[21:23, 23:25].mean() == pytest.approx(expected, rel=0.03)


def test_only_resolution_modelling_rings():
    plain, modelled = (image_of_rod(name, 2)[20:24, 22:26].mean() for name in ("osem", "osem-psf"))
    assert plain < 3 and modelled > 3.2


def test_the_radial_blur_grows_away_from_the_axis():
    plane = image_of_rod("fbp", 0.6, off_axis=(30, 0)) - 1
    assert plane[25, 23:25].mean() > 1.3 * plane[21:23, 27].mean() > 0


def test_fbp_of_poisson_counts_is_unbiased():
    rng = np.random.default_rng(0)
    plane = image_of_rod("fbp", 5, count=lambda sinogram: np.float32(rng.poisson(sinogram)))[17:27, 19:29]
    assert plane.std() > 0.1 and plane.mean() == pytest.approx(3, rel=0.03)


def chest(**options):
    rng = np.random.default_rng(1)
    grid = {"shape": (40, 40, 40), "voxel_size": (0.5,) * 3, "frames": parse_frames("4x10,1x1500,1x300")}
    return simulate_image(rng, draw_animals(rng, "mouse", 1)[0], noise=0, motion=0, **grid, **options)


@pytest.mark.parametrize("form", FORMS)
def test_an_infarct_has_its_size_and_is_cold_in_the_image(form):
    simulated = chest(form=form, disease="infarct", infarct=0.3, any_orientation=True)
    wall = simulated.wall
    assert simulated.truth["defect_percent"] == pytest.approx(30, abs=1)
    late = ndimage.map_coordinates(simulated.scan.data[..., -1], wall.positions / 0.5, order=1)
    assert late[wall.scar > 0.9].mean() < 0.6 * late[wall.scar < 0.1].mean()
    assert 0.7 < wall.mean(wall.uptake) < 0.8


def test_diseases_change_what_they_name():
    healthy, thick, wide, hot = (
        chest(form="deformed", disease=name) for name in (None, "hypertrophy", "dilatation", "hot-rv")
    )
    assert thick.wall.volume.sum() > 1.3 * healthy.wall.volume.sum()
    assert wide.mask("lv").sum() > 1.5 * healthy.mask("lv").sum()
    usual, raised = (each.scan.data[each.mask("rv_wall")][:, -1].mean() for each in (healthy, hot))
    assert raised > 1.2 * usual


@pytest.mark.parametrize("option", ["form", "disease", "reconstruction"])
def test_an_unknown_name_is_refused(option):
    with pytest.raises(InputError, match="one of"):
        chest(**{option: "other"})
