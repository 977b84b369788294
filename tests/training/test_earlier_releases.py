"""Nothing in stored/ may ever be made anew: users hold files like these.

Release 0.2.0 simulated the scans, trained the folders that bear its name, and wrote predictions.jsonl.
The folders that are named like the shipped models are those that it shipped.
"""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import pytest

from petif_jax import training
from petif_jax.errors import InputError
from petif_jax.findings import has
from petif_jax.findings.learned import Learned
from petif_jax.frames import Frames, parse_frames
from petif_jax.pretrained import SPECIES_OF
from petif_jax.scan import Curves, Image
from petif_jax.training.optimise.epochs import EpochRunner

STORED = Path(__file__).parent / "stored"
CASES = [json.loads(line) for line in (STORED / "predictions.jsonl").read_text().splitlines()]


@pytest.fixture(scope="module")
def arrays():
    with np.load(STORED / "scans.npz") as stored:
        return dict(stored)


def scan_of(arrays, name, factor=1):
    common = {"frames": Frames(*arrays[f"{name}.frames"]), "unit": "SUV", "to_suv": 1.0}
    if f"{name}.data" in arrays:
        data = factor * arrays[f"{name}.data"].astype(np.float32)
        return Image(data=data, affine=arrays[f"{name}.affine"], **common)
    values = factor * arrays[f"{name}.values"].astype(float)
    return Curves(regions=("LV", "Myocardium", "Brain", "Liver"), values=values, **common)


def assert_as_released(model, checkpoint, arrays, tolerance):
    for case in (case for case in CASES if case["checkpoint"] == checkpoint):
        scan = scan_of(arrays, case["scan"], case["factor"])
        predicted = model.predict(scan, species=model.domain.species, insist=True)
        close = {"rtol": tolerance, "atol": tolerance}
        np.testing.assert_allclose(predicted.whole_blood, case["whole_blood"], **close)
        if "warning" in case:
            assert (predicted.warnings[0], predicted.draws) == (case["warning"], None)
        else:
            interval = np.percentile(predicted.draws, [2.5, 97.5], 0)
            np.testing.assert_allclose(interval, [case["low"], case["high"]], **close)


@pytest.mark.parametrize("checkpoint", [*SPECIES_OF, "curvenet_0.2.0", "volumenet_0.1.0"])
def test_a_checkpoint_gives_the_curve_interval_and_check_that_it_gave(checkpoint, arrays):
    assert {"warning" in case for case in CASES if case["checkpoint"] == checkpoint} == {True, False}
    model = training.restore(STORED / checkpoint)
    assert_as_released(model, checkpoint, arrays, 2e-4)


def test_an_earlier_checkpoint_states_its_error_with_an_interval_unless_its_animals_chose_the_epoch():
    stated = training.restore(STORED / "volumenet-rat").notes[0]
    assert stated.code is Learned.VALIDATION_KI_ERROR and "a standard tissue" in stated
    assert has(training.restore(STORED / "lstm_0.1.0").notes, Learned.NO_INDEPENDENT_ANIMALS)


def test_a_checkpoint_without_statistics_predicts_and_says_what_it_lacks():
    frames = parse_frames("4x15,2x120,3x600")
    values = np.array([[1, 9, 6, 4, 3, 2, 1.5, 1.2, 1], [0.4, 3, 3, 2.5, 2.5, 2.7, 3, 3.5, 4]])
    scan = Curves(frames=frames, unit="SUV", to_suv=1.0, regions=("LV", "Myocardium"), values=values)
    model = training.restore(STORED / "lstm_0.1.0")
    expected = [2.69077, 9.70148, 7.84145, 4.73716, 3.12504, 1.91265, 1.26956, 0.86884, 0.72659]
    predicted = model.predict(scan, species="rat")
    assert predicted.draws is None and has(predicted.notes, Learned.NO_TRAINING_STATISTICS)
    np.testing.assert_allclose(predicted.whole_blood, expected, atol=1e-4)
    assert (model.domain.tracer, model.domain.unit, len(model.runs)) == ("FDG", "SUV", 2)


@pytest.fixture(scope="module")
def ten_rats(arrays):
    names = [f"rat_{index}" for index in range(10)]
    examples = [
        training.Example(name, name, scan_of(arrays, name), arrays[f"{name}.blood"]) for name in names
    ]
    return training.prepare(
        examples, training.configure("curvenet", width=2, runs=2, epochs=40), species="rat"
    )


def test_a_finished_folder_is_reused(ten_rats, tmp_path):
    folder = shutil.copytree(STORED / "curvenet_0.2.0", tmp_path / "model")
    assert training.train(ten_rats, folder).folder == folder


def test_an_unfinished_folder_is_refused_for_other_data(ten_rats, tmp_path):
    folder = shutil.copytree(STORED / "unfinished_0.2.0", tmp_path / "model")
    items = tuple(item._replace(blood=0.9 * item.blood) for item in ten_rats.items)
    with pytest.raises(InputError, match="differs in data"):
        training.train(replace(ten_rats, items=items), folder)


@pytest.mark.slow
def test_an_unfinished_folder_resumes_to_the_model_that_its_release_made(
    ten_rats, arrays, tmp_path, monkeypatch
):
    """Its first run stopped after 30 of 40 epochs, and the second had not begun."""
    folder, epochs, descend = (
        shutil.copytree(STORED / "unfinished_0.2.0", tmp_path / "model"),
        [],
        EpochRunner.descend,
    )
    monkeypatch.setattr(EpochRunner, "descend", lambda *arguments: epochs.append(1) or descend(*arguments))
    model = training.train(ten_rats, folder, execution=training.Execution(devices=jax.devices("cpu")[:1]))
    assert len(epochs) == 10 + 40
    assert_as_released(model, "curvenet_0.2.0", arrays, 0.01)
