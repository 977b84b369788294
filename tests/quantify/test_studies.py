import os
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from petif_jax import io
from petif_jax.cli.main import main
from petif_jax.errors import InputError
from petif_jax.pipeline import scan as scan_module
from petif_jax.pipeline import workers
from petif_jax.pipeline.locking import Shard, claim
from petif_jax.pipeline.summary import publish, summarise

FORMAT_1 = Path(__file__).parent / "format_1"  # written by release 0.2.0, from three simulated mice


def run(study, out, *more):
    return main(["quantify", f"--study={study}", "--species=mouse", f"--out={out}", "--noreport", *more])


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def test_a_folder_in_use_is_refused_and_left_as_it_is(study, tmp_path, capsys):
    out, scan = tmp_path / "out", str(study / "mouse-001_tacs.tsv")
    with claim(out):
        assert run(study, out, "--overwrite") == run(study, out, "--shard=1/2") == 1
        assert main(["quantify", scan, "--species=mouse", f"--out={out}"]) == 1
        assert [path.name for path in out.iterdir()] == [".petif-lock"]
    with claim(out, Shard(1, 2)):
        assert run(study, out) == run(study, out, "--shard=1/2") == run(study, out, "--shard=1/3") == 1
        assert capsys.readouterr().err.count("another run is writing here") == 6
        assert run(study, out, "--shard=2/2") == 0
    (out / ".petif-lock").touch()  # as a killed run leaves it
    assert run(study, out) == 0 and not list(out.glob(".petif-[ls]*"))


def test_a_folder_that_cannot_be_written_is_found_before_any_fit(study, monkeypatch, capsys):
    monkeypatch.setattr(scan_module, "quantify", lambda *_, **__: pytest.fail("fitted"))
    out = study / "study.csv" / "out"
    assert main(["quantify", str(study / "mouse-001_tacs.tsv"), "--species=mouse", f"--out={out}"]) == 1
    assert run(study, out) == 1 and capsys.readouterr().err.count("cannot be written") == 2


def test_a_bug_in_one_scan_fails_that_scan_and_odd_names_resume(study, tmp_path, monkeypatch):
    def buggy(scan, **settings):
        return {}["lost"] if "002" in scan.source else quantify(scan, **settings)

    quantify, out = scan_module.quantify, tmp_path / "out"
    edit(study / "study.csv", "\nmouse-001,", "\n+ins_1,")
    edit(study / "study.csv", "\nmouse-003,", "\n007,")
    with monkeypatch.context() as patch:
        patch.setattr(scan_module, "quantify", buggy)
        assert run(study, out) == 1
    rows = io.read_results(out / "kinetics.tsv")
    assert "KeyError" in rows.set_index("scan").loc["mouse-002", "status"] and len(rows) == 9
    written = (out / "+ins_1/kinetics.tsv").stat().st_mtime_ns
    assert run(study, out) == 0 and (out / "+ins_1/kinetics.tsv").stat().st_mtime_ns == written
    assert io.read_results(out / "kinetics.tsv")["scan"].unique().tolist() == ["+ins_1", "mouse-002", "007"]


def test_spellings_of_a_region_do_not_split_a_study(study, tmp_path):
    edit(study / "mouse-001_tacs.tsv", "Myocardium", "myo")
    edit(study / "mouse-002_tacs.tsv", "Brain", "Striatum")
    assert run(study, tmp_path / "out") == 0
    for name in ("kinetics.tsv", "comparison.tsv"):
        counts = io.read_results(tmp_path / "out" / name)["region"].value_counts()
        assert counts[["Myocardium", "Brain", "Striatum"]].tolist() == [3, 2, 1]


def test_four_shards_give_the_table_of_one_process(study, tmp_path, monkeypatch):
    def tables(out):
        return [(tmp_path / out / name).read_bytes() for name in ("kinetics.tsv", "comparison.tsv")]

    (study / "mouse-002_tacs.tsv").rename(study / "away")
    assert run(study, tmp_path / "one") == 1
    for shard, status in ((3, 0), (1, 1), (4, 0)):
        assert run(study, tmp_path / "four", f"--shard={shard}/4") == status
    assert run(study, tmp_path / "four", "--shard=2/4", "--t_star=900") == 0
    assert not (tmp_path / "four/kinetics.tsv").exists()  # the shards' settings differ
    assert run(study, tmp_path / "four", "--shard=2/4", "--overwrite") == 1 and tables("four") == tables(
        "one"
    )

    (study / "away").rename(study / "mouse-002_tacs.tsv")
    assert run(study, tmp_path / "one") == run(study, tmp_path / "four", "--shard=1/4") == 0
    assert tables("four") == tables("one")

    def side_by_side(*arguments, **settings):
        all_running.wait(60)
        return quantify(*arguments, **settings)

    quantify, all_running = scan_module.quantify, threading.Barrier(3)
    monkeypatch.setattr(scan_module, "quantify", side_by_side)
    with ThreadPoolExecutor(4) as pool:
        assert not any(pool.map(lambda k: run(study, tmp_path / "at once", f"--shard={k}/4"), range(4)))
    assert tables("at once") == tables("one")


