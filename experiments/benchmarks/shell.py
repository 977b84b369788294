"""Runs `petif` as a user does: in a new process, with a compilation cache of its own."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
_PROGRAM = "import sys; from petif_jax.cli import main as m; sys.exit(getattr(m, 'run_program', m.main)())"


def petif(*arguments: object, folder: Path, source: Path = ROOT, cache: str = "cache") -> Path:
    """Gives the new place in `folder` that it wrote to. `source` is the folder that holds the package."""
    out = Path(tempfile.mkdtemp(dir=folder)) / "out"
    environment = os.environ | {
        "PYTHONPATH": str(source),
        "JAX_ENABLE_COMPILATION_CACHE": "true",
        "JAX_COMPILATION_CACHE_DIR": str(folder / cache),
    }
    command = [sys.executable, "-c", _PROGRAM, *map(str, arguments), f"--out={out}"]
    subprocess.run(command, env=environment, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return out
