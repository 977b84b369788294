"""However folds are spread, stopped and resumed, the result is that of one fold at a time."""

import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest

from petif_jax import training
from petif_jax.training.optimise import epochs, loop
from petif_jax.training.optimise.devices import Layout
from petif_jax.training.optimise.gradients import fresh_state

ROOT = Path(__file__).parents[2]
TABLES = [f"fold_{fold}/{name}.tsv" for fold in range(5) for name in ("predictions", "history")]
# The epochs that are safe at each moment; None for all.
MOMENTS = {
    ("rename", "3"): 2,
    ("remove", "2"): 3,
    ("rename", "model.json"): None,
    ("rename", "recipe.json"): None,
    ("remove", "progress"): None,
}
pytestmark = pytest.mark.slow


@pytest.fixture
def launch(study, settings, tmp_path):
    started = []

    def start(*flags, **environment):
        command = [
            sys.executable,
            "-m",
            "experiments.cv",
            f"--study={study}",
            "--species=rat",
            "--model=lstm",
        ]
        command += [f"--workdir={tmp_path}", *(f"--set={name}={value}" for name, value in settings.items())]
        environment = os.environ | {"JAX_PLATFORMS": "cpu"} | environment
        started.append(subprocess.Popen([*command, *flags], cwd=ROOT, env=environment))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


def assert_same(workdir, folds, names):
    for name in names:
        ours, theirs = (pd.read_csv(folder / name, sep="\t") for folder in (workdir, folds))
        pd.testing.assert_frame_equal(ours, theirs, rtol=1e-3, atol=1e-4)


def test_each_run_stops_once_its_own_patience_is_used_up(folds, settings):
    lengths = set()
    for fold in range(5):
        for _, losses in training.read_history(folds / f"fold_{fold}").groupby("run")["validation"]:
            gains = [0]
            for epoch, loss in enumerate(losses):
                gains += [epoch] * bool(loss < 0.999 * losses.iloc[gains[-1]])
            assert (np.diff(gains) <= settings["patience"]).all()
            assert len(losses) == min(gains[-1] + 1 + settings["patience"], settings["epochs"])
            lengths.add(len(losses))
    assert len(lengths) > 2


def test_four_devices_finish_what_was_interrupted_on_one(launch, dataset, folds, tmp_path, monkeypatch):
    def interrupt(directory, progress, save=loop.save_progress):
        save(directory, progress)
        if directory.name == "run_1" and len(progress.history) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "save_progress", interrupt)
    with pytest.raises(KeyboardInterrupt):
        training.cross_validate(dataset, tmp_path, execution=training.Execution(save_every=0))
    assert not list(tmp_path.glob("*/model.json"))

    assert launch(JAX_NUM_CPU_DEVICES="4").wait(300) == 0
    assert_same(tmp_path, folds, [*TABLES, "summary.tsv"])
    assert (tmp_path / "summary.png").exists() and (tmp_path / "loss.png").exists()
    assert not list(tmp_path.glob("*/progress"))


def test_two_hosts_over_loopback(launch, folds, tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        coordinator = f"--coordinator=127.0.0.1:{probe.getsockname()[1]}"
    hosts = [launch(coordinator, "--hosts=2", f"--host={host}") for host in range(2)]
    assert [host.wait(300) for host in hosts] == [0, 0]
    assert_same(tmp_path, folds, [*TABLES, "summary.tsv"])


def test_streaming_to_runs_that_share_a_device(dataset, folds, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "choose_layout", lambda *_, **__: Layout(jax.local_devices()[:1], lanes=4))
    training.cross_validate(dataset, tmp_path, execution=training.Execution(stream=True))
    assert_same(tmp_path, folds, TABLES)


def test_resumes_exactly_from_the_files_of_any_moment(dataset, folds, tmp_path, monkeypatch):
    """Copies the folder just before renames and deletions, which is what a kill there would leave."""
    workdir, moments = tmp_path / "run", {}

    def watched(function, kind):
        def call(path, *arguments, **options):
            name = Path(path).name.partition(".orbax")[0]
            if (kind, name) in MOMENTS and (kind, name) not in moments and Path(path).exists():
                moments[kind, name] = shutil.copytree(workdir, tmp_path / f"{kind}-{name}")
            return function(path, *arguments, **options)

        return call

    with monkeypatch.context() as patch:
        patch.setattr(os, "rename", watched(os.rename, "rename"))
        patch.setattr(shutil, "rmtree", watched(shutil.rmtree, "remove"))
        training.cross_validate(dataset, workdir, only=[1], execution=training.Execution(save_every=0))
    assert set(moments) == set(MOMENTS)
    trained, descend = [], epochs.EpochRunner.descend
    monkeypatch.setattr(epochs.EpochRunner, "descend", lambda *given: trained.append(1) or descend(*given))
    total = len(training.read_history(folds / "fold_1"))
    for (kind, name), moment in moments.items():
        # A record that was being written or deleted may lack any of its files.
        for file in [file for file in moment.glob(f"*/progress/*/{name}*/**/*") if file.is_file()]:
            file.unlink()
        trained.clear()
        training.cross_validate(dataset, moment, only=[1])
        assert len(trained) == total - (MOMENTS[kind, name] or total)
        for table in ("fold_1/predictions.tsv", "fold_1/history.tsv"):
            assert (moment / table).read_text() == (folds / table).read_text()
        assert not [*moment.glob("*/progress"), *moment.glob("*/kept*")]


def test_a_thread_for_each_image_gives_the_whole_batchs_step(monkeypatch):
    mice = training.simulated_examples("mouse", 5, images=True, shape=(24, 12, 12))
    images = training.prepare(mice, training.configure("fcdlif", grid=(4, 2, 2)), species="mouse")
    layout, start = Layout(jax.local_devices()[:1]), images.network.initial_weights(jax.random.key(0))
    rows = np.array([[3, 0, 4], [1, 2, -1], [-1, -1, -1]], np.int32)
    plan = layout.stack([(rows, np.arange(6, dtype=np.uint32).reshape(3, 2), np.float32(1e-3))])

    def losses(cores):
        monkeypatch.setattr(epochs, "CORES", cores)
        steps = epochs.EpochRunner(images, layout, stream=cores == 2)
        state, trained = steps.descend(layout.stack([fresh_state(images.network, start)]), *plan)
        return trained, steps.measure(state.weights, plan[0])

    np.testing.assert_allclose(losses(2), losses(1), rtol=1e-3)
