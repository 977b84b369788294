"""A damaged file gives a usable result or a one-line `InputError`: no other error, and no warning."""

import json
import os
import re

import numpy as np
import pytest

from petif_jax.errors import InputError
from petif_jax.frames import checked_frames
from petif_jax.io import read_blood, read_labels, read_scan, read_study
from petif_jax.io.text.numerals import parse_number, separator_meanings
from petif_jax.scan import Blood, Curves, Scan

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "150"))
TOKENS = [*b"|0|-1|1e29|1e-320|1e999|nan|null|[]|{}|true|.|,|;|\t|\n|[|#|\xff|time".split(b"|"), b'"']
TOKENS += [b"9" * 30, "\u0663\xb2".encode()]
TEXTS = {
    "c.csv": "Title\nstart [min],end,LV [SUV],Myo (SUV)\n0,0.5,1.5,2\n0.5,1,3,4\n1,5,2,6\n",
    "m.tsv": "time\tLV [kBq/cc]\n5\t1\n17\t2\n29\t3\n41\t4\n80\t5\n",
    "v.voistat": "# DATA\n// PatientInfo [s]\tVoiName(Region) [s]\tTime [seconds]\tAveraged [SUV]\n"
    + "".join(f"weight = 0.02\t{name}\t{time}\t1.5\n" for name in ("LV", "Myo") for time in (5, 15, 30)),
    "d.dft": "DFT a a b\nm dx sin .\nkBq/ml p p p\nTimes (min) 1 1 1\n0 1 1 2 3\n1 2 4 . 6\n2 3 7 8 9\n",
    "blood.csv": "time [min];whole_blood [SUV];plasma [SUV];parent_fraction\n0,5;1;1,2;1\n1;2;;0,9\n5;1;2;\n",
    "k.kmData": "# DATA\nstart[seconds]\tend[kBq/cc]\tLV\n0\t5\t1\n5\t9\t2\n"
    "# DATA\nsample-time[minutes]\twhole-blood[kBq/cc]\n1\t2\n2\t1\n"
    "# DATA\nsample-time[minutes]\tplasma-fraction.1[1/1]\n1\t1.1\n3\t1.2\n",
    "sheet.csv": "Scan start: 10:00\nBackground: 50 cpm\n"
    "time,counts,count_duration [s],counted_at,mass [mg],eff\n"
    "10:10,5000,60,11:10:30,20,0.4\n10:40,2000,60,11:12,25,\n",
    "long.csv": "Decay corrected: no\nROI,mid,duration,mean [SUV]\n"
    "a,5,10,1\na,15,10,2\nb,5,10,3\nb,15,10,4\n",
    "roi.tsv": "# amide\n# ROI:\ta\n# Data Set:\tp\n# Frame\tDuration\tMidpt\tGate\tMean [SUV]\n"
    "0\t10\t5\t0\t1\n1\t10\t15\t0\t2\n",
    "study.csv": "scan,subject,path,weight [kg],frames,strain\na,1,a.csv,0.3,2x5,SHR\nb,2,b.csv,,,WKY\n",
}


def mutated(content, rng, *, is_text):
    content = bytearray(content)
    for _ in range(rng.integers(1, 4)):
        at = int(rng.integers(min(len(content), 1600) + 1))
        words = list(re.finditer(rb"[\w.]+", bytes(content)))
        if rng.random() < 0.1:
            del content[at:]
        elif not is_text:
            content[at : at + 1] = bytes([rng.choice([0, 1, 127, 128, 255, rng.integers(256)])])
        elif words and rng.random() < 0.7:
            content[slice(*words[rng.integers(len(words))].span())] = TOKENS[rng.integers(len(TOKENS))]
        else:
            content[at : at + rng.integers(8)] = TOKENS[rng.integers(len(TOKENS))]
    return bytes(content)


