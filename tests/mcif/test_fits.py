from dataclasses import replace

import jax
import numpy as np
import pytest

from experiments import accuracy
from experiments.benchmarks.mcif import numpy_residuals, scipy_fits, unpadded
from petif_jax.errors import InputError
from petif_jax.findings import has
from petif_jax.findings.input_function import Fit
from petif_jax.frames import Frames, parse_frames
from petif_jax.kinetics.patlak import patlak_ki
from petif_jax.mcif import fit_mcif, fit_paper
from petif_jax.mcif.published.fit import paper_problem
from petif_jax.mcif.published.model import fit_from, linearized
from petif_jax.scan import Acquisition, Blood
from petif_jax.simulate.animals import draw_animals
from petif_jax.simulate.curves import simulate_curves
from petif_jax.simulate.truth import true_ki


def wall_ki(fit):
    return float(patlak_ki(fit.curves.values[1], fit.input, fit.curves.frames))


@pytest.mark.slow
@pytest.mark.parametrize("species", ["mouse", "rat"])
def test_accuracy_on_unseen_animals(species):
    """Looser than the documented figures, since 30 animals give a noisy median."""
    animals = accuracy.simulate(species, 30, seed=503)
    alone, sampled, known, raw = (
        accuracy.score(accuracy.ARMS[arm], animals)
        for arm in ("mcif", "mcif, one late sample", "mcif, thickness and resolution", "idif (raw LV)")
    )
    assert alone["Ki_patlak error"] < 11 and sampled["Ki_patlak error"] < 4 < 15 < raw["Ki_patlak error"]
    assert alone["Ki_patlak covered"] >= 85 and alone["Ki_corrected covered"] >= 85
    assert sampled["Ki_patlak width"] < alone["Ki_patlak width"] < min(65, alone["Ki_corrected width"])
    assert known["Ki_corrected error"] < 13 and known["Ki_corrected width"] < alone["Ki_corrected width"]
    assert min(alone[f"{region} ok"] for region in ("Myocardium", "Brain", "Liver")) >= 85


def test_the_unit_does_not_change_ki(mice):
    scan = mice[0].scan
    kilo = replace(scan, values=scan.values * 480, unit="kBq/mL", to_suv=1 / 480)
    unknown = [replace(scan, values=scan.values * size, to_suv=None) for size in (480, 480e3)]
    in_suv, in_kilo, *without = (wall_ki(fit_mcif(curves, "mouse")) for curves in (scan, kilo, *unknown))
    assert in_kilo == pytest.approx(in_suv, rel=2e-3)
    assert without[0] == pytest.approx(without[1], rel=2e-3)
    assert without[0] == pytest.approx(in_suv, rel=0.1)


def test_a_wrong_dose_is_noticed_and_does_not_bend_the_fit(mice):
    wrong, unknown = (fit_mcif(replace(mice[0].scan, to_suv=factor), "mouse") for factor in (1000.0, None))
    assert has(wrong.warnings, Fit.SUV_IMPLAUSIBLE)
    assert wall_ki(wrong) == pytest.approx(wall_ki(unknown), rel=1e-3)


@pytest.mark.parametrize(
    "schedule",
    ["12x10,6x30,5x60,10x300", "6x30,7x60,10x300", pytest.param("40x3,8x60,16x300", marks=pytest.mark.slow)],
)
def test_other_schedules_with_gaps(schedule):
    rng, frames = np.random.default_rng(504), parse_frames(schedule)
    frames = Frames(frames.start, frames.end - 0.5)
    cases = [simulate_curves(rng, animal, frames=frames) for animal in draw_animals(rng, "mouse", 24)]
    ratios = [wall_ki(fit_mcif(c.scan, "mouse")) / true_ki(c.physiology, c.scan)["Ki_patlak"] for c in cases]
    assert np.median(np.abs(np.log(ratios))) < 0.15


@pytest.mark.slow
def test_implicit_gradients_match_refits(mice):
    fit = fit_mcif(mice[1].scan, "mouse")
    values = fit.curves.values

    def ki(change):
        """Of the wall, as the LV curve and one prior's centre move."""
        prior = fit.priors["pool_total"]
        priors = {"pool_total": (prior.centre + change[1], 0.035)}  # as `fit_mcif` takes them
        return fit.ki(values * (1 + change[0] * np.eye(4)[0, :, None]), priors)[1]

    assert ki(np.zeros(2)) == pytest.approx(wall_ki(fit), rel=3e-3)
    differences = [(ki(step) - ki(-step)) / 0.04 for step in 0.02 * np.eye(2)]
    assert min(np.abs(differences)) > 0.2 * wall_ki(fit)
    np.testing.assert_allclose(jax.grad(ki)(np.zeros(2)), differences, rtol=0.07)


