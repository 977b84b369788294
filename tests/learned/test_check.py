from dataclasses import replace

import numpy as np
import pytest

from petif_jax import io, training
from petif_jax.errors import InputError
from petif_jax.findings.learned import Refusal
from petif_jax.frames import Frames, parse_frames
from petif_jax.quantify import quantify
from petif_jax.scan import Acquisition
from petif_jax.tracer import F18_HALF_LIFE
from petif_jax.training.checks import outliers
from petif_jax.training.checks.tacs import tacs_of


def undeclared(scan):
    return replace(scan, acquisition=Acquisition())


def refusal(model, scan):
    try:
        model.predict(undeclared(scan), species="rat")
    except InputError as error:
        return str(error)
    return None


def test_ordinary_scans_pass_and_an_undeclared_tracer_does_not(shipped, new_rats, fdopa_rats):
    others = [*fdopa_rats, *training.simulated_examples("rat", 6, seed=303, tracer="PSMA")]
    assert np.mean([refusal(shipped, rat.scan) is not None for rat in new_rats]) <= 0.05
    assert np.mean(["unlike the training scans" in str(refusal(shipped, rat.scan)) for rat in others]) >= 0.95


def test_a_model_of_the_heart_alone_is_checked_by_the_other_organs_too(new_rats):
    config = training.configure("ridge", regions="LV,Myocardium")
    model = training.train(training.prepare(new_rats, config, species="rat"))
    scan = new_rats[0].scan
    assert refusal(model, scan) is None
    assert "the brain most of all" in refusal(
        model, replace(scan, values=scan.values * [[1], [1], [0.1], [1]])
    )


def test_ten_rats_borrow_their_variation_from_the_model_they_start_from(shipped, new_rats, fdopa_rats):
    def redrawn(rats):
        """Another lab's brain region, which the shipped model would refuse."""
        gains = [[1], [1], [8], [1]]
        return [rat._replace(scan=replace(rat.scan, values=rat.scan.values * gains)) for rat in rats]

    def refused(model, rats):
        return np.mean([refusal(model, rat.scan) is not None for rat in redrawn(rats)])

    config = training.configure_tuning(shipped, epochs=0)
    tuned = training.train(training.prepare(redrawn(new_rats[:10]), config, species="rat"), init=shipped)
    assert refused(tuned, new_rats[10:]) <= 0.05 < refused(shipped, new_rats[10:])
    assert refused(tuned, fdopa_rats) >= 0.9


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda scan: replace(scan, values=10 * scan.values), "times the training scans'; check the unit"),
        (lambda scan: replace(scan, values=scan.values / 1000), "times the training scans'; check the unit"),
        (lambda scan: replace(scan, values=scan.values[[2, 1, 0, 3]]), "unlike the training scans"),
        (lambda scan: replace(scan, frames=Frames(*np.divide(scan.frames, 60))), "it lasts 0.9"),
        (lambda scan: replace(scan, frames=parse_frames("23x150")), "its first frames last 150 s"),
        (
            lambda scan: replace(scan, values=scan.values * 0.02 ** (scan.frames.middle / F18_HALF_LIFE)),
            "unlike the training scans",
        ),
    ],
)
def test_the_reason_is_named(shipped, new_rats, change, message):
    reason = refusal(shipped, change(new_rats[1].scan))
    assert message in reason
    assert "`insist`" in reason and "\n" not in reason


def test_true_blood_explains_the_tissues_and_a_raised_tail_does_not(shipped, new_rats):
    for rat in new_rats[:8]:
        scan = tacs_of(rat.scan, shipped.domain)
        assert shipped.doubt(scan, rat.blood) is None
        rising = rat.blood * (1 + rat.scan.frames.middle / 600)
        assert shipped.doubt(scan, rising).code is Refusal.PREDICTION_DOES_NOT_FIT
        assert shipped.doubt(scan, 0 * rising).code is Refusal.PREDICTION_DOES_NOT_FIT


@pytest.mark.slow
def test_insisting_gives_a_warning_and_no_interval(fdopa_rats):
    scan, settings = undeclared(fdopa_rats[0].scan), {"species": "rat", "checkpoint": "curvenet-rat"}
    with pytest.raises(InputError, match="unlike the training scans"):
        quantify(scan, **settings)
    result = quantify(scan, insist=True, **settings)
    assert result.warnings[0].startswith("Do not trust this input function: its curves are unlike")
    assert result.kinetics["Ki_patlak_low"].isna().all()
    assert result.kinetics["status"][1:].str.contains("check the input").all()


def test_distances_from_the_others_match_a_refit_without_each_scan():
    points = np.random.default_rng(0).normal(size=(12, 3))

    def distance(point, rest, count):
        offset = point - rest.mean(0)
        return offset @ np.linalg.solve(np.cov(rest.T) * (len(rest) - 1) / (count - 1), offset)

    within = np.array([distance(point, points, 12) for point in points])
    refitted = [distance(point, np.delete(points, i, 0), 12) for i, point in enumerate(points)]
    np.testing.assert_allclose(outliers._left_out(within), refitted)


def test_accepts_the_real_mouse(public_data):
    scan = io.read_scan(public_data / "mouse-m3/VOIdata_M3.voistat")
    predicted = training.restore("curvenet-mouse").predict(scan, species="mouse")
    assert predicted.draws is not None
    assert "simulated animals only" in predicted.warnings[0]
