import pytest

from petif_jax.cli.main import main


@pytest.fixture
def study(tmp_path):
    assert (
        main(["simulate", "--species=mouse", "--subjects=3", "--seed=506", f"--out={tmp_path / 'sim'}"]) == 0
    )
    return tmp_path / "sim"
