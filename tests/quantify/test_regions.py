from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from petif_jax.errors import InputError
from petif_jax.findings import has
from petif_jax.findings.regions import Region
from petif_jax.organs import find_organs, organs_by_row, region_key
from petif_jax.pipeline.scan import with_options
from petif_jax.quantify import Settings, quantify
from petif_jax.scan import Acquisition, Curves
from petif_jax.simulate.animals import draw_animals
from petif_jax.simulate.curves import simulate_curves
from petif_jax.simulate.physiology import STEP
from petif_jax.simulate.truth import true_blood, true_slope

NAMES = {
    "myocardium": "Septum|Lateral wall|basal anteroseptal|Apex|LV_inferior|mid-anterior|Myo base|AHA 7",
    "brain": "Striatum|Hippocampus_L|Right thalamus|Frontal cortex|Cortex_Motor|Cerebellum|Lateral septum",
    "kidney": "Renal cortex|Kidney (left)",
    "muscle": "Left gastrocnemius|Thigh muscle",
    None: "Tumour|Bladder wall|Chest wall|RV wall|Adrenal cortex|Lateral ventricle|Heart|Left|VOI 1",
}


def table(scan, **settings):
    return quantify(scan, species="mouse", **settings).kinetics.set_index("region")


def with_regions(scan, **curves):
    return replace(scan, regions=(*scan.regions, *curves), values=np.vstack([scan.values, *curves.values()]))


@pytest.mark.parametrize("organ", NAMES)
def test_the_usual_parts_belong_to_their_organ(organ):
    names = NAMES[organ].split("|")
    assert dict(zip(names, organs_by_row(names), strict=True)) == dict.fromkeys(names, organ)


def test_one_row_stands_for_an_organ_and_the_whole_comes_first():
    regions = ["Septum", "Cortex", "Striatum", "LV", "Lateral", "Brain", "Myo"]
    assert find_organs(regions) == {"lv": 3, "myocardium": 6, "brain": 5}
    assert find_organs(regions[:5])["myocardium"] == 4
    assert find_organs(regions, {"liver": "striatum, Cortex"})["liver"] == 2
    assert organs_by_row(regions, {"liver": "striatum, Cortex"})[1:3] == ["liver", "liver"]
    assert organs_by_row(["Septum", "Brain", *NAMES["brain"].split("|")])[0] == "brain"
    with pytest.raises(InputError, match="could each be"):
        find_organs(["Myo 1", "Myo 2"])
    assert region_key("myo") == region_key("Myocardium") and region_key("VOI_1") == region_key("voi 1")
    apart = ["Brain", "Cortex", "Myo", "Myo 2", "Septum", "Left kidney", "Right kidney", "CD4+", "CD4-"]
    assert len({*map(region_key, apart)}) == len(apart)


def test_a_curve_gives_one_mrglu_under_any_name_of_its_organ(mice):
    scan = mice[0].scan
    wall, brain = scan.values[1:3]
    rows = table(with_regions(scan, Septum=wall, Striatum=brain, Bladder=wall), glucose=8)
    assert rows.loc["Striatum"].equals(rows.loc["Brain"]) and "holds urine" in rows.loc["Bladder", "status"]
    whole, septum = rows.loc["Myocardium"], rows.loc["Septum"]
    assert septum["MRGlu"] == pytest.approx(whole["MRGlu"]) and septum["status"] == "ok"
    assert septum["MRGlu_low"] < whole["MRGlu_low"] < whole["MRGlu_high"] < septum["MRGlu_high"]
    assert whole["MRGlu_low"] == pytest.approx(100 * 8 * whole["Ki_corrected_low"] / 0.67)
    parts = table(replace(scan, regions=("LV", "Septum", "Striatum", "Liver")), glucose=8)
    pd.testing.assert_frame_equal(parts.set_axis(rows.index[:4]), rows[:4], rtol=1e-3)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0,8", [0.8, 0.8, 0.8, 0.8]),
        ("Myo=0.5, brain=0,9", [0.5, 0.9, 1, 1]),
        ("tumour=1.3;liver=2", [0.67, 0.6, 2, 1.3]),
    ],
)
def test_lumped_constants_are_set_for_all_or_by_name(mice, text, expected):
    constant = with_options(Settings(species="mouse"), {"lumped_constant": text}).lumped_constant
    scan = with_regions(mice[0].scan, Tumour=mice[0].scan.values[2])
    rows = table(scan, glucose=8, lumped_constant=constant).drop("LV")
    assert rows["lumped_constant"].tolist() == expected
    np.testing.assert_allclose(rows["MRGlu"], 800 * rows["Ki_corrected"].fillna(rows["Ki_patlak"]) / expected)


def test_suv_is_the_mean_over_its_window(mice):
    scan = mice[0].scan  # its last frames start at 1830, 2130 and 2430 s
    in_becquerels = replace(scan, values=scan.values * 4e5, unit="Bq/mL", to_suv=1 / 4e5)
    np.testing.assert_allclose(table(in_becquerels)["SUV"], scan.values[:, -2:].mean(1))
    for text in ("2040-2400", "34-40min", "34 min to 40 min"):
        window = with_options(Settings(species="mouse"), {"suv_window": text}).suv_window
        np.testing.assert_allclose(
            table(scan, suv_window=window)["SUV"], scan.values[:, -3:-1] @ [0.25, 0.75]
        )
    assert table(replace(in_becquerels, to_suv=None))["SUV"].isna().all()


