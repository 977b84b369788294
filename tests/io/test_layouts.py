"""Tables of curves in other layouts and encodings, and what they state about decay."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from petif_jax.errors import InputError
from petif_jax.frames import MOUSE_SCHEDULE, RAT_SCHEDULE, parse_frames
from petif_jax.io import read_scan, read_scan_with
from petif_jax.io.reading import read_text

FRAMES = parse_frames("2x30,1x60,2x1800")
VALUES = np.array([[1, 9, 5, 2, 1], [0.5, 3, 4, 5, 6]])
F18 = 6586.2


def rows(*columns, delimiter=","):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in zip(*columns, strict=True))


WIDE = "start,end,LV [kBq/mL],Myo [kBq/mL]\n" + rows(*FRAMES, *VALUES)


def assert_same(scan, factors=1):
    assert (scan.regions, scan.unit) == (("LV", "Myo"), "kBq/mL")
    assert_allclose(scan.frames, FRAMES)
    assert_allclose(scan.values, VALUES * factors)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_comes_back_from_each_encoding(save, encoding):
    rng = np.random.default_rng(0)
    words = ["µCi", "Bär", "Bör", "Contrôle", "cm³", "37 °C", "€", "Müller", "±", "É", "[SUV]", "scan", "ß"]
    for _ in range(150):
        cells = [*rng.choice(words, rng.integers(1, 5)), *map(str, rng.normal(size=rng.integers(0, 150)))]
        text = rng.choice([",", ";", "\t", "\n"]).join(cells) + "\n"
        assert read_text(save("t.csv", text.replace("\n", "\r\n").encode(encoding))) == text


@pytest.mark.parametrize(
    ("titles", "times"),
    [
        ("Mid time (s),Duration (s)", (FRAMES.middle, FRAMES.duration)),
        ("midpoint [min],end [s]", (FRAMES.middle / 60, FRAMES.end)),
        ("duration,frame_end", (FRAMES.duration, FRAMES.end)),
        ("frame_end [min]", (FRAMES.end / 60,)),
        ("time", (FRAMES.middle,)),
    ],
)
def test_any_times_that_fix_the_frames(save, titles, times):
    assert_same(read_scan(save("c.csv", f"{titles},LV [kBq/mL],Myo [kBq/mL]\n" + rows(*times, *VALUES))))


@pytest.mark.parametrize("schedule", [MOUSE_SCHEDULE, RAT_SCHEDULE, "6x10,4x60,11x300", "30x60"])
def test_a_lone_time_column_is_right_or_asked_about(save, schedule):
    frames = parse_frames(schedule)
    gaps = 2.0 * np.arange(frames.start.size)

    def path(title, times):
        return save("c.csv", f"{title},LV [SUV]\n" + rows(times, 1 + 0 * times))

    for edges in (frames.end, frames.end + gaps, frames.start + 600):
        with pytest.raises(InputError, match="middle, end or start"):
            read_scan(path("time [s]", edges))
    assert_allclose(read_scan_with(path("time", frames.end), {"frames": schedule}).frames, frames)
    for title in ["mid_time", "time"][: 1 + ("," in schedule)]:
        assert_allclose(read_scan(path(title, frames.middle + gaps)).frames.middle, frames.middle + gaps)


@pytest.mark.parametrize("order", ["C", "F"])
def test_a_long_table(save, order):
    names = np.array([["LV"], ["Myo"]])
    columns = [np.broadcast_to(part, VALUES.shape).ravel(order) for part in (names, *FRAMES, VALUES, 0.1)]
    assert_same(read_scan(save("c.csv", "Region,start,end,Mean [kBq/mL],SD [kBq/mL]\n" + rows(*columns))))


def test_amide_statistics_without_the_ct(save):
    titles = "#   Frame\tDuration (s)\t Midpt (s)\t Gate\tGate Time (s)\t Median\t Mean\n"
    text = "# amide: ROI Analysis File\n#\n"
    for name, curve in zip(("LV", "Myo"), VALUES, strict=True):
        text += f"# ROI:\t{name}\tType:\tBox\n#   Data Set:\tct\n{titles}0\t1\t0.5\t0\t0\t40\t41\n"
        text += f"#   Data Set:\tpet\tScaling Factor:\t1\n{titles}"
        text += rows(
            range(5), FRAMES.duration, FRAMES.middle, [0] * 5, [0] * 5, curve / 2, curve, delimiter="\t"
        )
    assert_same(read_scan(save("roi.tsv", text), unit="kBq/mL"))
    with pytest.raises(InputError, match="`units`"):
        read_scan(save("roi.tsv", text))


def test_pmod_states_one_unit_for_all_curves(save):
    text = "time[seconds]\tLV[kBq/cc]\tMyo\n" + rows(FRAMES.middle, *VALUES, delimiter="\t")
    assert_same(read_scan(save("c.crv", text)))


def test_regions_that_are_all_called_1_take_their_files_names(save):
    titles = "VoiName(Region)\tTime [seconds]\tAveraged [kBq/cc]\n"
    for name, curve in zip(("LV", "Myo"), VALUES, strict=True):
        path = save(f"rat/{name}.voistat", titles + rows([1] * 5, FRAMES.middle, curve, delimiter="\t"))
    assert_same(read_scan(path.parent))


def with_column(title, cell):
    header, *lines = WIDE.splitlines()
    return "\n".join([f"{header},{title}", *(f"{line},{cell}" for line in lines)])


UNCORRECTED = [
    *(
        f"{title}\n{WIDE}"
        for title in (
            "NOT decay corrected",
            "# Mouse 3, non-decay-corrected",
            "Decay correction,No,,",
            "decay_correction := none",
            "Values are not corrected for radioactive decay.",
            "DecayCorrected: false",
            "Decay correction was not applied",
        )
    ),
    WIDE + "# without decay correction\n",
    WIDE.replace(" [", " (not decay corrected) ["),
    with_column("decay corrected", "no"),
]


@pytest.mark.parametrize("text", UNCORRECTED)
def test_a_table_that_says_it_is_uncorrected_is_corrected(save, text):
    mean_decay = F18 / np.log(2) * -np.diff(0.5 ** (np.array(FRAMES) / F18), axis=0)[0] / FRAMES.duration
    assert_same(read_scan(save("c.csv", text)), 1 / mean_decay)


@pytest.mark.parametrize("title", ["Decay corrected, not attenuation corrected", "decay correction: yes"])
def test_a_table_that_says_it_is_corrected_is_not_corrected_again(save, title):
    path = save("c.csv", f"{title}\n{WIDE}")
    assert_same(read_scan(path))
    with pytest.raises(InputError, match="twice"):
        read_scan_with(path, {"decay_corrected": "false"})


def test_a_table_may_be_corrected_to_the_injection(save):
    path = save("c.csv", f"Decay-corrected to injection time\n{WIDE}")
    scan = read_scan_with(path, {"injection_time": "-600", "dose": "10", "weight": "25"})
    assert (scan.decay_reference, scan.to_suv) == (-600, pytest.approx(25e-4))


@pytest.mark.parametrize(
    "text",
    [
        f"Decay corrected to each frame's start\n{WIDE}",
        f"not attenuation or decay corrected\n{WIDE}",
        f"Decay corrected\nnot decay corrected\n{WIDE}",
        WIDE.replace("LV [", "LV not decay corrected ["),
        with_column("decay factor", "1.1"),
    ],
)
def test_an_unclear_statement_about_decay_is_asked_about(save, text):
    with pytest.raises(InputError, match="give `decay_corrected=true`"):
        read_scan(save("c.csv", text))
    assert_same(read_scan_with(save("c.csv", text), {"decay_corrected": "true"}))
