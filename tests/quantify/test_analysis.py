from dataclasses import replace

import jax
import numpy as np
import pytest

from petif_jax.errors import InputError
from petif_jax.frames import Frames, parse_frames
from petif_jax.io import read_blood, read_scan
from petif_jax.programs import stored_jit
from petif_jax.quantify import quantify
from petif_jax.scan import Acquisition
from petif_jax.simulate.curves import simulate_curves
from petif_jax.simulate.truth import true_blood, true_ki


def by_region(result):
    return result.kinetics.set_index("region")


def measured(scan, blood, **settings):
    return quantify(scan, species="mouse", method="measured", blood=blood, **settings)


def part(blood, kept):
    return replace(blood, start=blood.start[kept], end=blood.end[kept], whole_blood=blood.whole_blood[kept])


@pytest.fixture
def m3(public_data):
    scan = read_scan(public_data / "mouse-m3/VOIdata_M3.voistat")
    return scan, read_blood(public_data / "mouse-m3/AIF_shift_SUV_M3.txt", scan)


def test_real_mouse_with_arterial_blood_agrees_with_peers(m3):
    ki = by_region(measured(*m3, plasma_ratio="none"))["Ki_patlak"]
    for region, (low, high) in {
        "Myocardium": (0.187, 0.191),
        "Brain": (0.024, 0.0246),
        "Liver": (0.0074, 0.0076),
    }.items():
        assert 0.97 * low < ki[region] < 1.03 * high


@pytest.mark.parametrize("plasma_ratio", ["species", "none"])
def test_real_mouse_with_no_blood(m3, plasma_ratio):
    scan, blood = m3
    result = quantify(scan, species="mouse", blood=blood, plasma_ratio=plasma_ratio)
    rows = result.comparison.set_index("region").loc[["Myocardium", "Brain"]]
    assert rows["error"].abs().max() < 0.2
    assert rows["Ki_measured"].between(rows["Ki_patlak_low"], rows["Ki_patlak_high"]).all()
    assert result.kinetics.equals(quantify(scan, species="mouse", plasma_ratio=plasma_ratio).kinetics)


def test_true_blood_gives_the_true_ki_and_mrglu_follows_the_corrected_one(mice):
    covered = []
    for case in mice:
        rows = by_region(measured(case.scan, true_blood(case.physiology), glucose=8))
        wall, truth = rows.loc["Myocardium"], true_ki(case.physiology, case.scan)
        assert wall["Ki_patlak"] == pytest.approx(truth["Ki_patlak"], rel=5e-3)
        covered.append(wall["Ki_corrected_low"] < truth["Ki_corrected"] < wall["Ki_corrected_high"])
        assert wall["MRGlu"] == pytest.approx(100 * 8 * wall["Ki_corrected"] / 0.67)
        assert rows.loc["Brain", "MRGlu"] == pytest.approx(100 * 8 * rows.loc["Brain", "Ki_patlak"] / 0.6)
    assert np.mean(covered) >= 0.85


def test_blood_that_is_sparse_ends_early_or_is_plasma(mice):
    case = mice[0]
    blood, truth = true_blood(case.physiology), true_ki(case.physiology, case.scan)["Ki_patlak"]
    sparse = part(blood, (blood.time < 120) | np.isin(blood.time, [180, 300, 600, 1200, 1800, 2700]))
    plasma = np.interp(blood.time, np.arange(0.25, 2730, 0.5), case.physiology.curves["plasma"])
    for variant in (sparse, part(blood, blood.time < 2000), replace(blood, whole_blood=None, plasma=plasma)):
        assert by_region(measured(case.scan, variant)).loc["Myocardium", "Ki_patlak"] == pytest.approx(
            truth, rel=0.03
        )


def test_the_integral_starts_at_an_injection_before_the_first_frame(mice):
    case = mice[0]
    blood, first = true_blood(case.physiology), 8
    shift = case.scan.frames.start[first]
    frames = Frames(*(times[first:] - shift for times in case.scan.frames))
    acquisition = Acquisition(injection_time=case.physiology.injection_time - shift)
    scan = replace(case.scan, frames=frames, values=case.scan.values[:, first:], acquisition=acquisition)
    result = measured(scan, replace(blood, start=blood.start - shift, end=blood.end - shift))
    np.testing.assert_allclose(
        result.fits.means.area[0], measured(case.scan, blood).fits.means.area[0, first:], rtol=1e-3
    )


