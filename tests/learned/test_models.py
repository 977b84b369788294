import json
from dataclasses import replace
from types import SimpleNamespace

import jax
import numpy as np
import pandas as pd
import pytest

from experiments.learned.pretraining import pretraining_config, varied_examples
from petif_jax import metrics, training
from petif_jax.cli.main import main
from petif_jax.findings import has
from petif_jax.findings.learned import Learned
from petif_jax.frames import Frames, parse_frames
from petif_jax.io import write_blood, write_curves, write_table
from petif_jax.nets.inputs import window_means
from petif_jax.pretrained import FOLDER, SPECIES_OF
from petif_jax.scan import Blood
from petif_jax.training.model import Batch, on_own_frames, stack_inputs
from petif_jax.training.models.augment import vary_timing
from petif_jax.training.models.network import Network
from petif_jax.training.optimise import tuning


def error(model, examples):
    curves = [model.curves(model.network.encode(one.scan)).mean(0) for one in examples]
    return np.mean([metrics.mse(curve, one.blood) for curve, one in zip(curves, examples, strict=True)])


def ki_error(model, examples):
    curves = [(model.curves(model.network.encode(one.scan)).mean(0), one) for one in examples]
    return np.median([abs(metrics.ki_error(curve, one.blood, one.scan.frames)) for curve, one in curves])


def one_scan(values, frames, points):
    return jax.tree.map(lambda array: array[0], stack_inputs([on_own_frames(values, frames)], points))


def test_window_means_match_a_curve_sampled_each_second():
    frames, values = parse_frames("3x4,2x10,1x60"), np.array([[0.0], [5], [3], [2], [1.5], [1]])
    each_second = np.pad(np.repeat(values[:, 0], frames.duration.astype(int)), 20, "edge")
    edges = np.array([-20, -3, 6, 7, 30, 100, 112])
    expected = [part.mean() for part in np.split(each_second, edges[1:-1] + 20)]
    np.testing.assert_allclose(
        window_means(values[[*range(6), 1, 1]], edges, one_scan(values, frames, 8))[:, 0], expected
    )


def test_varied_timing_keeps_tissue_and_blood_a_pair(new_rats):
    rat = new_rats[0]
    weight = np.append(np.arange(23) != 18, [0, 0]).astype(np.float32)
    scan = Batch(
        one_scan(3 * rat.blood[:, None], rat.scan.frames, 25), np.pad(rat.blood, (0, 2)) * weight, weight
    )
    inputs, target, weight = jax.jit(jax.vmap(vary_timing, (0, None)))(
        jax.random.split(jax.random.key(0), 60), scan
    )
    known = np.asarray(weight) > 0
    np.testing.assert_allclose(np.asarray(inputs.values)[known, 0], 3 * np.asarray(target)[known], rtol=0.02)
    assert len(set(inputs.present.sum(1).tolist())) > 4
    assert not (known & ~inputs.present).any()
    follows = np.abs(inputs.start + inputs.duration - np.roll(inputs.start, -1, 1)) < 0.01
    assert np.asarray(follows[:, :-1])[inputs.present[:, 1:]].all()


def test_the_shipped_models_are_small_and_made_as_documented():
    assert sum(file.stat().st_size for file in FOLDER.rglob("*")) < 5e6
    for name, species in SPECIES_OF.items():
        model = training.restore(name)
        assert (model.config, model.domain.species) == (pretraining_config(name.split("-")[0]), species)
        assert set(model.targets) == {"simulated"}


def test_one_model_serves_any_schedule_and_start(shipped, new_rats):
    assert error(shipped, new_rats) < 0.2  # the mean curve gives 2.9
    assert error(shipped, list(varied_examples("rat", 12, seed=304))) < 0.3
    scan = new_rats[3].scan
    start, end = (np.append(edge, edges + 100) for edge, edges in zip((0, 100), scan.frames, strict=True))
    waited = replace(scan, frames=Frames(start, end), values=np.pad(scan.values, ((0, 0), (1, 0))))
    expected = shipped.predict(scan, species="rat").whole_blood
    np.testing.assert_allclose(
        shipped.predict(waited, species="rat").whole_blood[3:], expected[2:], rtol=0.05
    )


