from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from petif_jax import metrics, training
from petif_jax.cli.main import main
from petif_jax.errors import InputError
from petif_jax.findings import has
from petif_jax.findings.learned import Learned
from petif_jax.frames import parse_frames
from petif_jax.io import write_curves
from petif_jax.scan import Acquisition, Blood
from petif_jax.training.data.examples import blood_on_frames
from petif_jax.training.data.folds import hold_out
from petif_jax.training.optimise.progress import is_finished


def fit(examples, model, **changes):
    return training.train(training.prepare(examples, training.configure(model, **changes), species="rat"))


@pytest.mark.slow
def test_a_small_lstm_and_ridge_beat_the_mean_curve_on_unseen_rats(rats):
    unseen = list(training.simulated_examples("rat", 12, seed=2))

    def error(model):
        return np.mean(
            [metrics.mse(model.predict(r.scan, species="rat").whole_blood, r.blood) for r in unseen]
        )

    population = error(fit(rats, "population"))
    assert error(fit(rats, "lstm", units=16, learning_rate=0.02, epochs=300, patience=0)) < population / 2
    assert error(fit(rats, "ridge")) < population / 2


def test_population_is_the_mean_of_the_training_scans(rats):
    rows = hold_out(rats, validation=0.2, seed=0).train
    predicted = fit(rats, "population").predict(rats[0].scan, species="rat")
    np.testing.assert_allclose(
        predicted.whole_blood, np.mean([rats[row].blood for row in rows], 0), rtol=1e-5, atol=1e-7
    )
    assert len(predicted.runs) == 1


def test_a_prediction_states_the_models_error_in_ki(rats):
    held_out = hold_out(rats, validation=0.47, seed=0).validation
    examples = [
        rat._replace(blood=rats[0].blood * (1.3 if row in held_out else 1)) for row, rat in enumerate(rats)
    ]
    # Each half is predicted by the other, and errs by 1.3 or by its inverse.
    notes = fit(examples, "population", validation=0.47).predict(rats[0].scan, species="rat").notes
    assert notes[1].startswith(
        "In 17 held-out animals, its median error in the Patlak Ki of the myocardium was 23% "
        "(95% confidence interval 23% to 30%)."
    )


def test_the_lstm_sees_thirty_points_over_the_lv_peak(rats):
    lv, wall = rats[0].scan.values[:2]
    dense, plain = (
        training.prepare(rats[:1], training.configure("lstm", interpolate=on), species="rat").batch([0])
        for on in (True, False)
    )
    np.testing.assert_allclose(plain.inputs.values[0], np.c_[lv, wall] / lv.max(), rtol=1e-6)
    assert dense.inputs.values.shape == (1, 30, 2)
    np.testing.assert_allclose(dense.target[0, 15::2], plain.target[0, 15:])
    np.testing.assert_allclose(
        dense.target[0, 16::2], (plain.target[0, 15:-1] + plain.target[0, 16:]) / 2, rtol=1e-6
    )


def test_early_stopping_follows_keras():
    def last_epoch(losses, **changes):
        config, history = (
            training.configure("lstm", patience=2, min_change=0.1, **changes),
            np.c_[losses, losses],
        )
        return next((n for n in range(len(losses) + 1) if is_finished(history[:n], config)), None)

    halving = 0.5 ** np.arange(9)
    assert last_epoch(halving, relative_change=False) == 6
    assert last_epoch(halving, relative_change=True) is None
    assert last_epoch([1, 0.95, 0.85, 0.84, 0.83, 0.1], relative_change=True) == 5


@pytest.mark.slow
def test_the_best_epoch_is_kept(folds, dataset):
    model = training.restore(folds / "fold_0")
    rows = np.flatnonzero(pd.read_csv(folds / "fold_0/split.tsv", sep="\t")["role"] == "validation")
    outputs = np.stack([model.outputs(dataset.items[row].encoded) for row in rows], 1)
    lowest = training.read_history(folds / "fold_0").groupby("run")["validation"].min()
    np.testing.assert_allclose(
        np.mean((outputs - dataset.batch(rows).target) ** 2, (1, 2)), lowest, rtol=1e-4
    )


