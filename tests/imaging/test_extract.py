from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from experiments.image_accuracy import score, simulate
from experiments.image_calibration import remaining_errors
from petif_jax.errors import InputError
from petif_jax.findings import has
from petif_jax.findings.imaging import Imaging
from petif_jax.frames import parse_frames
from petif_jax.imaging.extract import doubts, extract_regions
from petif_jax.imaging.heart.calibration import RINGS
from petif_jax.imaging.heart.form import SCAR
from petif_jax.imaging.heart.geometry import Ellipsoids
from petif_jax.imaging.heart.mixing import draw
from petif_jax.imaging.heart.model import Shape
from petif_jax.imaging.heart.search import likeliest
from petif_jax.imaging.regions import threshold_masks
from petif_jax.kinetics.sampled import Input
from petif_jax.quantify import quantify
from petif_jax.quantify.image_maps import make_maps
from petif_jax.report.figures.images import maps_figure, regions_figure
from petif_jax.report.scan_report import result_figures
from petif_jax.scan import Blood
from petif_jax.simulate.animals import draw_animals
from petif_jax.simulate.images import simulate_image
from petif_jax.species import SPECIES

pytestmark = pytest.mark.slow
MOUSE, RAT = SPECIES["mouse"], SPECIES["rat"]


def inside(regions, name, true):
    number = {name: number for number, name in regions.names.items()}[name]
    return true[regions.labels == number].mean()


def check_mixing(regions, truth):
    pool, wall = (regions.labels == number for number in (1, 2))
    shares = truth.shares
    blood = shares["cavity"] + 0.1 * shares["wall"] + shares.get("rv", 0)
    true = {
        "r_b": blood[pool].mean(),
        "S_mb": 0.9 * shares["wall"][pool].mean(),
        "r_m": 0.9 * shares["wall"][wall].mean(),
    }
    true["S_mb"] += regions.mixing.added_wall * true["r_m"]
    true["r_b"] += regions.mixing.added_wall * blood[wall].mean()
    for name, value in true.items():
        assert abs(regions.mixing.mean[name] - value) < 2 * regions.mixing.sd[name]
    assert regions.mixing.sd["r_b"] < 0.08 and regions.mixing.sd["r_m"] < 0.08


@pytest.fixture(scope="module")
def crowded(phantom):
    """A heart among everything that could be taken for it, in Bq/mL, with holes in the image."""
    extras = ("rv", "liver", "brain", "kidney", "bladder", "site", "depot")
    truth = phantom(1, extras=extras, scale=4e5)
    truth.image.data[*np.argwhere(truth.masks["wall"])[40], 20] = np.nan
    truth.image.data[:2] = np.nan
    return truth, extract_regions(truth.image, MOUSE, fwhm=1.4)


def test_the_organs_are_found_among_hot_spots(crowded):
    truth, regions = crowded
    organs = {"LV": "cavity", "Myocardium": "wall", "RV": "rv", "Liver": "liver", "Brain": "brain"}
    assert regions.curves.regions == tuple(organs)
    for name, organ in organs.items():
        assert inside(regions, name, truth.masks[organ]) > 0.85
    means = [truth.image.data[regions.labels == number].mean(axis=0) for number in regions.names]
    np.testing.assert_allclose(regions.curves.values, means, rtol=1e-4, atol=1)
    assert has(regions.curves.notes, Imaging.VOXELS_MISSING)
    assert has(regions.curves.notes, Imaging.MOTION_SMALL) and not regions.warnings


def test_the_wall_and_its_recovery_are_measured(crowded):
    truth, regions = crowded
    assert regions.heart.wall_thickness == pytest.approx(0.9, rel=0.12)
    check_mixing(regions, truth)


def test_a_pool_whose_wall_is_like_its_surroundings_is_no_ventricle(crowded):
    heart = crowded[1].heart
    assert not doubts(heart, 0.0)
    assert has(doubts(heart._replace(activity=np.ones_like(heart.activity)), 0.0), Imaging.HEART_DOUBTFUL)


def test_a_wall_that_is_mostly_scar_is_doubted(crowded):
    heart = crowded[1].heart
    sources = heart.sources.copy()
    sources[SCAR] = 0.6 * heart.parts[1]
    assert has(doubts(heart._replace(sources=sources), 0.5), Imaging.WALL_MOSTLY_SCAR)


