"""Sheets of a gamma counter, made from known concentrations by integrating the decay."""

from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad

from petif_jax.errors import InputError
from petif_jax.frames import parse_frames
from petif_jax.io import holds_blood, read_blood
from petif_jax.scan import Acquisition, Scan

F18 = 6586.2
SCAN = Scan(frames=parse_frames("12x300"), unit="kBq/mL", acquisition=Acquisition(injection_time=30))
TRUE = np.array([420.0, 150.0])  # kBq/mL at the start of the scan
DRAWN, COUNTED = np.array([600, 2400]), np.array([4200, 4800])
VOLUME, EFFICIENCY, BACKGROUND, DURATION = np.array([0.02, 0.025]), 0.4, 50, 120  # mL, 1, cps, s
AT_COUNTING = TRUE * 0.5 ** (COUNTED / F18)
DECAYS = 1000 * TRUE * VOLUME * [quad(lambda t: 0.5 ** (t / F18), at, at + DURATION)[0] for at in COUNTED]
COUNTS = EFFICIENCY * DECAYS + BACKGROUND * DURATION


def clock(seconds, form="%H:%M:%S"):
    return [
        (datetime(2024, 3, 5, 23, 30) + timedelta(seconds=int(s))).strftime(form) for s in np.ravel(seconds)
    ]


RAW = {
    "time [min]": DRAWN / 60,
    "counts": COUNTS,
    "counted_at [min]": COUNTED / 60,
    "count_duration [s]": DURATION,
    "volume [uL]": 1000 * VOLUME,
    "background [cpm]": 60 * BACKGROUND,
    "efficiency": EFFICIENCY,
}
CONCENTRATION = {"time [s]": DRAWN, "whole_blood [kBq/mL]": AT_COUNTING}
ISO = "%Y-%m-%d %H:%M:%S"


def changed(*gone, **columns):
    return {title: values for title, values in RAW.items() if title not in gone} | columns


@pytest.fixture
def sheet(save):
    def sheet(columns, above=""):
        cells = zip(*(np.broadcast_to(values, 2) for values in columns.values()), strict=True)
        return save("b.csv", above + "\n".join(",".join(map(str, row)) for row in [columns, *cells]))

    return sheet


SHEETS = {
    "counts": (RAW, ""),
    "stated raw": (RAW, "not decay-corrected\n"),
    "cpm beside counts": (RAW | {"CPM": COUNTS / 2}, ""),
    "cpm as a unit": (changed("counts", **{"whole_blood [cpm]": COUNTS / 2}), ""),
    "count time as a length": (changed("count_duration [s]", **{"Count time (min)": 2}), ""),
    "delay": (changed("counted_at [min]", **{"count delay [s]": COUNTED - DRAWN}), ""),
    "percent": (changed("efficiency", **{"Efficiency (%)": 40}), ""),
    "factor": (changed("efficiency", **{"calibration factor [kBq/cpm]": 1 / 24_000}), ""),
    "weighed": (changed("volume [uL]", **{"empty [g]": 1.1, "full [g]": 1.1 + VOLUME}), ""),
    "mass": (changed("volume [uL]", sample_mass_mg=1000 * VOLUME), ""),
    "constants above": (
        changed("efficiency", "background [cpm]", "count_duration [s]"),
        "Mouse 3\nEfficiency: 40%\nBackground,3000,cpm\n# Count duration [s] = 120\n",
    ),
    "clocks past midnight": (
        changed("time [min]", "counted_at [min]", time=clock(DRAWN), counted_at=clock(COUNTED)),
        "Scan start: 23:30\n",
    ),
    "tube activity": (
        {"time": DRAWN, "blood [kBq]": AT_COUNTING * VOLUME, "counted_at": COUNTED, "mass [g]": VOLUME},
        "",
    ),
    "concentration": (CONCENTRATION | {"Counted at (min)": COUNTED / 60}, ""),
    "from the injection's clock": (
        CONCENTRATION | {"count time": clock(COUNTED, "%I:%M:%S %p"), "injection time": clock(30)},
        "",
    ),
    "from the sample's clock": (CONCENTRATION | {"drawn at": clock(DRAWN), "counted at": clock(COUNTED)}, ""),
    "dates": (
        {"sampled at": clock(DRAWN, ISO), "blood [kBq/mL]": AT_COUNTING, "counted at": clock(COUNTED, ISO)},
        "scan start,2024-03-05 23:30:00\n",
    ),
    "worked out": (
        {"time": DRAWN, "cpm": COUNTS / 2, "blood [kBq/mL]": TRUE},
        "Duration: 60 min\nWeight: 25 g\n",
    ),
    "worked out and corrected": (RAW | {"blood [kBq/mL]": TRUE}, "Decay-corrected\n"),
    "already corrected": (
        {"time": DRAWN, "blood [kBq/mL]": TRUE, "counted_at": COUNTED},
        "Decay-corrected\n",
    ),
}


