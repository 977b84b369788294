import numpy as np
import openpyxl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from petif_jax.errors import InputError
from petif_jax.frames import MOUSE_SCHEDULE, RAT_SCHEDULE, parse_frames
from petif_jax.io import read_scan, read_scan_with
from petif_jax.io.metadata.mid_times import frames_from_mid_times

CLEAN = "frame_start,frame_end,LV [kBq/mL],Myo [kBq/mL]\n0,30,1.5,-0.25\n30,90,1234.5,8\n90,600,4.125,12.75\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
ROWS = CLEAN.partition("\n")[2]
SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "   "),
    "decimal commas": EUROPEAN,
    "grouped digits": EUROPEAN.replace("1234", "1.234"),
    "quoted thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "titles": '"Mouse 3" curves, time, 2020\n\n# exported today\n' + CLEAN,
    "empty rows and columns": CLEAN.replace("\n", ",,\n,,,,,\n"),
    "other words": "Frame Start (s),FRAME_END (s),LV (kBq/cc),Myo [ KBQ/ML ]\n" + ROWS,
    "row of units": "start,end,LV,Myo\ns,s,kBq/mL,[kBq/mL]\n" + ROWS,
    "wrapped titles": 'start,end,"LV\n[kBq/mL]","Myo\n[kBq/mL]"\n' + ROWS,
    "minutes": "start[minutes],end[kBq/cc],LV,Myo\n0,0.5,1.5,-0.25\n0.5,1.5,1234.5,8\n1.5,10,4.125,12.75\n",
    "durations, row numbers, mixed units": "Frame,start_min,duration [s],LV [kBq/mL],Myo [Bq/mL],Remark\n"
    "1,0,30,1.5,-250,ok\n2,0.5,60,1234.5,8000,\n3,1.5,510,4.125,12750,moved\n",
    "middles": "time,LV [kBq/mL],Myo [kBq/mL]\n15,1.5,-0.25\n60,1234.5,8\n345,4.125,12.75\n",
}


def assert_is_clean(scan):
    assert (scan.regions, scan.unit) == (("LV", "Myo"), "kBq/mL")
    assert_allclose(scan.frames, [[0, 30, 90], [30, 90, 600]])
    assert_allclose(scan.values, [[1.5, 1234.5, 4.125], [-0.25, 8, 12.75]])


@pytest.mark.parametrize("form", SAVED)
def test_a_table_as_people_save_it_reads_like_the_clean_one(save, form):
    assert_is_clean(read_scan(save("curves.csv", SAVED[form])))


def test_a_workbook_is_read_from_the_sheet_that_holds_curves(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me", "first"])
    sheet = book.create_sheet()
    for row in (["Mouse 3"], [], CLEAN.split("\n")[0].split(",")):
        sheet.append(row)
    for line in ROWS.split():
        sheet.append([float(cell) for cell in line.split(",")])
    book.save(tmp_path / "curves.xlsx")
    assert_is_clean(read_scan(tmp_path / "curves.xlsx"))
    book.copy_worksheet(sheet)
    book.save(tmp_path / "curves.xlsx")
    with pytest.raises(InputError, match="each hold a table"):
        read_scan(tmp_path / "curves.xlsx")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("1234.5", "", "line 3, column 'LV': the value is missing"),
        ("1234.5", "NaN", "line 3.*not a number"),
        ("1234.5", "#DIV/0!", "line 3.*not a number"),
        ("1234.5", '"1,234"', "could be 1234 or 1.234"),
        ("1234.5", "1234,5", "line 3 has more cells"),
        ("1234.5", '"1234.5', "line 3 has a stray quotation mark"),
        (",12.75\n", "", "line 4, column 'Myo'"),
        ("kBq/mL", "counts", "unknown unit of activity 'counts'"),
        (" [kBq/mL]", "", "no unit of activity"),
        ("Myo [kBq/mL]", "Myo", "'Myo' has no unit"),
        ("Myo [kBq/mL]", "Myo [SUV]", "use one unit"),
        ("Myo", "lv", "2 regions are named"),
        ("frame_start", "frame_start [days]", "unknown unit of time"),
        ("30,90", "700,800", "out of order"),
        ("30,90", "20,90", "overlaps"),
        (ROWS, "", "no rows"),
        (CLEAN, "", "empty"),
        pytest.param(ROWS, "0,1,2,3\n" * 200_001, "the limit is 200,000", id="rows"),
    ],
)
def test_a_faulty_table_is_refused_in_one_line(save, old, new, cause):
    path = save("curves.csv", CLEAN.replace(old, new))
    with pytest.raises(InputError, match=cause) as error:
        read_scan(path)
    assert str(error.value).startswith(f"{path}: ")
    assert "\n" not in str(error.value)


def test_a_silent_table_states_its_assumptions(save):
    scan = read_scan(save("curves.csv", CLEAN))
    assert scan.to_suv is None
    assert "taken as FDG" in scan.notes[0]
    assert "taken as decay-corrected" in scan.notes[1]