def test_a_defect_is_doubted_only_in_an_image_that_rings(crowded):
    plain, ringing = (crowded[1].heart._replace(sharper_blood=value) for value in (0.1, 1.0))
    assert not doubts(plain, 0.3) and not doubts(ringing, 0.0)
    assert has(doubts(ringing, 0.3), Imaging.DEFECT_UNDER_RINGING)


def test_two_thresholds_ring_the_pool(crowded):
    truth, regions = crowded
    found = extract_regions(truth.image, MOUSE, fwhm=1.4, wall_threshold=0.6, pool_threshold=0.5)
    assert inside(found, "LV", truth.masks["cavity"]) > 0.9
    assert np.mean(found.labels[truth.masks["wall"]] == 2) > 0.85
    late = truth.image.data[..., -3:].mean(axis=-1)
    late /= late[found.labels == 2].max()
    assert late[found.labels == 1].max() <= 0.5 and late[found.labels == 2].min() > 0.6

    drawing = draw(truth.image, regions.heart)
    with pytest.raises(InputError, match="encloses no blood pool"):
        threshold_masks(truth.image, drawing, regions.heart, drawing.sharp[0] > -1, 0.99, None)


def test_a_fasted_rat_with_a_hot_vein_and_no_stated_blur(phantom):
    options = {"size": 2, "voxel": (1, 1, 1.2), "schedule": "11x8,1x12,2x60,1x180,8x400", "fwhm": 1.9}
    truth = phantom(2, ki=0.006, extras=("rv", "cava"), **options)
    regions = extract_regions(truth.image, RAT)
    assert inside(regions, "LV", truth.masks["cavity"]) > 0.95
    assert regions.heart.fwhm == pytest.approx(1.9, rel=0.2)
    assert Imaging.ORGANS_NOT_FOUND(regions="Liver, Brain") in regions.curves.notes
    check_mixing(regions, truth)


@pytest.mark.parametrize("drawn", [False, True])
def test_uptake_beside_a_cold_wall_does_not_count_as_its_own(phantom, drawn):
    truth = phantom(4, ki=0.005, extras=("rv", "liver"), noise=0.05, fwhm=1.6)
    time = np.arange(0.5, 3600)
    result = quantify(
        truth.image,
        species="mouse",
        method="measured",
        blood=Blood(start=time, end=time, unit="kBq/mL", whole_blood=truth.blood),
        plasma_ratio="none",
        labels=(truth.masks["cavity"] + 2 * truth.masks["wall"], {1: "LV", 2: "Myocardium"})
        if drawn
        else None,
        fwhm=1.6,
        maps=False,
    )
    wall = result.kinetics.set_index("region").loc["Myocardium"]
    assert wall["Ki_corrected"] == pytest.approx(0.005, rel=0.2)
    assert wall["Ki_corrected_low"] < 0.005 < wall["Ki_corrected_high"]


def test_motion_is_corrected_alike_for_regions_labels_and_maps(phantom):
    truth = phantom(3, noise=0.1, extras=("rv", "liver"))
    data = truth.image.data.copy()
    data[..., -6:] = ndimage.shift(data[..., -6:], (1, 0, 0, 0), order=0, mode="nearest")
    moved = replace(truth.image, data=data)
    result = quantify(moved, species="mouse")
    regions = result.regions
    np.testing.assert_allclose(regions.heart.shifts[-1] - regions.heart.shifts[5], (0.78, 0, 0), atol=0.1)
    assert has(result.assumptions, Imaging.MOTION_CORRECTED)
    wall = result.kinetics.set_index("region").loc["Myocardium"]
    assert result.maps["ki"].values[regions.labels == 2].mean() == pytest.approx(wall["Ki_patlak"], rel=1e-3)

    again = quantify(moved, species="mouse", labels=(regions.labels, regions.names), maps=False)
    for column in ("Ki_patlak", "Ki_corrected"):
        np.testing.assert_allclose(again.kinetics[column], result.kinetics[column], rtol=1e-3)


def test_a_drawn_tumour_gets_the_automatic_heart_beside_it(crowded):
    truth, automatic = crowded
    tumour = (255 * truth.masks["kidney"]).astype(np.uint8), {255: "Tumour"}
    regions = extract_regions(truth.image, MOUSE, labels=tumour, fwhm=1.4)
    assert regions.curves.regions == ("Tumour", *automatic.curves.regions)
    np.testing.assert_array_equal(regions.labels == 255, truth.masks["kidney"])
    np.testing.assert_allclose(regions.cleared.values[1:], automatic.cleared.values, rtol=1e-4, atol=1)
    assert regions.mixing.mean == pytest.approx(automatic.mixing.mean, rel=1e-3)


