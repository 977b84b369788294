"""Shared beds, of the crude phantom where that will do, since it shares nothing with the simulator."""

import argparse
import json
from dataclasses import replace

import nibabel
import numpy as np
import pytest
from scipy import ndimage

from petif_jax import io
from petif_jax.cli import split as command
from petif_jax.errors import InputError
from petif_jax.findings import has
from petif_jax.findings.bed import SharedBed
from petif_jax.findings.reading import ScanReading
from petif_jax.frames import Frames, parse_frames
from petif_jax.imaging.bed.bodies import check_one_animal, find_animals, find_arrival
from petif_jax.imaging.bed.cutting import cut_out
from petif_jax.pipeline.split import split_bed
from petif_jax.pipeline.study import run_study
from petif_jax.quantify import Settings, quantify
from petif_jax.scan import Acquisition
from petif_jax.simulate.animals import draw_animals
from petif_jax.simulate.beds import LAYOUTS, simulate_bed, simulate_occupant
from petif_jax.species import SPECIES

MOUSE = SPECIES["mouse"]
DELAYS = (8.0, 97.0)
ORGANS = ("rv", "liver", "lung", "brain", "kidney", "bladder")
HEADER = Acquisition(tracer="FDG", injection_time=8.0, decay_corrected=True, dose=20.0, weight=37.9)


@pytest.fixture(scope="module")
def two(phantom):
    """The second has a fifth of the dose, and the first a hot injection site."""
    common = {"schedule": "30x5,6x30,2x135,10x300", "noise": 0.1}
    return (
        phantom(1, extras=(*ORGANS, "depot"), delay=DELAYS[0], scale=500, **common),
        phantom(2, extras=ORGANS, delay=DELAYS[1], scale=100, ki=0.06, **common),
    )


def abreast(first, second, step=42):
    """Head to tail, `step` voxels apart. At 28 voxels the bodies touch."""
    data = np.zeros((step + first.data.shape[0], *first.data.shape[1:]), np.float32)
    data[:-step] += first.data
    data[step:] += second.data[:, ::-1, ::-1]
    affine = first.affine + np.eye(4, k=3) * -30
    return replace(first, data=data, affine=affine, acquisition=HEADER)


@pytest.fixture(scope="module")
def bed(two):
    return abreast(two[0].image, two[1].image)


def split(image, folder, **options):
    io.write_image(folder / "bed_pet.nii", image)
    return split_bed(folder / "bed_pet.nii", folder / "out", "mouse", options)


def with_hot_object(image, box, curve, scatter):
    """Widens the view by 50 voxels, and puts an object into it."""
    data = np.pad(image.data, [(0, 50), (0, 0), (0, 0), (0, 0)])
    hot = np.zeros(data.shape[:3], np.float32)
    hot[box] = 1
    hot = ndimage.gaussian_filter(hot, 0.8) + scatter * ndimage.gaussian_filter(hot, 7)
    return replace(image, data=data + hot[..., None] * np.float32(curve))


@pytest.mark.parametrize("step", [42, 28, 25])
def test_bodies_are_found_apart_touching_and_pressed_together(two, step):
    found = find_animals(abreast(two[0].image, two[1].image, step), MOUSE)
    assert [body.arrival for body in found.bodies] == pytest.approx(DELAYS, abs=5)
    assert found.touching == ([] if step == 42 else [(1, 2)])
    width = two[0].image.data.shape[0]
    for organ in ("wall", "cavity", "brain", "bladder"):
        assert np.all(found.owner[:width][two[0].masks[organ]] == 1)
        assert np.all(found.owner[step:, ::-1, ::-1][two[1].masks[organ]] == 2)


def test_neither_the_order_of_the_axes_nor_missing_voxels_change_the_numbers(bed):
    order, data = [2, 0, 1], bed.data.copy()
    data[:2], data[15, 15, 40, 3] = np.nan, np.inf
    flip = np.diag([1.0, -1, 1, 1])
    flip[1, 3] = data.shape[0] - 1
    turned = replace(bed, data=data.transpose(*order, 3)[:, ::-1], affine=bed.affine[:, [*order, 3]] @ flip)
    for one, other in zip(find_animals(bed, MOUSE).bodies, find_animals(turned, MOUSE).bodies, strict=True):
        assert one.centre == pytest.approx(other.centre, abs=2)
        assert one.arrival == pytest.approx(other.arrival, abs=1)