def test_blood_is_averaged_over_frames_and_never_extrapolated(rats):
    scan, time = replace(rats[0].scan, frames=parse_frames("4x10")), np.arange(12.0, 33)
    blood = Blood(start=time, end=time, unit="SUV", whole_blood=time - 12)
    np.testing.assert_allclose(blood_on_frames(blood, scan, "rat"), [0, 3.2, 13, np.nan])
    with pytest.raises(InputError, match="check the unit"):
        blood_on_frames(replace(blood, start=time / 60, end=time / 60), scan, "rat")


def test_sparse_late_samples_give_the_true_frame_means(rats):
    time, frames = np.array([0, 10, 20, 60, 300, 900, 1800, 3600.0]), parse_frames("2x10,1x40,59x60")
    values = np.where(time < 20, time / 2, 10 * np.exp(-(time - 20) / 1100))
    blood = Blood(start=time, end=time, unit="SUV", whole_blood=values)
    start, end = (np.exp(-(edges[2:] - 20) / 1100) for edges in frames)
    expected = np.append([2.5, 7.5], 10 * 1100 * (start - end) / frames.duration[2:])
    np.testing.assert_allclose(
        blood_on_frames(blood, replace(rats[0].scan, frames=frames), "rat"), expected, rtol=2e-3
    )


def test_plasma_becomes_whole_blood_by_the_time_since_its_arrival(rats):
    time, scan = np.arange(0.0, 1201, 2), replace(rats[0].scan, frames=parse_frames("20x60"))
    minutes = np.maximum(time - 120, 0) / 60
    ratio = 0.8 + 0.51 * 0.5 ** (minutes / 4.79) + 0.3 * 0.5 ** (minutes / 337)
    blood = Blood(start=time, end=time, unit="SUV", plasma=ratio * (minutes > 0))
    np.testing.assert_allclose(blood_on_frames(blood, scan, "rat")[3:], 1, rtol=1e-3)


def test_a_lost_tube_is_left_out_of_the_target(rats):
    scan, time = replace(rats[0].scan, frames=parse_frames("4x60")), np.arange(0.0, 241, 30)
    blood = Blood(start=time, end=time, unit="SUV", whole_blood=np.where(time == 150, 0, 300 - time))
    np.testing.assert_allclose(blood_on_frames(blood, scan, "rat"), [270, 210, 150, 90], rtol=0.02)


@pytest.mark.slow
def test_a_study_without_blood_learns_from_fitted_mcifs(study, rats):
    table = pd.read_csv(study)[:3].assign(blood=[None, None, f"{rats[2].name}_blood.tsv"])
    table.to_csv(study.with_name("bloodless.csv"), index=False)
    examples = list(training.study_examples(study.with_name("bloodless.csv"), species="rat"))
    assert metrics.r_squared(examples[0].blood, rats[0].blood) > 0.8
    model = fit(examples, "population")
    assert model.targets == {"simulated MCIF": 2, "simulated": 1}
    assert has(model.notes, Learned.LEARNED_FROM_FITS)


@pytest.mark.parametrize("real", [0, 1])
def test_a_model_says_whether_it_has_seen_simulated_scans_only(study, rats, real):
    table = pd.read_csv(study)[:4]
    write_curves(study.with_name("real.tsv"), replace(rats[0].scan, notes=()))
    table.loc[: real - 1, "path"] = "real.tsv"
    table.to_csv(study.with_name("mixed.csv"), index=False)
    model = fit(training.study_examples(study.with_name("mixed.csv"), species="rat"), "population")
    assert model.targets == ({"measured": 1, "simulated": 3} if real else {"simulated": 4})
    warnings = model.predict(rats[0].scan, species="rat", insist=True).warnings
    assert has(warnings, Learned.SIMULATED_TRAINING_ONLY) == (not real)


def test_a_study_of_rats_is_refused_as_mice(study):
    with pytest.raises(InputError, match=r"\.tsv: a mouse does not weigh"):
        list(training.study_examples(study, species="mouse"))


