import pytest

from petif_jax.errors import InputError
from petif_jax.io import parse_glucose, parse_weight, read_scan, read_scan_with, read_study


def test_names_stay_text_and_options_keep_their_units(save, tmp_path):
    rows = [
        "Scan;Subject;Path;Blood;Weight (kg);glucose [mg/dL];Frames;LV;Age [months];Remark",
        '001;Rat1;data\\a.csv;b.tsv;0,25;180,1560;t.acqtimes;Cavity;03;"moved;\nrepeated"',
        "NA;rat1;b.csv;;300 g;n/a;2x30;;;",
    ]
    first, second = read_study(save("study.csv", "\n".join(rows)))
    assert (first.scan, second.scan, second.subject) == ("001", "NA", "Rat1")
    assert (first.path, first.options["blood"]) == (tmp_path / "data/a.csv", str(tmp_path / "b.tsv"))
    assert (first.options["frames"], first.options["lv"]) == (str(tmp_path / "t.acqtimes"), "Cavity")
    assert parse_weight(first.options["weight"]) == 250
    assert parse_glucose(first.options["glucose"]) == pytest.approx(10)
    assert second.options == {"weight": "300 g", "frames": "2x30"}
    assert first.groups == {"Age": "03", "Remark": "moved;\nrepeated"}


def test_units_may_have_a_row_of_their_own(save):
    (entry,) = read_study(save("study.csv", "scan,subject,path,weight\n-,-,,kg\na,a,a.csv,0.3\n"))
    assert entry.options == {"weight": "0.3 kg"}


def test_a_faulty_option_stops_only_its_own_scan(save):
    save("c.csv", "frame_start,frame_end,LV [kBq/mL]\n0,30,1\n")
    bad, good = read_study(save("study.csv", "scan,subject,path,dose\na,a,c.csv,lots\nb,b,c.csv,10\n"))
    assert read_scan_with(good.path, good.options).acquisition.dose == 10
    with pytest.raises(InputError, match=r"c\.csv: dose: cannot read"):
        read_scan_with(bad.path, bad.options)


@pytest.mark.parametrize(
    "name", ["../up", "/root", "a\\b", "..", ".", "C:x", "M1", "kinetics.tsv", "", "x" * 300]
)
def test_a_name_cannot_leave_the_output_folder_or_collide(save, name):
    with pytest.raises(InputError, match=r"lines? (2 and )?3"):
        read_study(save("study.csv", f"scan,subject,path\nm1,m1,a.csv\n{name},m2,b.csv\n"))


def test_required_and_repeated_columns(save):
    with pytest.raises(InputError, match="scan, subject and path"):
        read_study(save("study.csv", "scan,path\na,a.csv\n"))
    with pytest.raises(InputError, match="mean the same"):
        read_study(save("study.csv", "scan,subject,path,weight,weight_kg\na,a,a.csv,25,0.025\n"))


def test_a_bids_folder_is_a_study(save, save_nifti, tmp_path):
    for name in ("sub-1/ses-a/pet/sub-1_ses-a", "sub-1/ses-b/pet/sub-1_ses-b", "sub-2/pet/sub-2_run-1"):
        save_nifti(f"{name}_pet.nii.gz")
    save_nifti("derivatives/sub-3/pet/sub-3_pet.nii.gz")
    blood = save("sub-1/ses-a/pet/sub-1_ses-a_recording-manual_blood.tsv", "")
    save("sub-2/pet/sub-2_run-2_recording-manual_blood.tsv", "")
    save("participants.tsv", "participant_id\tstrain\tweight\tspecies\nsub-1\tSHR\t0.3\trattus norvegicus\n")
    save("participants.json", {"weight": {"Units": "kg"}})
    first, second, third = read_study(tmp_path)
    assert [entry.scan for entry in (first, second, third)] == ["sub-1_ses-a", "sub-1_ses-b", "sub-2_run-1"]
    assert first.subject == second.subject == "sub-1"
    assert (first.options, third.options) == ({"blood": str(blood), "weight": "0.3 kg"}, {})
    assert (first.groups["strain"], third.groups["strain"]) == ("SHR", "n/a")
    assert read_scan(third.path).data.shape == (6, 5, 4, 3)