@pytest.fixture(scope="module")
def four():
    rng = np.random.default_rng(7)
    animals = zip(
        draw_animals(rng, "mouse", 4), (30, 17, 24, 21), (18, 4, 9, 6), (30, 120, 30, 190), strict=True
    )
    grid = {"shape": (80, 28, 28), "voxel_size": (1.2, 1.2, 1.2), "tilt": 3}
    return [simulate_occupant(rng, a._replace(weight=w, dose=d), delay, **grid) for a, w, d, delay in animals]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("gap", "scatter", "absent"), [(0, 0.15, ()), (5, 0, (1,)), (5, 0.15, (1, 2, 3))])
def test_every_simulated_mouse_is_found_whole_with_its_injection(four, layout, gap, scatter, absent):
    simulated = simulate_bed(four, layout, gap=gap, turned=(1, 2), absent=absent, scatter=scatter)
    found, present = find_animals(simulated.scan, MOUSE), np.delete(range(4), absent)
    numbers = found.owner[*simulated.hearts.T]
    assert sorted(numbers) == list(range(1, len(found.bodies) + 1))
    for index, number in zip(present, numbers, strict=True):
        assert np.mean(found.owner[simulated.owner == index + 1] == number) > 0.9
        assert found.bodies[number - 1].arrival == pytest.approx(four[index].injection_time, abs=10)
        assert check_one_animal(cut_out(simulated.scan, found, number), MOUSE) == ()


def test_a_weak_second_animal_is_refused_with_the_remedy(two):
    weak = replace(two[1].image, data=two[1].image.data / 4)  # a twentieth of the first
    with pytest.raises(InputError, match=r"2 animals; 'petif split'"):
        check_one_animal(abreast(two[0].image, weak), MOUSE)
    doubts = check_one_animal(abreast(two[0].image, weak), MOUSE, lv_is_labelled=True)
    assert has(doubts, SharedBed.LABELS_IN_SHARED_BED) and check_one_animal(weak, MOUSE) == ()


@pytest.mark.parametrize(
    ("box", "level", "scatter"),
    [
        (np.s_[55:60, 12:17, 35:50], 1e6, 0.1),  # a syringe, with its scatter
        (np.s_[29:32, 14:17, :40], 1e4, 0),  # a tail beside the body
        (np.s_[28:42, 8:22, 10:24], 100, 0),  # a tumour of 1.3 mL on the flank
    ],
)
def test_a_hot_object_is_no_second_animal(two, box, level, scatter):
    curve = level if scatter else level * two[1].curves["wall"]
    found = find_animals(with_hot_object(two[1].image, box, curve, scatter), MOUSE)
    assert [body.arrival for body in found.bodies] == pytest.approx([DELAYS[1]], abs=5)
    assert len(found.others) == (scatter > 0)


def test_a_neighbours_scatter_is_no_injection_and_an_infusion_has_no_baseline():
    frames = parse_frames("60x5,25x60")
    own = (frames.start >= 200) * (1 + 2 * np.exp(-(frames.start - 200).clip(0) / 60))
    assert find_arrival(frames, own + 0.7 * (frames.start >= 20)) == pytest.approx(200, abs=5)
    assert find_arrival(frames, 1 - np.exp(-(frames.middle - 60).clip(0) / 150)) == pytest.approx(60, abs=10)
    assert find_arrival(frames, np.exp(-frames.middle / 3000)) is None


def test_the_command_writes_each_animal_on_its_own_clock_without_the_beds_dose(bed, tmp_path, capsys):
    io.write_image(tmp_path / "=day 1_pet.nii", bed, fields={"AttenuationCorrection": "none"})
    parser = argparse.ArgumentParser()
    command.add_arguments(parser)
    arguments = parser.parse_args(
        [str(tmp_path / "=day 1_pet.nii"), "--species=mouse", f"--out={tmp_path}/out"]
    )
    assert command.run(arguments) == 0
    assert "weight of 37.9 g" in capsys.readouterr().out
    assert (tmp_path / "out/bed.png").read_bytes().startswith(b"\x89PNG")

    entries = io.read_study(tmp_path / "out/study.csv")
    assert [entry.scan for entry in entries] == ["day-1_animal-1", "day-1_animal-2"]
    assert [entry.options for entry in entries] == [{"injection_time": "0 s"}] * 2
    assert np.array_equal(sum(nibabel.load(entry.path).get_fdata() for entry in entries), bed.data)
    for entry, delay in zip(entries, DELAYS, strict=True):
        image = io.read_scan(entry.path)
        shift = -image.frames.start[0]
        assert shift == pytest.approx(delay, abs=5) and image.frames.end == pytest.approx(
            bed.frames.end - shift
        )
        assert image.acquisition == Acquisition("FDG", 0, True) and image.to_suv is None
        assert image.affine == pytest.approx(bed.affine) and has(
            image.notes, ScanReading.NO_ATTENUATION_CORRECTION
        )
        # The image is corrected to the bed's start, when a dose of 5 MBq at the injection was larger.
        filled = io.read_scan_with(entry.path, {"dose": "5", "weight": "20"})
        assert filled.to_suv == pytest.approx(20 / (5000 * 2 ** (shift / 6586.2)))
    with pytest.raises(InputError, match="not empty"):
        command.run(arguments)


