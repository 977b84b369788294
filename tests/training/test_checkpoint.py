import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from petif_jax import training
from petif_jax.errors import InputError
from petif_jax.findings.learned import Refusal
from petif_jax.frames import Frames, parse_frames
from petif_jax.scan import Acquisition, Image
from petif_jax.training.inference import checkpoint
from petif_jax.training.optimise.gradients import State
from petif_jax.training.optimise.progress import Progress, load_progress, save_progress

STORED = Path(__file__).parent / "stored/lstm_0.1.0"
PREDICT = """
import json, sys
from petif_jax import io, training
model = training.restore(sys.argv[1])
scans = map(io.read_scan, sys.argv[2:])
print(json.dumps([model.predict(scan, species="rat").whole_blood.tolist() for scan in scans]))
unwanted = ("petif_jax.simulate", "petif_jax.mcif", "petif_jax.training.optimise", "petif_jax.training.data")
assert not [name for name in sys.modules if name.startswith(unwanted)]
"""


@pytest.fixture(scope="module")
def lstm(dataset, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lstm")
    training.train(dataset, folder)
    return training.restore(folder)


@pytest.fixture(scope="module")
def ridge(rats):
    return training.train(training.prepare(rats, training.configure("ridge"), species="rat"))


@pytest.mark.slow
def test_a_new_process_reproduces_the_predictions_with_no_trainer_or_simulator(lstm, study):
    table = pd.read_csv(lstm.folder / "predictions.tsv", sep="\t")
    scans = [study.parent / f"{name}.tsv" for name in table["scan"].unique()]
    output = subprocess.check_output([sys.executable, "-c", PREDICT, lstm.folder, *scans])
    assert list(table) == ["scan", "frame_start", "frame_end", "predicted", "reference"]
    np.testing.assert_allclose(np.ravel(json.loads(output)), table["predicted"], rtol=1e-6)


def test_statistics_are_stored_with_the_weights(ridge, tmp_path):
    checkpoint.save(tmp_path, replace(ridge, statistics={"width": np.array([1.5, 2.0])}))
    assert training.restore(tmp_path).statistics["width"].tolist() == [1.5, 2.0]


@pytest.mark.parametrize("name", ["plain", "[18F]FDG 50% *"])
def test_only_the_latest_progress_is_kept_and_read(name, tmp_path):
    def after(epochs):
        weights = {"bias": np.full(2, epochs, np.float32)}
        return Progress(State(weights, ()), weights, np.ones((epochs, 2)))

    folder = tmp_path / name / "run_0"
    assert len(load_progress(folder, after(0)).history) == 0
    (folder / ".DS_Store").write_text("")
    for epochs in (2, 10, 10):
        save_progress(folder, after(epochs))
    np.testing.assert_equal(load_progress(folder, after(0)), after(10))
    assert [path.name for path in folder.iterdir() if path.is_dir()] == ["10"]


def test_a_model_is_stored_in_a_folder_that_is_named_after_its_tracer(ridge, rats, tmp_path):
    training.train(training.prepare(rats, ridge.config, species="rat"), tmp_path / "[18F]FDG/model")
    np.testing.assert_equal(training.restore(tmp_path / "[18F]FDG/model").runs, ridge.runs)


def cut_weights(folder):
    for file in folder.glob("weights/**/d/*"):
        file.write_bytes(file.read_bytes()[:40])


def edit(folder, **changes):
    fields = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps(fields | changes))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (cut_weights, "weights: is damaged"),
        (lambda folder: shutil.rmtree(folder / "weights"), "weights: is damaged"),
        (lambda folder: (folder / "model.json").write_text('{"format": 1, "con'), "model.json: is damaged"),
        (lambda folder: (folder / "model.json").unlink(), "holds no finished model"),
        (lambda folder: edit(folder, format=2), "has format 2"),
        (lambda folder: edit(folder, regions=["LV"]), "weights do not fit"),
    ],
)
def test_a_damaged_checkpoint_gets_one_line(damage, message, tmp_path):
    damage(shutil.copytree(STORED, tmp_path / "model"))
    with pytest.raises(InputError, match=message) as error:
        training.restore(tmp_path / "model")
    assert "\n" not in str(error.value)


def test_exact_conversions_change_nothing(lstm, ridge, rats):
    scan = rats[0].scan
    regions = ("liver", "BRAIN", "myo", "Blood pool")
    other = replace(scan, unit="kBq/mL", to_suv=1 / 70, values=70 * scan.values[::-1], regions=regions)
    for model in (lstm, ridge):
        expected = 70 * model.predict(scan, species="rat").whole_blood
        np.testing.assert_allclose(
            model.predict(other, species="rat").whole_blood, expected, rtol=1e-4, atol=1e-3
        )


def test_the_lstm_takes_any_unit_and_a_scan_that_ends_early(lstm, rats):
    scan, full = rats[0].scan, lstm.predict(rats[0].scan, species="rat")
    frames = Frames(*(edges[:19] for edges in scan.frames))
    short = replace(scan, frames=frames, unit="Bq/mL", to_suv=None, values=1e5 * scan.values[:, :19])
    np.testing.assert_allclose(
        lstm.predict(short, species="rat").runs, 1e5 * full.runs[:, :19], rtol=1e-4, atol=1
    )
    np.testing.assert_allclose(full.runs.mean(0), full.whole_blood)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"unit": "kBq/mL", "to_suv": None}, "kBq/mL, cannot be converted to the model's, SUV"),
        ({"regions": ("LV", "Myocardium", "Brain", "Kidney")}, "has no region Liver"),
        ({"regions": ("Blood pool", "IDIF", "Brain", "Liver")}, "several regions that could be LV"),
        ({"frames": parse_frames("23x60")}, "frame 1 runs from 0 to 60 s"),
        ({"frames": parse_frames("2x8"), "values": np.ones((4, 2))}, "has 2 frames"),
        ({"values": np.full((4, 23), np.nan)}, "not numbers"),
    ],
)
def test_what_cannot_be_converted_is_refused_even_on_insisting(ridge, rats, changes, message):
    with pytest.raises(InputError, match=f"^a.tsv: .*{message}"):
        ridge.predict(replace(rats[0].scan, sources=(Path("a.tsv"),), **changes), species="rat", insist=True)


def test_a_model_of_curves_refuses_an_image(ridge, rats):
    image = Image(frames=rats[0].scan.frames, unit="SUV", data=np.ones((2, 2, 2, 23)), affine=np.eye(4))
    with pytest.raises(InputError, match="takes region curves"):
        ridge.predict(image, species="rat")


@pytest.mark.parametrize(("species", "tracer"), [("mouse", "FDG"), ("rat", "FDOPA")])
def test_another_species_or_tracer_needs_insisting(lstm, rats, species, tracer):
    scan = replace(rats[0].scan, acquisition=Acquisition(tracer=tracer))
    with pytest.raises(InputError, match=r"the model's (species is rat|tracer is FDG)"):
        lstm.predict(scan, species=species)
    warning = lstm.predict(scan, species=species, insist=True).warnings[0]
    assert warning.code is (
        Refusal.NOT_THE_MODELS_TRACER if species == "rat" else Refusal.NOT_THE_MODELS_SPECIES
    )
