import json
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from nibabel.orientations import apply_orientation, inv_ornt_aff
from scipy import stats

from petif_jax import training
from petif_jax.errors import InputError
from petif_jax.frames import Frames, parse_frames
from petif_jax.imaging.crop import crop, species_grid
from petif_jax.scan import Image
from petif_jax.training.models.augment import poisson, poisson_noise, random_flips
from petif_jax.training.optimise import workdir

GRID = species_grid("mouse", (24, 12, 12))
FRAMES = parse_frames("1x30,4x15,3x300")


def phantom(voxel, field=(90, 36, 40)):
    """A long body with an early spot and a late one, off its centre."""
    axes = [np.arange(-size / 2, size / 2, step) for size, step in zip(field, voxel, strict=True)]
    x, y, z = np.meshgrid(*axes, indexing="ij")
    body = np.exp(-((x / 30) ** 2) - (y / 8) ** 2 - (z / 8) ** 2)
    heart, bladder = (np.exp(-((x - at) ** 2 + (y - 2) ** 2 + (z + 1) ** 2) / 30) for at in (10, -12))
    data = np.stack([0 * body, body + 5 * heart, body + 20 * bladder], -1).astype(np.float32)
    return Image(frames=parse_frames("2x30,1x600"), unit="SUV", data=data, affine=np.diag([*voxel, 1]))


@pytest.fixture(scope="module")
def mice():
    return list(training.simulated_examples("mouse", 5, images=True, shape=(24, 12, 12), frames=FRAMES))


@pytest.mark.parametrize("turn", [[[2, 1], [0, -1], [1, 1]], [[1, -1], [0, 1], [2, -1]]])
def test_the_crop_does_not_depend_on_how_axes_are_stored(turn):
    image = phantom((1.0, 1.2, 0.8))
    affine = image.affine @ inv_ornt_aff(np.array(turn), image.data.shape)
    stored = replace(image, data=apply_orientation(image.data, np.array(turn)), affine=affine)
    np.testing.assert_allclose(crop(stored, GRID), crop(image, GRID), atol=1e-3)


def test_the_crop_does_not_depend_on_voxel_size_or_field_of_view():
    fine, coarse = crop(phantom((0.6, 0.5, 0.5)), GRID), crop(phantom((1.5, 1.3, 1.6), (110, 50, 44)), GRID)
    assert fine.shape == (3, 24, 12, 12)
    assert np.abs(fine - coarse).max() < 0.03 * fine.max()
    assert np.abs(np.array(np.unravel_index(fine[1].argmax(), GRID.shape)) - [12, 6, 6]).max() <= 2


def test_the_crop_fills_in_missing_voxels_and_is_empty_outside_the_scan():
    image = phantom((1.0, 1.0, 1.0), (44, 36, 40))
    clean = crop(image, GRID)
    image.data[20, 18, 20] = np.nan
    np.testing.assert_allclose(crop(image, GRID), clean, atol=0.1)
    assert not clean[:, -1].any()


@pytest.mark.parametrize("factor", [0.1, 10])
def test_an_image_of_the_wrong_size_is_refused(factor):
    image = phantom((1.0, 1.0, 1.0))
    with pytest.raises(InputError, match="check the species and the voxel size"):
        crop(replace(image, affine=np.diag([factor] * 3 + [1])), GRID)


def test_a_voxel_size_gives_a_smaller_field_and_a_recipe_from_before_it_still_matches(mice, tmp_path):
    whole, chest = (
        training.prepare(
            mice[:1], training.configure("fcdlif", grid=(24, 12, 12), voxel=voxel), species="mouse"
        )
        for voxel in (0, 1.6)
    )
    assert (whole.network.domain.grid, chest.network.domain.grid.voxel_size) == (GRID, (1.6, 1.6, 1.6))
    recipe = workdir.recipe_of(whole, None)
    (tmp_path / "recipe.json").write_text(json.dumps({key: recipe[key] for key in recipe if key != "voxel"}))
    assert workdir.is_done(tmp_path, recipe) and not workdir.is_done(tmp_path, recipe | {"voxel": 1.6})
    with pytest.raises(InputError, match="voxel is a width"):
        training.prepare(mice, training.configure("fcdlif", voxel=-1), species="mouse")


def test_counts_follow_the_poisson_distribution():
    means = np.array([0, 0.02, 1, 3.99, 4, 9, 300], np.float32)
    counts = jax.jit(poisson)(jax.random.key(0), jnp.broadcast_to(means[:, None], (7, 400_000)))
    for mean, drawn in zip(means, np.asarray(counts, int), strict=True):
        below = np.cumsum(np.bincount(drawn)) / drawn.size
        assert np.abs(below - stats.poisson.cdf(np.arange(below.size), mean)).max() < 0.004


def test_noise_keeps_the_mean_and_has_one_level_an_image():
    keys, image = jax.random.split(jax.random.key(0), 200), jnp.full((2, 10, 10, 10), 3.0)
    noisy = np.asarray(jax.jit(jax.vmap(poisson_noise, (0, None)))(keys, image)).reshape(200, -1)
    assert noisy.mean() == pytest.approx(3, abs=0.01)
    assert stats.kstest(noisy.var(1) / 3, "uniform").pvalue > 0.01


def test_flips_give_all_eight_mirror_images_and_keep_time():
    keys, image = jax.random.split(jax.random.key(0), 64), jnp.arange(16.0).reshape(2, 2, 2, 2)
    corners = np.asarray(jax.jit(jax.vmap(random_flips, (0, None)))(keys, image))[:, :, 0, 0, 0]
    assert set(map(tuple, corners)) == {(first, first + 8) for first in range(8)}


@pytest.mark.slow
def test_fcdlif_learns_and_then_takes_other_frames_and_units(mice, tmp_path):
    config = training.configure("fcdlif", grid=(8, 4, 4), epochs=15, runs=2, learning_rate=1e-3)
    training.train(training.prepare(mice, config, species="mouse"), tmp_path)
    losses = training.read_history(tmp_path).pivot(index="epoch", columns="run", values="train")
    assert (losses.iloc[-1] < 0.7 * losses.iloc[0]).all()

    model, scan = training.restore(tmp_path), mice[0].scan
    full = model.predict(scan, species="mouse")
    frames = Frames(*(edges[:7] for edges in FRAMES))
    short = replace(scan, frames=frames, data=50 * scan.data[..., :7], unit="kBq/mL", to_suv=0.02)
    np.testing.assert_allclose(
        model.predict(short, species="mouse").runs[:, :3], 50 * full.runs[:, :3], rtol=1e-3, atol=0.01
    )
    assert model.module().spatial(model.network.encode(scan).values[None]).shape == (1, 8, 32)
    with pytest.raises(InputError, match="give its unit, dose and weight"):
        model.predict(replace(short, to_suv=None), species="mouse")


@pytest.mark.slow
def test_the_baseline_learns_and_takes_only_its_own_frames(mice, tmp_path):
    config = training.configure("dlif-baseline", grid=(4, 2, 2), epochs=15, runs=1, learning_rate=1e-3)
    model = training.train(training.prepare(mice, config, species="mouse"), tmp_path)
    losses = training.read_history(tmp_path)["train"]
    assert losses.iloc[-1] < 0.7 * losses.iloc[0]
    with pytest.raises(InputError, match="has 3 frames"):
        model.predict(replace(phantom((2, 2, 2)), to_suv=1.0), species="mouse")
