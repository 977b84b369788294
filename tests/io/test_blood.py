from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from petif_jax.errors import InputError
from petif_jax.frames import MOUSE_SCHEDULE, parse_frames
from petif_jax.io import UNKNOWN_UNIT, read_blood, read_scan, read_study, write_blood
from petif_jax.scan import Acquisition, Curves

FRAMES = parse_frames(MOUSE_SCHEDULE)
TIMES = np.arange(0, 2700, 3.0)


def bolus(time):
    elapsed = np.maximum(time - 300, 0)
    return elapsed * np.exp(-elapsed / 10) + 0.5 * (elapsed > 0)


SCAN = Curves(frames=FRAMES, unit="kBq/mL", regions=("LV",), values=bolus(FRAMES.middle)[None])


def table(header, *columns):
    return header + "\n" + "".join(",".join(map(str, row)) + "\n" for row in zip(*columns, strict=True))


@pytest.mark.parametrize(
    ("header", "time", "scale"),
    [
        ("time,whole_blood [kBq/mL]", TIMES, 1),
        ("TIME [min],Whole blood [Bq/cc]", TIMES / 60, 1000),
        ("sample-time[seconds],value[uCi/cc]", TIMES, 1 / 37),
        ("time,blood [SUV]", TIMES, 25 / 10_000),
        ("time,blood [%ID/g]", TIMES, 100 / 10_000),
    ],
)
def test_blood_is_put_in_the_scans_unit_and_seconds(save, header, time, scale):
    scan = replace(SCAN, acquisition=Acquisition(dose=10, weight=25), to_suv=25 / 10_000)
    blood = read_blood(save("b.csv", table(header, time, bolus(TIMES) * scale)), scan)
    assert_allclose([blood.time, blood.whole_blood], [TIMES, bolus(TIMES)], atol=1e-9)
    assert (blood.unit, blood.plasma) == ("kBq/mL", None)
    assert "decay-corrected like it" in blood.notes[-1]


@pytest.mark.parametrize(
    ("header", "time", "cause"),
    [
        ("time,whole_blood [SUV]", TIMES, "give `dose` and `weight`"),
        ("time,whole_blood [mV]", TIMES, "unknown unit"),
        ("time,whole_blood", TIMES, "has no unit"),
        ("time,whole_blood [kBq/mL]", TIMES / 60, "if they are minutes"),
        ("time [min],whole_blood [kBq/mL]", TIMES, "check their unit"),
        ("time,whole_blood [kBq/mL]", TIMES + 36_000, "check their unit"),
        ("time,whole_blood [kBq/mL]", TIMES + 180, "another clock"),
        ("time,whole_blood [kBq/mL]", TIMES - 180, "another clock"),
        ("time,whole_blood [kBq/mL]", TIMES[::-1], "line 3.*out of order"),
    ],
)
def test_blood_that_cannot_be_the_scans_is_refused(save, header, time, cause):
    with pytest.raises(InputError, match=cause):
        read_blood(save("b.csv", table(header, time, bolus(TIMES))), SCAN)


def test_blood_is_refused_for_a_scan_of_unknown_unit(save):
    with pytest.raises(InputError, match="`units`"):
        read_blood(save("b.csv", "time,plasma [SUV]\n2400,1"), replace(SCAN, unit=UNKNOWN_UNIT))


def test_one_sample_and_blood_that_ends_early_are_read_as_they_are(save):
    assert read_blood(save("b.csv", "time [min],plasma [kBq/mL]\n40,0.5"), SCAN).time == [2400]
    early = save("b.csv", table("time,blood [kBq/mL]", TIMES[:300], bolus(TIMES[:300])))
    assert read_blood(early, SCAN).end[-1] == TIMES[299]


def test_a_missing_value_is_left_out_or_follows_from_the_other_column(save):
    rows = "time,whole_blood [SUV],plasma [SUV]\n10,1,1.1\n20,2,n/a\n30,1,1.3\n40,,\n"
    blood = read_blood(save("b.csv", rows))
    assert_allclose([blood.time, blood.plasma], [[10, 20, 30], [1.1, 2.4, 1.3]])
    assert len(blood.notes) == 2


def test_an_unnamed_curve_is_plasma_if_its_file_says_so(save):
    assert read_blood(save("rat_plasma.crv", "time[minutes]\tvalue[kBq/cc]\n1\t2\n")).plasma == [2]


