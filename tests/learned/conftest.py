import pytest

from petif_jax import training


@pytest.fixture(scope="session")
def shipped():
    return training.restore("curvenet-rat")


@pytest.fixture(scope="session")
def new_rats():
    return list(training.simulated_examples("rat", 30, seed=301))


@pytest.fixture(scope="session")
def fdopa_rats():
    return list(training.simulated_examples("rat", 24, seed=302, tracer="FDOPA"))
