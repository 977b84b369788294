import re
import shlex
from pathlib import Path

import pandas as pd
import pytest
from scipy.stats import gmean

from petif_jax import io
from petif_jax.cli.main import main

PAGE = (Path(__file__).parents[1] / "docs/tutorial.md").read_text(encoding="utf-8")


@pytest.mark.slow
def test_the_tutorial_runs_and_shows_what_it_says(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for language, block in re.findall(r"(?ms)^```(\w*)\n(.*?)^```", PAGE):
        if language == "sh":
            for program, *arguments in map(shlex.split, block.splitlines()):
                assert program == "petif" and main(arguments) == 0, arguments
            printed = capsys.readouterr()
            assert "warning" not in printed.err
        elif language == "text":
            assert block in printed.out
        else:
            assert language == "csv"

    named = re.findall(r"`((?:animals|first|lab|results|diets)/[^`]+)`", PAGE)
    assert named and not [name for name in named if not Path(name).is_file()]
    assert set(io.read_results(Path("first/kinetics.tsv"))["status"]) == {"ok", "blood pool"}

    contrasts = io.read_results(Path("diets/contrasts.tsv")).set_index(["region", "measure"])
    found = contrasts.loc["Myocardium", "Ki_corrected"]
    truth = io.read_results(Path("mice/truth.tsv")).merge(pd.read_csv("mice/study.csv"))
    fasted, fed = (gmean(truth["Ki_corrected"][truth["diet"] == diet]) for diet in ("fasted", "fed"))
    assert found["ratio"] == pytest.approx(fasted / fed, rel=0.2)
    assert 0.26 < found["ratio"] < 0.4 and found["ratio_high"] < 0.7
    assert "wall thickness not removed" in found["notes"]