@pytest.mark.slow
def test_fine_tuning_on_ten_rats_of_another_tracer(shipped, fdopa_rats, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for rat in fdopa_rats[:11]:
        write_curves(f"{rat.name}.tsv", rat.scan)
        start, end = rat.scan.frames
        write_blood(f"{rat.name}_blood.tsv", Blood(start=start, end=end, unit="SUV", whole_blood=rat.blood))
    names = [rat.name for rat in fdopa_rats[:10]]
    files = {"path": [f"{name}.tsv" for name in names], "blood": [f"{name}_blood.tsv" for name in names]}
    write_table("study.csv", {"scan": names, "subject": names, **files})
    common = ["--species=rat", "--tracer=FDOPA"]
    assert main(["train", "--study=study.csv", "--init=curvenet-rat", "--workdir=tuned", *common]) == 0
    assert ki_error(training.restore("tuned"), fdopa_rats[10:]) < 0.9 * ki_error(shipped, fdopa_rats[10:])

    quantify = ["quantify", "rat-011_month-05.tsv", "--noreport", *common]
    assert main([*quantify, "--checkpoint=tuned", "--out=a"]) == 0
    assert pd.read_csv("a/input_function.tsv", sep="\t")["whole_blood_high"].notna().all()
    assert main([*quantify, "--checkpoint=curvenet-rat", "--out=b", "--insist"]) == 0
    assert "model.json" in json.dumps(json.loads((tmp_path / "b/provenance.json").read_text())["inputs"])


@pytest.mark.slow
def test_fine_tuning_that_does_not_help_keeps_the_shipped_weights(shipped, tmp_path):
    config = training.configure_tuning(shipped)
    rats = list(training.simulated_examples("rat", 11, seed=309))
    suited = [rat._replace(blood=shipped.predict(rat.scan, species="rat").whole_blood) for rat in rats[:10]]
    training.train(training.prepare(suited, config, species="rat"), tmp_path, init=shipped)
    tuned = training.restore(tmp_path)
    before, after = (model.predict(rats[10].scan, species="rat") for model in (shipped, tuned))
    np.testing.assert_array_equal(after.whole_blood, before.whole_blood)
    assert has(after.notes, Learned.KEPT_START_WEIGHTS)
    assert tuned.statistics["animals"][0] == 10


def test_no_animal_chooses_the_weights_that_it_judges(monkeypatch):
    """The first turn alone gains from fine-tuning, and by enough to carry the choice."""
    network = Network(training.configure("curvenet", runs=3), SimpleNamespace(tracer="FDG", species="rat"))
    init, tuned = (
        training.TrainedModel(network, (name,) * 3, {"simulated": 9}) for name in ("start", "tuned")
    )
    losses = {"start": np.ones(3), "tuned": np.array([0.2, 1.1, 1.1])}
    monkeypatch.setattr(tuning, "_held_out_losses", lambda dataset, turns, runs: losses[runs[0]])
    chosen, judged = tuning.choose_weights(tuned, None, range(3), init)
    assert (chosen.runs, judged.runs) == (tuned.runs, ("start", "tuned", "tuned"))


@pytest.fixture(scope="module")
def mice():
    frames = parse_frames("8x10,3x60,4x600")
    return list(
        training.simulated_examples("mouse", 22, seed=305, images=True, shape=(24, 12, 12), frames=frames)
    )


@pytest.mark.slow
def test_volumenet_learns_whatever_the_pose(mice):
    config = training.configure("volumenet", grid=(16, 8, 8), width=16, runs=1, epochs=40)
    model, population = (
        training.train(training.prepare(mice[:16], own, species="mouse"))
        for own in (config, training.configure("population"))
    )
    assert error(model, mice[16:]) < 0.5 * error(population, mice[16:])
    encoded = model.network.encode(mice[-1].scan)
    turned = encoded._replace(values=np.flip(encoded.values, (1, 2)).swapaxes(2, 3))
    np.testing.assert_allclose(model.curves(turned), model.curves(encoded), rtol=1e-3)
