import os
import re
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest

NOTEBOOKS = sorted((Path(__file__).parents[1] / "docs/notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def outputs_of(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def draws(notebook):
    return any("image/png" in output.get("data", {}) for output in outputs_of(notebook))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Jupyter is migrating")
@each_notebook
def test_notebook_runs_and_draws(path, tmp_path, monkeypatch):
    """Each notebook asserts its own result against the simulator's truth."""
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("MPLBACKEND", raising=False)
    assert draws(nbclient.execute(nbformat.read(path, 4), cwd=tmp_path, timeout=600))


@each_notebook
def test_stored_outputs_are_small_and_name_no_folder(path):
    notebook = nbformat.read(path, 4)
    assert draws(notebook) and path.stat().st_size < 500_000
    for output in outputs_of(notebook):
        assert output.output_type != "error" and output.get("name") != "stderr"
        text = output.get("text") or output.data["text/plain"]
        assert not re.search(r"(?<![\w.])/\w+/|[A-Z]:\\", text)
