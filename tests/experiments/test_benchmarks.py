import subprocess
import sys
from pathlib import Path

import jax
import pytest


@pytest.mark.slow
@pytest.mark.skipif(jax.default_backend() != "cpu", reason="with a GPU the command runs at full size")
def test_the_gpu_command_tries_itself_on_a_cpu_and_claims_no_figure():
    command = [sys.executable, "-m", "experiments.gpu", "--path=batch"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "not measured" in done.stdout and "4 scans as one batch" in done.stdout
    assert "inputs within" in done.stdout