@pytest.mark.parametrize("schedule", ["1x3000", "1x1200,6x300"])
def test_labels_stand_alone_where_no_bolus_shows_the_heart(phantom, schedule):
    truth = phantom(extras=["brain"], schedule=schedule)
    regions = extract_regions(truth.image, MOUSE, labels=(truth.masks["brain"].astype(int), {1: "Brain"}))
    assert regions.curves.regions == ("Brain",)
    assert Imaging.HEART_NOT_ADDED(cause="no heart found") in regions.curves.notes


@pytest.mark.parametrize("moved", [0, 1], ids=["still", "moving"])
def test_a_scan_that_began_after_the_injection_is_refused_before_any_fit(phantom, monkeypatch, moved):
    image = phantom(extras=("rv", "liver", "kidney", "bladder"), schedule="1x1200,6x10,4x60,7x300").image
    data = np.concatenate([image.data[..., 1:7], np.roll(image.data[..., 7:], moved, 0)], -1)
    late = replace(image, data=data, frames=parse_frames("6x10,4x60,7x300"))
    monkeypatch.delattr("petif_jax.imaging.heart.search.fit_ellipsoids")
    with pytest.raises(InputError, match=r"bolus is missing.*`method=population`"):
        quantify(late, species="mouse")


def test_an_infarct_is_sized_and_placed(phantom):
    truth = phantom(5, extras=("rv", "liver"), noise=0.1, infarct=True)
    result = quantify(truth.image, species="mouse", maps=False)
    share = truth.masks["scar"].sum() / (truth.masks["scar"] | truth.masks["wall"]).sum()
    assert result.regional.heart["defect_percent"][0] == pytest.approx(100 * share, abs=8)
    assert has(result.assumptions, Imaging.UPTAKE_DEFECT)
    ki = result.regional.segments.set_index("name")["Ki_corrected"]
    assert ki.filter(like="lateral").max() < 0.6 * ki.filter(like="septal").min()
    whole = result.kinetics.set_index("region").loc["Myocardium", "Ki_corrected"]
    assert whole / ki.filter(like="septal").mean() == pytest.approx(1 - 0.9 * share, abs=0.1)
    titles = [axes.get_title() for axes in result_figures(result)["heart"].axes]
    assert "Mid short axis" in titles and "Vertical long axis" in titles


def test_labels_are_used_as_they_are(crowded):
    truth, _ = crowded
    labels = truth.masks["cavity"] + 2 * truth.masks["wall"] + 7 * truth.masks["kidney"]
    names = {1: "pool", 2: "Myo", 7: "left kidney"}
    regions = extract_regions(truth.image, MOUSE, labels=(labels, names), chosen={"lv": "pool"}, fwhm=1.4)
    assert regions.curves.regions == tuple(names.values())
    np.testing.assert_allclose(
        regions.curves.values[2], truth.image.data[labels == 7].mean(axis=0), rtol=1e-4, atol=1
    )
    check_mixing(regions, truth)


def test_labels_that_miss_the_heart_are_doubted(crowded):
    truth, _ = crowded
    core = ndimage.binary_erosion(truth.masks["kidney"], iterations=2)
    labels = (2 * truth.masks["kidney"] - core, {1: "LV", 2: "Myocardium"})
    regions = extract_regions(truth.image, MOUSE, labels=labels)
    assert regions.mixing is None
    assert has(regions.curves.notes, Imaging.HEART_NOT_FITTED)


def test_two_animals_are_refused(phantom):
    first, later = phantom(1, extras=["rv"]).image, phantom(2, ki=0.01, delay=25, scale=0.5).image
    with pytest.raises(InputError, match="petif split"):
        extract_regions(replace(first, data=np.concatenate([first.data, later.data])), MOUSE)


def test_a_kidney_or_a_knot_of_veins_is_no_second_heart():
    activity = np.array([[1, 3, 2, 1.5, 1.2, 1, 0.5], [0.2, 0.6, 1, 1.3, 1.6, 2, 2.4]])
    heart = Ellipsoids(np.zeros(3), 1.0, Shape().vector(), np.eye(28), np.eye(3), activity, np.zeros((1, 3)))
    kidney = heart._replace(activity=np.ones_like(heart.activity), size=1.6 * heart.size)
    knot = heart._replace(vector=heart.shape._replace(log_length=0.0).vector(), size=0.75 * heart.size)
    smaller_animal = heart._replace(size=0.8 * heart.size)
    assert likeliest([kidney, heart, knot, smaller_animal]) == [1, 3]
    assert likeliest([kidney]) == [0]