BAD_BLOOD = {
    "another clock": lambda b: replace(b, start=b.start + 300, end=b.end + 300),
    "check the unit of its times": lambda b: replace(b, start=b.start / 60, end=b.end / 60),
    "check both units": lambda b: replace(b, whole_blood=1000 * b.whole_blood),
    "misses the bolus": lambda b: part(b, np.isin(b.time, [0, 50, 300, 600, 1200, 1800, 2700])),
    "needs 6 blood samples": lambda b: part(b, slice(-2, None)),
    "no bolus": lambda b: replace(b, whole_blood=np.ones_like(b.time)),
}


@pytest.mark.parametrize("message", BAD_BLOOD)
def test_bad_blood_is_refused_as_input_and_reported_as_comparison(mice, message):
    blood = BAD_BLOOD[message](true_blood(mice[0].physiology))
    with pytest.raises(InputError, match=message):
        measured(mice[0].scan, blood)
    assert message in quantify(mice[0].scan, species="mouse", blood=blood).warnings[-1]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"species": "mouse", "t_star": 10}, "time in seconds"),
        ({"species": "mouse", "t_star": 2400}, "too few late frames"),
        ({"species": "rat"}, "a rat does not weigh"),
        ({"species": "mouse", "glucose": "140mg/dL"}, "a number, in mmol/L"),
        ({"species": "mouse", "blood": "blood.tsv"}, "io.read_blood"),
        ({"species": "mouse", "method": "measured"}, "needs a blood curve"),
        ({"species": "mouse", "glucose": 140}, "mg/dL"),
    ],
)
def test_settings_that_would_mislead_are_refused(mice, settings, message):
    with pytest.raises(InputError, match=message):
        quantify(mice[0].scan, **settings)


def test_a_heavy_mouse_does_not_pass_for_a_rat(mice):
    result = quantify(replace(mice[0].scan, acquisition=Acquisition(weight=33)), species="rat")
    assert "If it is a mouse" in result.warnings[0]
    assert "check the input" in by_region(result).loc["Myocardium", "status"]


@pytest.mark.slow
def test_status_says_what_not_to_trust(mice):
    case = mice[0]
    blood, minutes = true_blood(case.physiology), case.scan.frames.middle / 60
    extra = {
        "Leaky": case.scan.values[1] * np.exp(-minutes / 60),
        "Empty": 0 * minutes,
        "Hot": 60 * case.scan.values[3],
    }
    scan = replace(
        case.scan, regions=(*case.scan.regions, *extra), values=np.vstack([case.scan.values, *extra.values()])
    )
    status = by_region(measured(scan, blood))["status"]
    assert status["LV"] == "blood pool" and "curved Patlak plot" in status["Leaky"]
    assert status["Empty"] == "no activity" and "K1 at its bound" in status["Hot"].replace(", vB", "")
    for method in ("idif", "mcif-paper"):
        rows = by_region(quantify(case.scan, species="mouse", method=method)).drop("LV")
        assert rows["status"].str.contains("check the input").all() and rows["Ki_patlak_low"].isna().all()


def test_synonyms_and_named_regions_give_the_same_result(mice):
    scan = mice[0].scan
    expected = quantify(scan, species="mouse").kinetics.drop(columns="region")
    for names, organs in (
        (("Blood Pool", "MYO"), {}),
        (("VOI 1", "VOI 2"), {"lv": "voi 1", "myocardium": "VOI 2"}),
    ):
        renamed = replace(scan, regions=(*names, *scan.regions[2:]))
        assert (
            quantify(renamed, species="mouse", organs=organs).kinetics.drop(columns="region").equals(expected)
        )


def wall(result):
    return by_region(result).loc["Myocardium"]


def test_lost_blood_samples_are_left_out_and_a_lone_blank_does_not_start_the_curve(mice):
    scan, blood = mice[0].scan, true_blood(mice[0].physiology)
    expected = wall(measured(scan, blood))["Ki_patlak"]
    lost = measured(scan, replace(blood, whole_blood=blood.whole_blood * (np.abs(blood.time - 1800) > 150)))
    assert wall(lost)["Ki_patlak"] == pytest.approx(expected, rel=0.01) and "left out" in lost.warnings[0]
    late_start = measured(
        scan,
        part(
            blood,
            (blood.time == 0) | (blood.whole_blood > 0.12 * blood.whole_blood.max()) | (blood.time > 100),
        ),
    )
    assert wall(late_start)["Ki_patlak"] == pytest.approx(expected, rel=0.01) and not late_start.warnings