def test_bids_blood_counts_from_time_zero(save, save_nifti):
    fields = {"ScanStart": 600, "FrameTimesStart": [600, 660, 1200], "ImageDecayCorrected": True}
    scan = read_scan(save_nifti(**fields, ImageDecayCorrectionTime=600))
    save("a_blood.json", {"time": {"Units": "min"}, "plasma_radioactivity": {"Units": "kBq/ml"}})
    blood = read_blood(save("a_blood.tsv", "time\tplasma_radioactivity\n5\t2\n40\t1\n"), scan)
    assert_array_equal(blood.time, [-300, 1800])
    assert_allclose(blood.plasma, np.array([2000, 1000]) * 0.5 ** (600 / 6586.2))


def test_blood_may_share_its_name_with_the_image_and_its_sidecar(save, save_nifti):
    path = save_nifti(ImageDecayCorrected=True, ImageDecayCorrectionTime=0, DecayCorrectionFactor=[1, 1, 1.1])
    name = f"{path.name.partition('.')[0]}.tsv"
    blood = read_blood(save(name, "time [s]\twhole_blood [Bq/mL]\n60\t8\n"), read_scan(path))
    assert path.with_name(name).with_suffix(".json") in blood.sources
    assert_allclose(blood.whole_blood, 8)


def test_an_autosampler_is_continued_by_the_manual_samples(public_data):
    stem = public_data / "formats/pet-bids/pet001/sub-01_ses-01_trc-CIMBI36_recording"
    scan = replace(SCAN, values=np.ones((1, 42)))
    blood, alone = (
        read_blood(f"{stem}-autosampler_blood.tsv", scan),
        read_blood(f"{stem}-autosampler_blood.tsv"),
    )
    assert_array_equal(blood.whole_blood[:901], alone.whole_blood)
    assert (blood.time[901], blood.whole_blood[901]) == (1248, 31.52)
    assert blood.plasma[901] == pytest.approx(37.38 * 0.073)
    assert blood.plasma[145] == pytest.approx(alone.whole_blood[145] * 43.31 / 33.79 * 0.5749)


@pytest.mark.parametrize(
    ("name", "last"),
    [
        ("whole_blood.bld", 120.12),
        ("S001_Whole Blood Activity.bld", 80.316667),
        ("WholeBloodActivity.txt", 70),
    ],
)
def test_pmod_blood(public_data, name, last):
    blood = read_blood(public_data / "formats/pmod" / name)
    assert (blood.unit, blood.time[-1], blood.plasma) == ("kBq/mL", pytest.approx(60 * last), None)


def test_real_blood_fits_its_scans_clock(public_data):
    mouse = public_data / "mouse-m3"
    assert read_blood(mouse / "AIF_shift_SUV_M3.txt", read_scan(mouse / "VOIdata_M3.voistat")).end[-1] == 2430
    for entry in read_study(public_data / "human-fdg/study.csv"):
        scan = read_scan(entry.path)
        assert_array_equal(read_blood(entry.options["blood"], scan).start, scan.frames.start)


def test_written_blood_reads_back(save, tmp_path):
    for text in ("time,blood [SUV],plasma [SUV]\n1,2,3\n", "start[min],end[kBq/cc],plasma\n0,1,5\n2,3,4\n"):
        blood = read_blood(save("b.csv", text))
        write_blood(tmp_path / "again.tsv", blood)
        again = read_blood(tmp_path / "again.tsv")
        assert_array_equal([again.start, again.end, again.plasma], [blood.start, blood.end, blood.plasma])


def test_bids_blood_for_a_scan_in_suv_is_corrected_to_the_injection(save, save_nifti):
    fields = {"ScanStart": 600, "InjectionStart": 0, "FrameTimesStart": [600, 660, 1200], "Units": "g/mL"}
    dosed = {"InjectedRadioactivity": 10, "InjectedRadioActivityUnits": "MBq", "BodyWeight": 0.025}
    scan = read_scan(save_nifti(**fields, **dosed, ImageDecayCorrected=True, ImageDecayCorrectionTime=600))
    save("a_blood.json", {"plasma_radioactivity": {"Units": "kBq/ml"}})
    assert_allclose(
        read_blood(save("a_blood.tsv", "time\tplasma_radioactivity\n2400\t400\n"), scan).plasma, 1
    )