@pytest.mark.parametrize(
    ("option", "text", "message"),
    [
        ("lumped_constant", "brian=0.6", "neither an organ"),
        ("lumped_constant", "67", "from 0.1 to 5"),
        ("lumped_constant", "nan", "from 0.1 to 5"),
        ("lumped_constant", "brain=", "cannot read"),
        ("suv_window", "50-60min", "frames cover 0 to 2730 s"),
        ("suv_window", "40-30min", "later end"),
        ("suv_window", "late", "cannot read"),
        ("kinetics", "patlak,srtm", "unknown kinetics 'srtm'"),
    ],
)
def test_bad_options_name_their_fault(mice, option, text, message):
    with pytest.raises(InputError, match=message):
        quantify(mice[0].scan, **vars(with_options(Settings(species="mouse"), {option: text})))


def test_the_columns_follow_the_models(mice):
    scan = mice[0].scan
    usual, alone = table(scan), table(scan, kinetics=["one-tissue"])
    both = table(scan, kinetics="one-tissue,two-tissue")
    assert "VT_logan" not in usual and alone[["Ki_patlak", "k3", "MRGlu"]].isna().all(axis=None)
    assert both["K1"].equals(usual["K1"]) and both["VT_one_tissue"].equals(alone["VT"])
    assert [rows["tissue_model"].iloc[1] for rows in (both, alone)] == ["two-tissue", "one-tissue"]


def test_a_tracer_gets_the_models_that_suit_it(mice):
    physiology, scan = mice[0].physiology, mice[0].scan
    bound = 0.4 * STEP / 60 * lfilter([1], [1, -np.exp(-0.2 * STEP / 60)], physiology.curves["blood"])
    washing_out = physiology._replace(curves={"bound": bound}).frame_means("bound", scan.frames)

    def run(tracer, curve):
        named = replace(scan, regions=("Brain",), values=curve[None], acquisition=Acquisition(tracer=tracer))
        return table(named, method="measured", blood=true_blood(physiology)).loc["Brain"]

    for tracer in ("[11C]PBR28", "XY-12"):
        row = run(tracer, washing_out)
        assert [row["VT_logan"], row["VT"]] == pytest.approx([2, 2], rel=0.02) and np.isnan(row["Ki_patlak"])
        assert row["status"] == ("ok" if tracer == "XY-12" else "check the input")  # no parent plasma
    for tracer in ("18F-FLT", "XY-12"):
        row = run(tracer, scan.values[1])
        assert row["Ki_patlak"] > 0 and "VT_logan" not in row and np.isnan(row["lumped_constant"])


@pytest.mark.slow
@pytest.mark.parametrize("species", ["mouse", "rat"])
def test_clean_scans_are_ok_and_their_intervals_hold(species):
    rng, ok, covered, noted = np.random.default_rng(511), [], [], 0
    for animal in draw_animals(rng, species, 28):
        case = simulate_curves(rng, animal)
        scan, physiology = case.scan, case.physiology
        result = quantify(scan, species=species)
        rows = result.kinetics[1:]
        truth = pd.Series([true_slope(physiology, curve, scan.frames) for curve in scan.values])[1:]
        ok.append(rows["status"].isin(["ok", "check the input"]))
        covered.append(truth.between(rows["Ki_patlak_low"], rows["Ki_patlak_high"]))
        noted += has(result.fits.findings["Brain"], Region.USUAL_LOSS)
    assert np.mean(ok, 0).min() >= 0.9 and np.mean(covered) >= 0.88 and noted >= 5


def test_uptake_that_stops_during_the_scan_shows_in_the_status(mice):
    flagged = []
    for case in mice[:10]:
        physiology, frames, death = case.physiology, case.scan.frames, int(1500 / STEP)
        frozen = {
            name: curve[np.minimum(np.arange(curve.size), death)] for name, curve in physiology.curves.items()
        }
        physiology = physiology._replace(curves=frozen)
        values = np.array([physiology.frame_means(name, frames) for name in ("myocardium", "brain")])
        values *= np.random.default_rng(512).normal(1, 0.01, values.shape)
        scan = Curves(frames=frames, unit="SUV", regions=("Tumour", "Brain"), values=values)
        result = quantify(
            scan, species="mouse", method="measured", blood=true_blood(physiology), kinetics="patlak"
        )
        flagged.append([has(found, Region.CURVED_PATLAK) for found in result.fits.findings.values()])
    assert np.mean(flagged, 0).min() >= 0.7


def test_a_flat_plot_is_ok_with_a_note_and_a_falling_one_is_not(mice):
    scan, physiology = mice[0].scan, mice[0].physiology
    flat = physiology.frame_means("plasma", scan.frames) * np.resize([1.01, 0.99], 42)
    scan = with_regions(scan, Flat=flat, Falling=flat * np.exp(-scan.frames.middle / 3000))
    result = quantify(
        scan, species="mouse", method="measured", blood=true_blood(physiology), kinetics="patlak"
    )
    assert result.kinetics["status"].tolist()[-2:] == ["ok", "Ki not above zero"]
    assert has(result.fits.findings["Flat"], Region.KI_NEAR_ZERO)