def test_rounded_minutes_are_no_overlap_and_real_gaps_stay(save):
    rows = "0,0.0833,1\n0.08,0.17,2\n0.1667,0.25,3\n0.3,1,4\n"
    frames = read_scan(save("c.csv", "start [min],end [min],LV [SUV]\n" + rows)).frames
    assert_allclose(frames, [[0, 5, 10, 18], [5, 10, 15, 60]], atol=0.21)
    assert (frames.end[:-1] <= frames.start[1:]).all()


def test_frames_and_unit_can_come_from_options(save):
    path = save("c.csv", "Frame,LV [kBq/mL],Myo [kBq/mL]\n1,1.5,-0.25\n2,1234.5,8\n3,4.125,12.75\n")
    times = save("t.acqtimes", "# Acquisition times (start end)in minutes\n3 # count\n0 .5\n.5 1.5\n1.5 10")
    assert_is_clean(read_scan_with(path, {"frames": "1x30,1x60,1x510"}))
    assert_is_clean(read_scan_with(path, {"frames": str(times)}))
    assert_is_clean(read_scan_with(save("u.csv", CLEAN.replace(" [kBq/mL]", "")), {"units": "kBq/cc"}))
    with pytest.raises(InputError, match="has 3 frames, but `frames` gives 4"):
        read_scan_with(path, {"frames": "4x30"})
    with pytest.raises(InputError, match="no frame times"):
        read_scan(path)


def old_voistat(region, values, unit="kBq/cc", times=(15, 60, 345)):
    rows = [f"a.dcm\t{region}\t{time}\t{value}\t0.1\n" for time, value in zip(times, values, strict=True)]
    titles = (
        f"File\tVoiName(Region)\tTime\tAveraged\tVolume\n[string]\t[string]\t[seconds]\t[{unit}]\t[ccm]\n"
    )
    return "PMOD_VOI_Statistics_[2013.05.02]\n" + titles + "".join(rows)


def test_old_one_region_voistats_are_one_scan(save):
    lv = save("rat/1.voistat", old_voistat("LV", [1.5, 1234.5, 4.125]))
    myo = save("rat/2.voistat", old_voistat("Myo", [-250, 8000, 12750], "Bq/cc"))
    assert_is_clean(read_scan([lv, myo]))
    assert read_scan(lv.parent).sources == (lv, myo)
    with pytest.raises(InputError, match="other frames"):
        read_scan([lv, save("3.voistat", old_voistat("Myo", [1, 2, 3], times=(15, 60, 350)))])


def test_the_mouse_voistat_has_its_published_frames(public_data, save):
    path = public_data / "mouse-m3/VOIdata_M3.voistat"
    scan = read_scan(path)
    assert_array_equal(scan.frames, parse_frames(MOUSE_SCHEDULE))
    assert (scan.unit, scan.to_suv, scan.acquisition.weight) == ("SUV", 1, pytest.approx(21.1))
    assert scan.values[scan.regions.index("LV"), -1] == pytest.approx(7.1, abs=0.05)
    for cut in (17, 300):
        with pytest.raises(InputError, match="truncated"):
            read_scan(save("cut.voistat", path.read_bytes()[:-cut]))


def test_pmod_exports_of_one_scan_agree(public_data):
    folder = public_data / "formats/pmod"
    wide = read_scan(folder / "AD06.tac")
    long = read_scan(folder / "AD06_TAC.voistat")
    timed = read_scan_with(folder / "AD06_TAC.voistat", {"frames": str(folder / "AD06.acqtimes")})
    assert_array_equal(long.frames, wide.frames)
    assert_array_equal(timed.frames, wide.frames)
    name = long.regions[3]
    assert_allclose(long.values[3], wide.values[wide.regions.index(name)], rtol=1e-9)
    with pytest.raises(InputError, match="holds no activity curves"):
        read_scan(folder / "AD06_BPnd_BPnd_Logan.voistat")


@pytest.mark.parametrize(
    "schedule",
    [MOUSE_SCHEDULE, RAT_SCHEDULE, "6x10,4x60,11x300", "1x30,1x5,1x20,1x60", "6x10,1x120,5x30,4x300"],
)
def test_back_to_back_frames_come_back_exactly_from_their_middles(schedule):
    frames = parse_frames(schedule)
    assert_allclose(frames_from_mid_times(frames.middle)[0], frames, atol=1e-6)


@pytest.mark.parametrize("schedule", [MOUSE_SCHEDULE, RAT_SCHEDULE, "6x10,4x60,11x300"])
@pytest.mark.parametrize("seed", range(6))
def test_frames_from_mid_times_stay_sensible_across_gaps(schedule, seed):
    rng, lengths = np.random.default_rng(seed), parse_frames(schedule).duration
    gaps = np.full(lengths.size, 2.0) if seed == 0 else rng.uniform(0, 3, lengths.size)
    gaps *= rng.random(lengths.size) < (1 if seed < 3 else 0.2)
    gaps[0] = 600 if seed == 1 else 0
    middles = np.cumsum(lengths + gaps) - lengths / 2
    frames, note = frames_from_mid_times(middles)
    assert_allclose(frames.middle, middles, atol=1e-5)
    assert_allclose(frames.duration, lengths, atol=4, rtol=0.1)
    assert "`frames`" in note


