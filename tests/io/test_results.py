import errno
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from petif_jax import io
from petif_jax.errors import InputError

NAMES = ["+ins_1", "007", "NA", "=1+1", "'+a", "-5", "'-5", 'say "hi"', "1e3", "n/a", " @x", "#12", "Bär"]


@pytest.mark.parametrize("name", ["kinetics.tsv", "kinetics.csv"])
def test_a_table_of_results_reads_back_as_it_was(tmp_path, name):
    count = len(NAMES)
    table = pd.DataFrame(
        {
            "scan": NAMES,
            "subject": ["007"] * count,
            "region": ["1"] * count,
            "Ki": [np.nan, *np.round(np.random.default_rng(0).normal(size=count - 2), 6), 1e-7],
            "VT": np.nan,
            "n": range(count),
            "status": "ok",
            "age": ["12"] * count,
            "+diet": NAMES,
        }
    )
    io.write_table(tmp_path / name, table)
    pd.testing.assert_frame_equal(io.read_results(tmp_path / name), table)


def test_a_truncated_table_is_refused(save):
    with pytest.raises(InputError, match="truncated"):
        io.read_results(save("kinetics.tsv", "region\tKi\tstatus\nLV\t0.1"))


def test_a_lock_leaves_a_folder_empty(save, tmp_path):
    save("out/.petif-lock", "")
    with io.new_directory(tmp_path / "out") as folder:
        (folder / "a").touch()
    assert {path.name for path in (tmp_path / "out").iterdir()} == {".petif-lock", io.MANIFEST, "a"}


def test_a_folder_that_cannot_be_made_is_refused_before_any_work(save, tmp_path):
    for target in (save("file", "x") / "deep" / "out", tmp_path / ("x" * 300)):
        with pytest.raises(InputError, match="cannot be written"):
            io.check_target(target)
    io.check_target(tmp_path / "new" / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_a_read_only_folder_is_refused_before_any_work(tmp_path, monkeypatch):
    def read_only(*_, **__):  # permissions do not hold for root, so the file system's answer is mocked
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(Path, "mkdir", read_only)
    with pytest.raises(InputError, match="Read-only file system"):
        io.check_target(tmp_path, overwrite=True)
