from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from petif_jax import metrics, training
from petif_jax.cli.main import main
from petif_jax.errors import InputError
from petif_jax.frames import parse_frames
from petif_jax.io import write_blood, write_image, write_table
from petif_jax.quantify import quantify
from petif_jax.scan import Acquisition, Blood
from petif_jax.simulate.animals import draw_animals
from petif_jax.simulate.images import simulate_image
from petif_jax.training.checks.voxel_groups import body_groups

SCANNER = {"shape": (48, 24, 24), "frames": parse_frames("10x8,3x60,2x200,4x500")}


@pytest.fixture(scope="module")
def shipped():
    return training.restore("volumenet-mouse")


@pytest.fixture(scope="module")
def mice():
    return list(training.simulated_examples("mouse", 8, seed=306, images=True, **SCANNER))


def is_refused(model, scan):
    try:
        model.predict(replace(scan, acquisition=Acquisition()), species="mouse")
    except InputError:
        return True
    return False


@pytest.mark.parametrize("seed", range(3))
def test_the_groups_lie_in_their_organs_in_any_orientation(seed):
    rng = np.random.default_rng(seed)
    made = simulate_image(rng, draw_animals(rng, "mouse", 1)[0], any_orientation=True, **SCANNER)
    # A last frame that shows one organ alone gives its share in each group, and plays no part in the choice.
    for group, tissue in (("brain", "brain"), ("liver", "liver"), ("kidneys", "kidney")):
        made.scan.data[..., -1] = made.mask(tissue)
        assert body_groups(made.scan, "mouse")[f"presumed {group}"][-1] > 0.5


def test_organs_outside_the_field_of_view_are_left_out_and_the_scan_passes(shipped, mice):
    scan = mice[0].scan
    for part, count in ((np.s_[:], 5), (np.s_[:37], 4), (np.s_[18:37], 3), (np.s_[24:], 2)):
        cut = replace(scan, data=scan.data[part])
        assert len(body_groups(cut, "mouse")) == count
        assert not is_refused(shipped, cut)


def test_the_shipped_model_takes_fdg_and_refuses_undeclared_tracers(shipped, mice):
    errors = [metrics.mse(shipped.predict(m.scan, species="mouse").whole_blood, m.blood) for m in mice]
    assert np.median(errors) < 0.1  # the mean curve gives 1.2
    for tracer in ("FDOPA", "PSMA"):
        others = training.simulated_examples("mouse", 4, seed=307, images=True, tracer=tracer, **SCANNER)
        assert all(is_refused(shipped, mouse.scan) for mouse in others)


@pytest.mark.slow
def test_petif_train_goes_on_from_the_shipped_model_and_learns_a_labs_blood(shipped, mice, tmp_path):
    for mouse in mice[:6]:
        start, end = mouse.scan.frames
        blood = Blood(start=start, end=end, unit="SUV", whole_blood=1.3 * mouse.blood)
        write_image(tmp_path / f"{mouse.name}.nii", mouse.scan)
        write_blood(tmp_path / f"{mouse.name}.tsv", blood)
    names = [mouse.name for mouse in mice[:6]]
    files = {"path": [f"{name}.nii" for name in names], "blood": [f"{name}.tsv" for name in names]}
    write_table(tmp_path / "study.csv", {"scan": names, "subject": names, **files})
    flags = [f"--study={tmp_path / 'study.csv'}", f"--workdir={tmp_path / 'tuned'}", "--epochs=20"]
    assert main(["train", "--species=mouse", "--init=volumenet-mouse", *flags]) == 0

    tuned = training.restore(tmp_path / "tuned")
    for mouse in mice[6:]:
        before, after = (model.predict(mouse.scan, species="mouse") for model in (shipped, tuned))
        assert after.whole_blood.sum() / before.whole_blood.sum() == pytest.approx(1.3, abs=0.15)
        assert after.draws is not None
        assert len(after.warnings) == 1 and "simulated animals only" in after.warnings[0]
    # The table's scans are predicted by the one run that held them out.
    table = pd.read_csv(tmp_path / "tuned/predictions.tsv", sep="\t")
    held_out = mice[names.index(table["scan"][0])].scan
    np.testing.assert_allclose(
        table["predicted"], tuned.predict(held_out, species="mouse").runs[0], rtol=1e-3
    )


@pytest.mark.slow
def test_an_image_without_blood_gets_the_input_that_quantify_gives_it(tmp_path):
    mouse = next(training.simulated_examples("mouse", 1, seed=308, images=True, **SCANNER))
    write_image(tmp_path / "a.nii", mouse.scan)
    write_table(tmp_path / "study.csv", {"scan": ["a"], "subject": ["a"], "path": ["a.nii"]})
    (example,) = training.study_examples(tmp_path / "study.csv", species="mouse")
    expected = quantify(example.scan, species="mouse", maps=False).input_function["whole_blood"]
    assert example.target == "MCIF"
    np.testing.assert_allclose(example.blood, expected, rtol=0.01, atol=0.02)
