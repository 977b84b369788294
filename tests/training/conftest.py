import pytest

from petif_jax import training
from petif_jax.io import write_blood, write_curves, write_table
from petif_jax.scan import Blood


@pytest.fixture(scope="session")
def rats():
    return list(training.simulated_examples("rat", 17, seed=1))


@pytest.fixture(scope="session")
def study(rats, tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    for rat in rats:
        write_curves(folder / f"{rat.name}.tsv", rat.scan)
        blood = Blood(start=rat.scan.frames.start, end=rat.scan.frames.end, unit="SUV", whole_blood=rat.blood)
        write_blood(folder / f"{rat.name}_blood.tsv", blood)
    columns = {
        "scan": [rat.name for rat in rats],
        "subject": [rat.subject for rat in rats],
        "path": [f"{rat.name}.tsv" for rat in rats],
        "blood": [f"{rat.name}_blood.tsv" for rat in rats],
        "strain": [rat.groups["strain"] for rat in rats],
    }
    write_table(folder / "study.csv", columns)
    return folder / "study.csv"


@pytest.fixture(scope="session")
def settings():
    """Folds differ in their number of steps, and stop at different epochs."""
    return {"units": 6, "epochs": 12, "batch_size": 5, "learning_rate": 0.03, "patience": 2, "runs": 2}


@pytest.fixture(scope="session")
def dataset(study, settings):
    examples = training.study_examples(study, species="rat")
    return training.prepare(examples, training.configure("lstm", **settings), species="rat")


@pytest.fixture(scope="session")
def folds(dataset, tmp_path_factory):
    """A cross-validation that was run one fold at a time on one device."""
    workdir = tmp_path_factory.mktemp("folds")
    for fold in (3, 0, 4, 1, 2):
        assert training.summarize(dataset, workdir) is None
        training.cross_validate(dataset, workdir, only=[fold])
    training.summarize(dataset, workdir)
    return workdir