def test_a_body_with_no_heart_is_refused(phantom):
    image = phantom(heart=False, extras=("kidney", "bladder", "site", "depot"), noise=0.05).image
    noise = np.random.default_rng(0).standard_normal(image.data.shape, np.float32)
    still = np.repeat(phantom().image.data[..., -1:], 32, axis=-1)
    for data in (image.data, 0 * image.data, noise, still, image.data[:, :, :1]):
        with pytest.raises(InputError, match="no heart found"):
            extract_regions(replace(image, data=data), MOUSE)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"segmentation": "magic"}, "unknown segmentation"),
        ({"wall_threshold": 60}, "share"),
        ({"fwhm": 0.0}, "blur"),
        ({"fwhm": np.nan}, "blur"),
        ({"labels": (np.zeros((34, 31, 90), int), {1: "LV"})}, "'LV' has no voxel"),
        ({"labels": (np.zeros((34, 31, 90), int), {1: "LV"}), "pool_threshold": 0.5}, "not both"),
    ],
)
def test_bad_options_are_refused(crowded, options, message):
    with pytest.raises(InputError, match=message):
        extract_regions(crowded[0].image, MOUSE, **options)


def test_scaled_voxels_and_empty_frames_are_named(crowded):
    image = crowded[0].image
    with pytest.raises(InputError, match=r"7\.8 x 7\.8 x 8 mm are too coarse"):
        extract_regions(replace(image, affine=10 * image.affine), MOUSE)
    with pytest.raises(InputError, match="frame 3 holds no numbers"):
        extract_regions(replace(image, data=np.where(np.arange(32) == 2, np.nan, image.data)), MOUSE)


@pytest.mark.parametrize("index", [0, 2], ids=["fbp", "osem-psf"])
def test_a_reconstructed_mouse_gives_its_ki(index):
    scores = score(simulate(seed=50, index=index)[0])
    assert scores["found"] and scores["defect"] < 5
    assert abs(scores["Ki_patlak error"]) < 0.15 and abs(scores["Ki_corrected error"]) < 0.25
    assert scores["Ki_corrected covered"]


def test_the_default_simulated_mouse_gives_its_coefficients_and_its_ki():
    rng = np.random.default_rng(0)
    simulated = simulate_image(rng, draw_animals(rng, "mouse", 1)[0])
    result = quantify(simulated.scan, species="mouse", maps=False)
    wall = result.kinetics.set_index("region").loc["Myocardium"]
    assert wall["Ki_corrected"] == pytest.approx(simulated.truth["Ki_corrected"], rel=0.08)
    assert wall["status"] == "ok"
    seen, errors = remaining_errors(simulated, result.regions)
    assert np.all(np.abs(errors) < (0.06, 0.06, 0.03)) and seen.ringing < RINGS


def test_the_atria_are_not_taken_for_the_ventricle():
    rng = np.random.default_rng([9400, 28])
    scores = score(simulate_image(rng, draw_animals(rng, "mouse", 15)[-1], any_orientation=True))
    assert scores["found"] and scores["Ki_corrected covered"]


def test_figures_show_names_as_text_and_maps_with_units(crowded, tmp_path):
    truth, regions = crowded
    regions = regions._replace(names={**regions.names, 4: r"$\bad$"})
    blood = 4e5 * truth.blood[::5]
    maps = make_maps(
        truth.image, Input(np.arange(0.5, 3600, 5), blood, blood), t_star=600, glucose=7, lumped_constant=0.67
    )
    figures = regions_figure(truth.image, regions), maps_figure(truth.image, regions, maps)
    for figure in figures:
        figure.savefig(tmp_path / "figure.png", dpi=40)
    assert r"$\bad$" in [text.get_text() for text in figures[0].legends[0].get_texts()]
    labels = {axes.get_ylabel() for axes in figures[1].axes} | {axes.get_title() for axes in figures[1].axes}
    assert {text for item in maps.values() for text in item[1:]} <= labels


def test_labels_work_on_an_image_too_small_to_hold_a_heart(crowded):
    truth, _ = crowded
    curves = np.float32([truth.curves["cavity"], truth.curves["wall"]])
    image = replace(truth.image, data=curves[:, None, None], affine=np.eye(4))
    regions = extract_regions(image, MOUSE, labels=(np.array([[[1]], [[2]]]), {1: "LV", 2: "Myocardium"}))
    np.testing.assert_allclose(regions.curves.values, curves, rtol=1e-6)
    assert regions.mixing is None