@pytest.mark.parametrize("shard", ["5/4", "1/0", "-1/4", "2", ""])
def test_a_bad_shard_gets_one_line(tmp_path, capsys, shard):
    assert run(tmp_path, tmp_path / "out", f"--shard={shard}") == 1
    assert "--shard=K/N" in capsys.readouterr().err


def test_a_result_folder_of_format_1_opens_whole_and_can_be_replaced(study, tmp_path, capsys):
    out = shutil.copytree(FORMAT_1, tmp_path / "out")
    edit(study / "study.csv", "\nmouse-003,", "\n+ins_1,")
    earlier, result = io.read_results(out / "kinetics.tsv"), summarise(out, io.read_study(study), {})
    assert result.table["Ki_patlak"].count() == 9 and len(result.comparison) == 9
    publish(result, out, "study")
    again = io.read_results(out / "kinetics.tsv")
    assert again.loc[:, earlier.columns[: earlier.columns.get_loc("status") + 1]].equals(
        earlier.loc[:, :"status"]
    )
    assert "%2Bins_1/report.html" in (out / "report.html").read_text(encoding="utf-8")
    assert run(study, out) == 1 and "--overwrite" in capsys.readouterr().err
    assert run(study, out, "--overwrite") == 0 and not list(out.rglob("kept-*"))
    (out / "mouse-001/provenance.json").write_text("[")
    with pytest.raises(InputError, match="no readable provenance"):
        summarise(out, io.read_study(study), {})


def test_a_truncated_compilation_heals(tmp_path):
    code = """
import jax, pathlib, sys
from petif_jax.pipeline.cache import cache_compilations
cache_compilations()
doubled = jax.jit(lambda x: 2 * x)
assert doubled(1.0) == 2
(entry,) = pathlib.Path(sys.argv[1]).glob("*lambda*")
entry.write_bytes(entry.read_bytes()[:50])
jax.clear_caches()
assert doubled(1.0) == 2 and entry.stat().st_size > 50
"""
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", code, tmp_path], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0 and "Error reading" not in done.stderr, done.stderr


@pytest.mark.slow
def test_further_processes_give_the_same_table_and_report_a_bad_scan(study, tmp_path, monkeypatch):
    edit(study / "study.csv", "mouse-002_tacs", "absent")
    assert run(study, tmp_path / "threads") == 1
    monkeypatch.setattr(workers, "_room", lambda: 1)
    monkeypatch.setattr(workers, "_WORTH_A_PROCESS", 1e-3)
    assert run(study, tmp_path / "processes") == 1
    first, second = ((tmp_path / name / "kinetics.tsv").read_text() for name in ("threads", "processes"))
    assert first == second and "absent" in first


@pytest.mark.slow
def test_the_work_of_a_process_that_dies_is_done_here(monkeypatch):
    monkeypatch.setattr(workers, "_room", lambda: 1)
    here = os.getpid()

    def square(number):
        return number**2 if os.getpid() == here else os._exit(1)

    assert list(workers.in_processes(square, range(6), 10.0)) == [0, 1, 4, 9, 16, 25]


@pytest.mark.slow
def test_a_killed_study_leaves_no_process_behind():
    script = """
import time
from petif_jax.pipeline import workers
workers._room = lambda: 1
for pid in workers.in_processes(lambda _: time.sleep(0.1) or __import__("os").getpid(), range(9999), 10.0):
    print(pid, flush=True)
"""
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as study:
        other = psutil.Process(next(pid for pid in map(int, study.stdout) if pid != study.pid))
        study.kill()
    deadline = time.monotonic() + 20
    with suppress(psutil.NoSuchProcess):
        while other.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.1)