def test_dft_sample(public_data):
    scan = read_scan(public_data / "formats/turku/sample.dft")
    assert (scan.regions, scan.unit) == (("putam dx", "putam sin", "cereb"), "kBq/mL")
    assert (scan.frames.end[0], scan.frames.end[-1], scan.values[2, -1]) == (15, 900, 6.54)
    assert 28.0 < scan.values[1, 9] < 29.2
    assert "putam sin has no value in frame 10" in scan.notes[0]


def test_dft_with_middles_tabs_and_weights(save):
    titles = "DFT\tLV\tMyo\tweight\nm3\t.\t.\t.\nkBq/mL\t\t\t\nTime (sec)\t1\t1\t.\n"
    rows = "15\t1.5\t-0.25\t1\n60\t1234.5\t8\t1\n345\t4.125\t12.75\t1\n"
    assert_is_clean(read_scan(save("m3.dat", titles + rows)))
    with pytest.raises(InputError, match="no value in frame 3"):
        read_scan(save("m3.dft", titles + rows.replace("12.75", ".")))


@pytest.mark.parametrize(
    ("title", "cell"), [("Liver [kBq/mL]", ""), ("Liver [kBq/mL]", "NaN"), ("Liver", "n/a")]
)
def test_a_region_with_no_value_is_left_out_with_a_note(save, title, cell):
    header, *rows = CLEAN.splitlines()
    scan = read_scan(save("c.csv", "\n".join([f"{header},{title}", *(f"{row},{cell}" for row in rows)])))
    assert_is_clean(scan)
    assert scan.notes[0] == "The column 'Liver' holds no number and is left out."


def test_a_table_above_a_wider_one_is_not_taken_for_a_title(save):
    with pytest.raises(InputError, match="lines 1 and 5 each begin a table"):
        read_scan(save("c.csv", "start,end,LV [SUV]\n0,30,1\n30,90,2\n\n" + CLEAN))


def test_dft_saved_from_a_spreadsheet_with_remarks(save):
    titles = "\ufeffDFT\t\tLV\tMyo\t\nm3\t\t.\t.\t\nkBq/mL\t\t\t\t\nTimes (sec)\t\t1\t1\t\n"
    rows = ROWS.replace(",", "\t").replace("\n", "\t\n")
    scan = read_scan(save("m3.dat", titles + rows + "# radiopharmaceutical := [18F]FTHA\n"))
    assert_is_clean(scan)
    assert scan.acquisition.tracer == "[18F]FTHA"


@pytest.mark.parametrize("name", ["Mid", "Middle", "T", "TH", "Dur", "Length"])
def test_a_region_may_be_named_like_a_time(save, name):
    for text in (CLEAN, CLEAN.replace(" [kBq/mL]", ""), SAVED["minutes"], SAVED["middles"]):
        scan = read_scan(save("c.csv", text.replace("Myo", name)), unit="kBq/mL")
        assert scan.regions == ("LV", name)
        assert_allclose(scan.values[1], [-0.25, 8, 12.75])


def test_columns_that_repeat_the_times_are_no_regions(save):
    text = "start,end,mid,T,dur,time,LV\n0,30,15,0.25,30,7,1\n30,90,60,1,60,8,2\n"
    assert read_scan(save("c.csv", text), unit="SUV").regions == ("LV",)
    assert "'Mid' is taken as a time" in read_scan(save("c.csv", "Mid,LV\n1,2\n3,2\n"), unit="SUV").notes[0]
    assert read_scan(save("c.csv", "TimeMin,LV [SUV]\n1,2\n3,2\n")).frames.end[-1] == 240


def test_remarks_among_numbers_are_skipped(save):
    assert_is_clean(read_scan(save("c.csv", CLEAN + "#moved, repeated\n# a,b,c,d\n")))


def test_a_sidecar_and_a_table_must_agree_on_the_times(save):
    path = save("c.csv", SAVED["middles"])
    save("c.json", {"FrameTimesStart": [0, 31, 90], "FrameDuration": [30, 58, 510]})
    assert read_scan(path).frames.start[1] == 31
    save("c.json", {"FrameTimesStart": [0, 10, 20], "FrameDuration": [10, 10, 10]})
    with pytest.raises(InputError, match=r"do not lie in the frames of c\.json"):
        read_scan(path)
    assert_is_clean(read_scan_with(path, {"frames": "1x30,1x60,1x510"}))
    scan = read_scan(save("c.csv", CLEAN))
    assert_is_clean(scan)
    assert "sidecar lists other frames" in scan.notes[0]