def test_blood_and_samples_that_contradict_the_scan_are_noticed(mice):
    scan, blood = mice[0].scan, true_blood(mice[0].physiology)
    assert "disagree" in measured(scan, replace(blood, whole_blood=2 * blood.whole_blood)).warnings[0]
    sample = part(replace(blood, whole_blood=0.25 * blood.whole_blood), blood.time == 2500)
    assert any("conflict" in warning for warning in quantify(scan, species="mouse", samples=sample).warnings)


def test_measured_plasma_gives_one_corrected_ki_whatever_the_ratio(mice):
    blood = true_blood(mice[0].physiology)
    plasma = np.interp(blood.time, np.arange(0.25, 2730, 0.5), mice[0].physiology.curves["plasma"])
    blood = replace(blood, whole_blood=None, plasma=plasma)
    first, second = (wall(measured(mice[0].scan, blood, plasma_ratio=ratio)) for ratio in ("species", "none"))
    assert first["Ki_corrected"] == pytest.approx(second["Ki_corrected"], rel=0.01)


def test_t_star_must_follow_the_bolus(mice):
    scan = mice[0].scan
    frames = Frames(np.append(0, scan.frames.start[1:] + 500), scan.frames.end + 500)
    with pytest.raises(InputError, match="too close to t"):
        quantify(replace(scan, frames=frames), species="mouse")


@pytest.mark.slow
def test_a_dose_that_seeps_in_is_noticed_and_long_frames_keep_a_sane_band(mice):
    rng, frames = np.random.default_rng(507), parse_frames("60x10,10x300")
    scan = simulate_curves(rng, mice[0].animal, frames=parse_frames("360x10")).scan
    seeping = np.array([np.convolve(curve, np.exp(-np.arange(360) / 30) / 30)[:360] for curve in scan.values])
    values = np.hstack([seeping[:, :60], seeping[:, 60:].reshape(4, 10, 30).mean(-1)])
    try:
        said = " ".join(quantify(replace(scan, frames=frames, values=values), species="mouse").warnings)
    except InputError as error:
        said = str(error)
    assert "no bolus" in said or "blunt" in said
    for animal in (case.animal for case in mice[:6]):
        scan = simulate_curves(rng, animal, frames=parse_frames("10x60,10x300")).scan
        curve = quantify(scan, species="mouse").input_function
        assert curve["whole_blood_high"].max() < 2 * curve["whole_blood"].max()


def test_a_study_of_many_schedules_compiles_once(mice, caplog):
    rng = np.random.default_rng(505)

    def run(short, long):
        frames = parse_frames(f"{short}x{120 / short},6x30,{long}x{3000 / long}")
        case = simulate_curves(rng, mice[long].animal, frames=frames)
        quantify(case.scan, species="mouse")

    with jax.log_compiles():
        run(12, 8)
        stored_jit(lambda x: -x)(np.ones(1))  # shows that the log would tell
        assert "Compiling" in caplog.text
        caplog.clear()
        for short, long in [(15, 9), (20, 6), (24, 12), (16, 22)]:
            run(short, long)
    assert "Compiling" not in caplog.text


def test_the_scatter_of_blood_samples_widens_the_interval(mice):
    scan, exact = mice[0].scan, true_blood(mice[0].physiology)
    drawn = part(
        exact, np.isin(exact.time, [*range(0, 150, 4), 180, 240, 300, 450, 600, 900, 1200, 1800, 2400, 2700])
    )
    rng, covered = np.random.default_rng(511), 0

    def row(blood):
        return quantify(
            scan, species="mouse", method="measured", blood=blood, kinetics=["patlak"]
        ).kinetics.iloc[1]

    truth = row(drawn)["Ki_patlak"]
    for _ in range(20):
        found = row(replace(drawn, whole_blood=drawn.whole_blood * rng.lognormal(0, 0.06, drawn.time.size)))
        covered += found["Ki_patlak_low"] < truth < found["Ki_patlak_high"]
    assert covered >= 18