def test_five_animals_give_no_error_in_ki_however_many_their_scans(rats):
    five = [rat._replace(subject=str(index % 5)) for index, rat in enumerate(rats)]
    assert [note.code for note in fit(five, "population").notes] == [Learned.TOO_FEW_VALIDATION_SCANS]


@pytest.mark.slow
def test_animals_that_chose_the_epoch_give_no_error_in_ki(folds):
    assert [note.code for note in training.restore(folds / "fold_0").notes] == [
        Learned.NO_INDEPENDENT_ANIMALS
    ]


def test_one_study_may_not_mix_tracers(rats):
    other = rats[1]._replace(scan=replace(rats[1].scan, acquisition=Acquisition(tracer="PSMA")))
    with pytest.raises(InputError, match=f"{other.name}: .* one model learns one tracer"):
        fit([rats[0], other], "ridge")


@pytest.mark.slow
def test_petif_train_goes_on_from_a_checkpoint_with_frozen_parts(study, folds, tmp_path):
    flags = [f"--study={study}", "--species=rat", f"--workdir={tmp_path}", f"--init={folds / 'fold_0'}"]
    assert main(["train", *flags, "--epochs=2", "--freeze=recurrent,input"]) == 0
    before, after = (training.restore(folder).runs[1] for folder in (folds / "fold_0", tmp_path))
    assert {name for name in before if np.array_equal(before[name], after[name])} == {"recurrent", "input"}
    assert (tmp_path / "loss.png").exists()


def test_earlier_results_are_replaced_only_on_request(study, tmp_path, capsys):
    command = ["train", f"--study={study}", "--species=rat", f"--workdir={tmp_path}"]
    (tmp_path / "notes.txt").write_text("mine")
    assert main([*command, "--model=ridge"]) == 1
    assert main([*command, "--model=ridge", "--overwrite"]) == 0
    written = (tmp_path / "model.json").stat().st_mtime_ns
    assert "Nothing to train" not in capsys.readouterr().out
    assert main([*command, "--model=ridge"]) == 0
    assert "Nothing to train" in capsys.readouterr().out
    assert main([*command, "--model=ridge", "--seed=1"]) == 1
    assert "differs in seed" in capsys.readouterr().err
    assert (tmp_path / "model.json").stat().st_mtime_ns == written
    assert main([*command, "--model=population", "--overwrite"]) == 0
    assert training.restore(tmp_path).config.model == "population"
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--model=gru"], "unknown model 'gru'"),
        (["--model=lstm", "--set=width=3"], "no setting 'width'"),
        (["--model=lstm", "--epochs=many"], "cannot read 'many' as epochs"),
        (["--model=lstm", "--runs=0"], "at least 1"),
        (["--model=lstm", "--freeze=dense"], "give a model with --init"),
        (["--model=lstm", "--regions=Aorta"], "has no region Aorta"),
        (["--init=curvenet-rat", "--regions=LV,Myocardium,Liver"], "Brain, Liver, and not 3 regions; leave"),
        (["--model=lstm", "--set=model=ridge"], "no setting 'model'"),
        (["--model=fcdlif"], "takes an image"),
    ],
)
def test_bad_flags_get_one_line_and_leave_nothing(study, tmp_path, capsys, flags, message):
    assert main(["train", f"--study={study}", "--species=rat", f"--workdir={tmp_path / 'out'}", *flags]) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_summary_never_replaces_a_users_table(dataset, tmp_path):
    (tmp_path / "scans.tsv").write_text("mine")
    with pytest.raises(InputError, match="is not empty"):
        training.cross_validate(dataset, tmp_path)


@pytest.mark.slow
def test_ridge_beats_the_mean_curve_in_real_people(public_data, tmp_path):
    people, errors = list(training.study_examples(public_data / "human-fdg/study.csv", species="human")), {}
    for model in ("ridge", "population"):
        dataset = training.prepare(
            people, training.configure(model, regions="Heart,Liver,Brain"), species="human"
        )
        training.cross_validate(dataset, tmp_path / model)
        errors[model] = training.summarize(dataset, tmp_path / model).scans["mse"].mean()
    assert errors["ridge"] < errors["population"] / 2