def fuzz(victim, read, *, is_text=True):
    original, rng, refused = victim.read_bytes(), np.random.default_rng(0), 0
    read()
    for _ in range(ROUNDS):
        victim.write_bytes(mutated(original, rng, is_text=is_text))
        try:
            result = read()
        except InputError as error:
            assert "\n" not in str(error)
            refused += 1
            continue
        if isinstance(result, Scan):
            checked_frames(*result.frames)
            assert result.to_suv is None or 0 < result.to_suv < np.inf
            json.dumps(vars(result.acquisition), allow_nan=False)
        if isinstance(result, Curves):
            assert result.values.shape == (len(result.regions), result.frames.start.size)
            assert np.isfinite(result.values).all()
        if isinstance(result, Blood):
            assert all(np.isfinite(c).all() for c in (result.whole_blood, result.plasma) if c is not None)
    assert refused


@pytest.mark.parametrize("name", TEXTS)
def test_tables(save, name):
    path = save(name, TEXTS[name])
    fuzz(
        path,
        lambda: {"blood.csv": read_blood, "sheet.csv": read_blood, "study.csv": read_study}.get(
            name, read_scan
        )(path),
    )


@pytest.mark.parametrize("name", ["k.kmData", "p.dft"])
def test_blood_in_other_formats(save, name):
    path = save(name, TEXTS.get(name, "DFT plasma\nm .\nkBq/ml .\nTime (min) .\n1 1\n2 .\n3 7\n"))
    fuzz(path, lambda: read_blood(path))


def test_decay_factors(save_nifti):
    path = save_nifti("a.nii", DecayCorrection="START", DecayFactor=[1.00316, 1.02869, 1.16617])
    fuzz(path.with_suffix(".json"), lambda: read_scan(path))


def test_sidecar(save_nifti):
    fields = {"ScanStart": 0, "InjectionStart": 5, "ImageDecayCorrected": False, "RadionuclideHalfLife": 6586}
    path = save_nifti("a.nii", **fields, RadionuclideTotalDose=1e7, PatientWeight=0.02, TracerName="X")
    fuzz(path.with_suffix(".json"), lambda: read_scan(path))


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
def test_nifti(save_nifti, name):
    path = save_nifti(name, data=np.ones((2, 2, 2, 3), np.int16))
    fuzz(path, lambda: read_scan(path), is_text=False)


def test_micropet(save_micropet):
    path = save_micropet()
    fuzz(path.with_name("u.img.hdr"), lambda: read_scan(path))


def test_ecat(public_data, save):
    path = save("a.v", (public_data / "formats/ecat/tinypet.v").read_bytes())
    fuzz(path, lambda: read_scan(path), is_text=False)


def test_dicom(save_dicom):
    import pydicom

    folder = save_dicom(NumberOfSlices=1)
    kept = [path for path in sorted(folder.iterdir()) if pydicom.dcmread(path).ImagePositionPatient[2] == 0]
    for path in set(folder.iterdir()) - set(kept):
        path.unlink()
    fuzz(kept[0], lambda: read_scan(folder), is_text=False)


@pytest.mark.parametrize(
    ("mark", "group"), [(".", ""), (",", ""), (".", ","), (",", "."), (",", " "), (".", "'")]
)
def test_a_number_in_any_locale_is_read_right_or_refused(mark, group):
    rng, read = np.random.default_rng(0), 0
    for _ in range(200):
        digits = rng.integers(0, 5)
        values = (rng.normal(size=4) * 10.0 ** rng.integers(0, 7, 4)).round(digits)
        texts = [f"{value:,.{digits}f}".translate({ord(","): group, ord("."): mark}) for value in values]
        if digits == 0 and group == "." and not any(text.count(".") > 1 for text in texts):
            continue  # with nothing else to go by, 1.234 is read as everywhere in science
        try:
            numbers = [parse_number(text, separator_meanings(texts)) for text in texts]
        except InputError:
            continue
        assert numbers == pytest.approx(values)
        read += 1
    assert read > 150


def test_a_segmentation(save, save_nifti):
    scan = read_scan(save_nifti())
    header = (
        "type: uint8\ndimension: 3\nspace: RAS\nsizes: 2 2 2\nspace directions: (1,0,0) (0,1,0) (0,0,1)\n"
    )
    path = save("s.seg.nrrd", f"NRRD0004\n{header}encoding: text\nspace origin: (1,1,1)\n\n" + "1 " * 8)
    fuzz(path, lambda: read_labels(path, scan))