@pytest.mark.parametrize(("unit", "per_kbq"), [("SUV", 37.9 / 20_000), ("%ID/g", 100 / 20_000)])
def test_a_unit_that_rests_on_the_beds_dose_is_undone(bed, tmp_path, unit, per_kbq):
    result = split(replace(bed, unit=unit, data=bed.data * np.float32(per_kbq)), tmp_path)
    image = io.read_scan(result.images[1])
    assert image.unit == "kBq/mL" and np.allclose(image.data[42:], bed.data[42:], rtol=1e-5, atol=1e-3)
    # Such a unit is corrected to the header's injection.
    assert image.decay_reference - image.frames.start[0] == HEADER.injection_time


def test_the_beds_suv_is_no_unit_where_it_cannot_be_undone(bed, tmp_path):
    result = split(replace(bed, unit="SUV", acquisition=Acquisition()), tmp_path)
    image = io.read_scan_with(result.images[0], {"dose": "5", "weight": "20"})
    assert (image.unit, image.to_suv) == (io.UNKNOWN_UNIT, None)
    assert has(result.findings, SharedBed.BED_UNIT_LOST)


def test_a_static_scan_keeps_its_clock_and_asks_for_the_injections(bed, tmp_path):
    frames, header = Frames(np.array([0.0]), np.array([300.0])), replace(HEADER, injection_time=-3300.0)
    result = split(replace(bed, data=bed.data[..., -1:], frames=frames, acquisition=header), tmp_path)
    assert [finding.code for finding in result.findings].count(SharedBed.INJECTION_NOT_SEEN) == 2
    assert not any(entry.options for entry in io.read_study(tmp_path / "out"))
    sidecar = json.loads((tmp_path / "out/bed_animal-2_pet.json").read_text())
    assert (sidecar["FrameTimesStart"], sidecar["InjectionStart"]) == ([0], -3300)


def test_an_injection_in_long_frames_and_a_lone_animal_are_told(phantom, tmp_path):
    result = split(phantom(3, extras=ORGANS, delay=250).image, tmp_path)
    codes = {finding.code for finding in result.findings}
    assert {SharedBed.BOLUS_IN_LONG_FRAMES, SharedBed.ONE_ANIMAL_IN_BED} <= codes
    assert result.bed.bodies[0].arrival == pytest.approx(250, abs=40)


@pytest.mark.parametrize("fault", ["empty", "noise", "scaled up"])
def test_an_image_with_no_animal_is_refused_and_leaves_nothing(bed, tmp_path, fault):
    noise = np.random.default_rng(0).standard_normal(bed.data.shape, np.float32)
    changes = {
        "empty": {"data": 0 * bed.data},
        "noise": {"data": noise},
        "scaled up": {"affine": bed.affine @ np.diag([10, 10, 10, 1])},
    }
    with pytest.raises(InputError, match="no animal found"):
        split(replace(bed, **changes[fault]), tmp_path)
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_the_table_as_written_gives_the_ki_of_the_animal_alone(two, tmp_path):
    first, second = (each.image for each in two)
    split(abreast(first, second, 28), tmp_path)
    study, settings = tmp_path / "out/study.csv", Settings(species="mouse", maps=False)
    assert not run_study(study, tmp_path / "results", {}, settings, report=False).failures
    table = io.read_results(tmp_path / "results/kinetics.tsv").set_index(["scan", "region"])
    assert table["SUV"].isna().all()

    alone = replace(abreast(replace(first, data=0 * first.data), second, 28), acquisition=Acquisition())
    own = quantify(alone, species="mouse", t_star=600 + DELAYS[1], maps=False).kinetics.set_index("region")
    for column in ("Ki_patlak", "Ki_corrected"):
        expected = own.loc["Myocardium", column]
        assert table.loc[("bed_animal-2", "Myocardium"), column] == pytest.approx(expected, rel=0.05)