@pytest.mark.parametrize("name", SHEETS)
def test_a_sheet_gives_the_true_concentration(sheet, name):
    path = sheet(*SHEETS[name])
    blood = read_blood(path, SCAN)
    assert_allclose([blood.time, blood.whole_blood], [DRAWN, TRUE], rtol=1e-6)
    assert holds_blood(path)


def test_whole_blood_and_plasma_each_have_their_volume(sheet):
    columns = {"blood counts": COUNTS, "plasma counts": COUNTS}
    sizes = {"blood volume [mL]": VOLUME, "plasma volume [mL]": VOLUME / 1.25}
    blood = read_blood(sheet(changed("counts", "volume [uL]", **columns, **sizes)), SCAN)
    assert_allclose([blood.whole_blood, blood.plasma], [TRUE, 1.25 * TRUE])


def test_a_column_may_say_that_the_samples_are_plasma(sheet):
    assert_allclose(read_blood(sheet(RAW | {"type": "Plasma"}), SCAN).plasma, TRUE)


def test_counts_follow_the_scans_isotope_unit_and_reference(sheet):
    path = sheet(CONCENTRATION | {"counted_at [s]": COUNTED})
    carbon = replace(SCAN, acquisition=Acquisition(tracer="[11C]acetate"), decay_reference=-60)
    assert_allclose(read_blood(path, carbon).whole_blood, AT_COUNTING * 2 ** ((COUNTED + 60) / 1221.8))
    in_suv = replace(
        SCAN, unit="SUV", to_suv=1, acquisition=Acquisition(injection_time=30, dose=10, weight=25)
    )
    assert_allclose(read_blood(path, in_suv).whole_blood, TRUE * 0.5 ** (30 / F18) / 400)
    with pytest.raises(InputError, match="isotope is unknown"):
        read_blood(path, replace(SCAN, acquisition=Acquisition(tracer="PBR28")))


@pytest.mark.parametrize(
    ("columns", "above", "cause"),
    [
        (changed("counted_at [min]"), "", "times of sampling and of counting"),
        (changed("count_duration [s]"), "", "length of each count"),
        (changed("volume [uL]"), "", "sample's size"),
        (changed("volume [uL]", volume=20), "", "needs a unit"),
        (changed("volume [uL]", **{"weight [g]": 25}), "", "is it the sample's"),
        (changed("efficiency"), "", "counter's calibration"),
        (changed(efficiency=40), "", "check its unit"),
        (changed("efficiency", calibration=2.5), "", "needs a unit"),
        (changed("counted_at [min]", counted_at=COUNTED / 60), "", "has no unit"),
        (changed("counted_at [min]", counted_at=clock(COUNTED)), "", "holds clock times"),
        (changed(type=["blood", "plasma"]), "", "its own column"),
        (RAW | {"blood [kBq/mL]": TRUE}, "", "both counts and concentrations"),
        (RAW, "decay corrected\n", "not to what time"),
        (CONCENTRATION | {"count time [s]": 60}, "", "counted before it is drawn"),
        (CONCENTRATION | {"counted_at [s]": [4200, ""]}, "", "line 3 has no time of counting"),
        (CONCENTRATION, "Not decay corrected\n", "add a column 'counted_at"),
        ({"time": DRAWN, "blood [%ID/g]": 1, "counted_at": COUNTED}, "", "'not decay-corrected' above"),
    ],
)
def test_what_is_missing_for_a_right_value_is_asked_for(sheet, columns, above, cause):
    with pytest.raises(InputError, match=cause):
        read_blood(sheet(columns, above), SCAN)
