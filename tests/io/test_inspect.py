import json
import subprocess
import sys

import pytest

from petif_jax.cli.main import main

TABLE = "frame_start [min],frame_end [min],LV [kBq/cc],Blood pool [kBq/cc]\n0,1,5,1\n1,10,2,3\n"


def inspect(capsys, *arguments):
    assert main(["inspect", *map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_json_for_curves_images_and_blood(capsys, save, save_nifti):
    curves = inspect(capsys, save("c.csv", TABLE), "--dose=10", "--weight=25")
    assert (curves["frame_start"], curves["frame_end"]) == ([0, 60], [60, 600])
    assert (curves["units"], curves["regions"], curves["to_suv"]) == ("kBq/mL", ["LV", "Blood pool"], 0.0025)
    assert inspect(capsys, save_nifti())["shape"] == [6, 5, 4, 3]
    blood = inspect(capsys, save("b.txt", "Time [min]\tAIF [SUV]\n0\t0\n2\t1\n"))
    assert (blood["frame_start"], blood["frame_end"], blood["regions"]) == (
        [0, 120],
        [0, 120],
        ["whole_blood"],
    )


@pytest.mark.parametrize(
    ("flag", "value"),
    [("--decay_corrected", True), ("--decay_corrected=false", False), ("--nodecay_corrected", False)],
)
def test_spellings_of_decay_corrected(capsys, save, flag, value):
    assert inspect(capsys, save("c.csv", TABLE), flag)["decay_corrected"] is value


def test_text_and_errors(capsys, save, tmp_path):
    assert main(["inspect", str(save("c.csv", TABLE))]) == 0
    assert "2: 1x60, 1x540 s, from 0 to 600 s" in capsys.readouterr().out
    assert main(["inspect", str(tmp_path / "absent.csv")]) == 1
    assert capsys.readouterr().err == f"petif: {tmp_path / 'absent.csv'}: No such file or directory\n"


def test_inspecting_a_table_imports_no_heavy_library(save):
    script = "import sys; from petif_jax.cli.main import main; main(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", script, "inspect", save("c.csv", TABLE)]
    loaded = subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()
    assert not {"jax", "pandas", "scipy", "nibabel", "openpyxl", "pydicom", "matplotlib"} & set(loaded)


def test_a_study_and_a_counters_sheet(save, capsys):
    assert (
        main(["inspect", str(save("s.csv", "scan,subject,path,weight [kg],diet\na,r1,a.csv,0.3,fat\n"))]) == 0
    )
    assert "options: weight=0.3 kg; groups: diet=fat" in capsys.readouterr().out
    sheet = save("b.csv", "time [s],blood [kBq/mL],counted_at [s]\n600,10,1221.8\n")
    assert main(["inspect", str(sheet), "--tracer=[11C]acetate", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["values"] == [[pytest.approx(20)]]