def test_a_refit_that_fails_gives_no_number(mice):
    fit = fit_mcif(mice[1].scan, "mouse")
    assert np.isfinite(fit.ki(fit.curves.values, fit.priors)).all()
    assert np.isnan(fit.refit(fit.curves.values * np.nan).whole_blood).all()
    with pytest.raises(InputError, match="no prior is named"):
        fit.refit(fit.curves.values, {"r_x": (1, 1)})


def changed(scan, rows):
    return replace(scan, values=np.array(np.broadcast_arrays(*rows, *scan.values[len(rows) :])))


FAULTS = {
    "no LV curve": lambda s: replace(s, regions=("Tumour", *s.regions[1:])),
    "no bolus in the LV": lambda s: changed(s, [s.frames.middle / 500, (s.frames.middle / 500) ** 0.9]),
    "no bolus": lambda s: changed(s, [np.array(2.0)]),
    "same shape": lambda s: changed(s, [s.values[1] * 0.6]),
    "after it has passed": lambda s: replace(
        s, frames=Frames(*(t[25:] for t in s.frames)), values=s.values[:, 25:]
    ),
    "unit of the frame times": lambda s: replace(s, frames=Frames(*(60 * t for t in s.frames))),
    "frame 38 holds no activity": lambda s: replace(s, values=s.values * (np.arange(42) != 37)),
    "tracer is FDOPA": lambda s: replace(s, acquisition=Acquisition(tracer="FDOPA")),
}


@pytest.mark.parametrize("message", FAULTS)
def test_curves_that_cannot_be_fitted_are_refused(mice, message):
    with pytest.raises(InputError, match=message):
        fit_mcif(FAULTS[message](mice[0].scan), "mouse")


def outcome(scan):
    try:
        return "warned" if fit_mcif(scan, "mouse").warnings else "accepted"
    except InputError:
        return "refused"


def test_undeclared_other_tracers_and_swapped_names_do_not_pass_silently(mice):
    rng = np.random.default_rng(505)
    for tracer in ("FDOPA", "PSMA"):
        scans = [
            simulate_curves(rng, animal, tracer=tracer).scan for animal in draw_animals(rng, "mouse", 10)
        ]
        outcomes = [outcome(replace(scan, acquisition=Acquisition())) for scan in scans]
        assert outcomes.count("accepted") <= 1
    assert outcomes == ["refused"] * 10
    for case in mice:
        shares = case.mixing
        if shares["r_b"] * shares["r_m"] > 1.5 * shares["S_mb"] * shares["S_bm"]:  # else the two look alike
            assert outcome(changed(case.scan, case.scan.values[[1, 0]])) != "accepted"
    assert [outcome(case.scan) for case in mice].count("accepted") >= 26


def test_a_sample_in_the_wrong_unit_does_not_pass_silently(mice):
    time = np.array([2500.0])
    with pytest.raises(InputError, match="sample"):
        fit_mcif(
            mice[0].scan,
            "mouse",
            samples=Blood(start=time, end=time, unit="SUV", whole_blood=np.array([300.0])),
        )


def test_published_model_matches_its_textbook_form_and_scipys_fit(mice):
    problem, _ = paper_problem(mice[0].scan, {"lv": 0, "myocardium": 1}, "mouse", {})
    target, start = unpadded(problem.target), problem.starts[0].astype(float)
    residuals, slopes = jax.jit(linearized)(problem.starts[0], problem.target)
    kept = np.concatenate([problem.target.used, problem.target.used, [True, True]])
    np.testing.assert_allclose(residuals[kept], numpy_residuals(start, target), rtol=1e-4, atol=1e-5)
    steps = 1e-6 * np.eye(15)
    expected = np.array(
        [numpy_residuals(start + h, target) - numpy_residuals(start - h, target) for h in steps]
    )
    for ours, theirs in zip(slopes[:, kept], expected / 2e-6, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-3 * np.abs(theirs).max())
    best = min(np.sum(numpy_residuals(point, target) ** 2) / 2 for point in scipy_fits(problem))
    assert fit_from(*problem).cost.min() <= 1.001 * best


def test_published_model_keeps_the_users_bounds(mice):
    fit = fit_paper(mice[0].scan, "mouse", bounds={"r_b": (0.7, 0.7), "k4": (0, 0), "A3": (0.1, 0.2)})
    assert fit.parameters["r_b"] == pytest.approx(0.7) and fit.parameters["k4"] == 0
    assert 0.0999 < fit.parameters["A3"] < 0.2001
    with pytest.raises(InputError, match="L1 must be"):
        fit_paper(mice[0].scan, "mouse", bounds={"L1": (1, 5)})