def test_a_plasma_fraction_turns_whole_blood_into_plasma(save):
    rows = (
        "sample-time[seconds]\twhole-blood[kBq/cc]\tplasma-fraction.1[1/1]\n10\t1\t1.1\n20\t2\t\n30\t1\t1.3\n"
    )
    assert_allclose(read_blood(save("b.crv", rows)).plasma, [1.1, 2.4, 1.3])


@pytest.mark.parametrize(
    ("title", "cell", "note"),
    [
        ("plasma [SUV]", "", "'plasma' is blank."),
        ("parent_fraction", "n/a", "'parent_fraction' is blank."),
        ("urine [SUV]", "2", "'urine' is not used."),
    ],
)
def test_a_column_of_blood_that_does_not_count_is_named(save, title, cell, note):
    blood = read_blood(save("b.csv", f"time,blood [SUV],{title}\n10,1,{cell}\n"))
    assert (blood.plasma, blood.notes) == (None, (f"The blood file's column {note}",))


def test_blood_as_dft(save):
    text = "DFT Plasma weight\nm3 . .\nkBq/ml . .\nTime (min) . .\n0.5 100 1\n1 . 1\n10 10 1\n"
    blood = read_blood(save("m3ap.kbq", text))
    assert (blood.unit, blood.time.tolist(), blood.plasma.tolist()) == ("kBq/mL", [30, 600], [100, 10])
    with pytest.raises(InputError, match="not decay-corrected"):
        read_blood(save("m3ap.kbq", text + "# decay_correction := No\n"))


@pytest.mark.parametrize("rows", ["0,0.001,0.02\n60,100,\n", "0,0.5,4\n60,100,\n", "0,,\n60,100,0.01\n"])
def test_background_sets_no_plasma_ratio(save, rows):
    first, later = rows.splitlines()
    text = f"time,blood [SUV],plasma [SUV]\n{first}\n10,100,\n20,300,\n{later}\n600,40,50\n3000,2,3\n"
    blood = read_blood(save("b.csv", text + "3600,1,\n"))
    assert_allclose(blood.plasma[np.isin(blood.time, [10, 20, 3600])], [125, 375, 1.5])


def test_whole_blood_and_plasma_at_different_times(save):
    header, time = "time,blood [SUV],plasma [SUV]", np.arange(30, 900, 30)
    true = 10 * np.exp(-time / 200)
    blood, plasma = np.where(time % 60, true, np.nan), np.where(time % 120, np.nan, 1.2 * true)
    read = read_blood(save("b.csv", table(header, time, blood, plasma)))
    assert_allclose([read.whole_blood, read.plasma], np.outer([1, 1.2], 10 * np.exp(-read.time / 200)))
    with pytest.raises(InputError, match="too far apart"):
        read_blood(save("b.csv", header + "\n30,100,\n300,,20\n600,10,\n"))


@pytest.mark.parametrize("title", ["parent_plasma", "Plasma parent", "parent", "metabolite-corrected plasma"])
def test_parent_plasma_is_the_plasma_and_takes_no_second_correction(save, title):
    text = f"time,whole_blood [SUV],plasma [SUV],{title} [SUV],parent_fraction\n10,1,1.2,0.6,0.5\n"
    blood = read_blood(save("b.csv", text))
    assert (blood.whole_blood, blood.plasma) == (1, 0.6)


def test_a_parent_fraction_may_be_in_percent(save):
    assert read_blood(save("b.csv", "time,plasma [SUV],Parent (%)\n10,2,25\n")).plasma == 0.5


@pytest.mark.parametrize(
    "title", ["AIF [SUV]", "free plasma [SUV]", "decay corrected [SUV]", "metabolites [%]"]
)
def test_no_column_is_passed_over_for_whole_blood(save, title):
    with pytest.raises(InputError, match="cannot tell what the column"):
        read_blood(save("b.csv", f"time,whole_blood [SUV],{title}\n10,1,2\n"))


def test_blood_is_moved_from_the_time_that_it_states_to_the_scans(save):
    scan = replace(SCAN, acquisition=Acquisition(injection_time=-6586.2))
    path = save("b.csv", "Decay-corrected to the time of injection\ntime [min],blood [kBq/mL]\n40,8\n")
    assert_allclose(read_blood(path, scan).whole_blood, 4)
    save("b.json", {"DecayCorrected": False})
    with pytest.raises(InputError, match="contradict"):
        read_blood(path, scan)