def test_bids_reconstructions_runs_and_body_weight(save, save_nifti, tmp_path):
    stem = "sub-1/ses-a/pet/sub-1_ses-a"
    for name in ("rec-acdyn_run-1", "rec-nacdyn_run-2"):
        save_nifti(f"{stem}_{name}_pet.nii.gz")
    shared, own = (save(f"{stem}{run}_recording-manual_blood.tsv", "") for run in ("", "_run-2"))
    save("sub-1/sub-1_sessions.tsv", "session_id\tbody_weight\nses-a\t0.3\n")
    save("sub-1/sub-1_sessions.json", {"body_weight": {"Units": "kg"}})
    first, second = read_study(tmp_path)
    assert first.options == {"blood": str(shared), "weight": "0.3 kg"}
    assert second.options["blood"] == str(own)
    assert second.groups == {"session": "ses-a", "reconstruction": "rec-nacdyn"}


def test_a_scans_name_may_begin_with_a_hash(save):
    rows = "scan,subject,path,glucose\n#11,a,a.csv,7\n#12,b,b.csv,\n# 1,c,c.csv,6\n#remark\n13,13,d.csv,6\n"
    assert [entry.scan for entry in read_study(save("study.csv", rows))] == ["#11", "#12", "13"]


@pytest.mark.parametrize(
    ("titles", "options", "groups"),
    [
        ("glucose_mg/dL,Body weight (g)", {"glucose": "8 mg/dL", "weight": "2 g"}, {}),
        ("Injected dose (MBq),blood_glucose_mmol_l", {"dose": "8 MBq", "glucose": "2 mmol/l"}, {}),
        ("weight,Body weight [g]", {"weight": "8"}, {"Body weight": "2"}),
        ("Injected dose [mg/kg],Heart weight (g)", {}, {"Injected dose": "8", "Heart weight (g)": "2"}),
        ("age [weeks],age [months]", {}, {"age [weeks]": "8", "age [months]": "2"}),
    ],
)
def test_which_columns_are_options(save, titles, options, groups):
    (entry,) = read_study(save("study.csv", f"scan,subject,path,{titles}\na,a,a.csv,8,2\n"))
    assert (entry.options, entry.groups) == (options, groups)


def test_no_column_is_lost_silently(save, caplog):
    with pytest.raises(InputError, match="2 columns are named 'age'"):
        read_study(save("study.csv", "scan,subject,path,age,age\na,a,a.csv,8,2\n"))
    read_study(save("study.csv", "scan,subject,path,Body weight\na,a,a.csv,25\n"))
    assert "'Body weight' is only copied" in caplog.text


def test_a_bids_table_is_read_whole_or_refused(save, tmp_path):
    save("sub-1/pet/sub-1_pet.nii", "")
    for text, groups in (("participant_id\nsub-1\n", {}), ("age\tparticipant_id\n8\t1\n", {"age": "8"})):
        save("participants.tsv", text)
        assert read_study(tmp_path)[0].groups == groups
    for rows in ("sub-1\t8\tnote\n", 'sub-1\t"8" or 9\n', "sub-1\t8\nsub-1\t9\n"):
        save("participants.tsv", "participant_id\tage\n" + rows)
        with pytest.raises(InputError, match=r"participants\.tsv: "):
            read_study(tmp_path)


def test_what_a_study_says_about_decay_is_obeyed_or_refused(save):
    for text in (
        "scan,subject,path,Decay correction\na,a,a.csv,off\n",
        "Not decay corrected\nscan,subject,path\na,a,a.csv\n",
    ):
        save("a.csv", "start,end,LV [SUV]\n0,30,1\n")
        (entry,) = read_study(save("study.csv", text))
        assert read_scan_with(entry.path, entry.options).acquisition.decay_corrected is False
    with pytest.raises(InputError, match="'blood decay' says about decay"):
        read_study(save("study.csv", "scan,subject,path,blood decay\na,a,a.csv,no\n"))


def test_a_column_that_looks_like_an_option_is_no_silent_group(save, tmp_path, caplog):
    titles = "scan,subject,path,late sample,injection delay,calibration,suv_window\n"
    (entry,) = read_study(save("study.csv", titles + "a,a,a.csv,s.csv,30,lab,40-60min\n"))
    files = {"samples": str(tmp_path / "s.csv"), "calibration": str(tmp_path / "lab")}
    assert entry.options == files | {"suv_window": "40-60min"}
    assert "'injection delay' is only copied; name it injection_time" in caplog.text


def test_a_studys_other_numbers_explain_a_comma_or_a_point(save):
    (entry,) = read_study(
        save("s.csv", "scan;subject;path;dose;weight;glucose\na;a;a.csv;12,125;1 250,5;7,5\n")
    )
    assert entry.options == {"dose": "12.125", "weight": "1250.5", "glucose": "7.5"}
    with pytest.raises(InputError, match=r"line 2: '12\.125' could be 12125"):
        read_study(save("s.csv", "scan;subject;path;dose [kBq];glucose\na;a;a.csv;12.125;7,5\n"))
