import jax
import numpy as np
import pandas as pd
import pytest

from experiments.papers import fcdlif, lstm
from experiments.papers.command import SIZES, Paper, Request, read_sizes, reproduce
from experiments.papers.page import Claim, Section
from petif_jax import training
from petif_jax.errors import InputError
from petif_jax.pipeline.simulation import write_study

HOSTILE = "<img src=x onerror=alert(1)>$^"
TOY = Paper(
    "toy",
    "Toy",
    "rat",
    lambda _: [
        Section("A", HOSTILE, [Claim("B", HOSTILE, False)], {"c": pd.DataFrame({HOSTILE: [HOSTILE]})})
    ],
)


@pytest.fixture
def quick_compilation():
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)
    jax.clear_caches()


def table(folder, name):
    return pd.read_csv(folder / name, sep="\t")


def test_the_paper_size_is_the_published_protocol_and_every_size_is_valid():
    rats, mice = read_sizes(lstm.PAPER), read_sizes(fcdlif.PAPER)
    assert set(rats) == set(mice) == set(SIZES)
    configs = {size: training.configure("lstm", **own["network"]) for size, own in rats.items()}
    assert (rats["paper"]["rats"], configs["paper"]) == (52, training.configure("lstm"))
    assert configs["medium"] == training.configure("lstm", epochs=500)
    configs = {
        size: training.configure("fcdlif", **own["network"] | own["augmentation"] | own["retraining"])
        for size, own in mice.items()
    }
    assert (mice["paper"]["mice"]["FDG"], configs["paper"]) == (70, training.configure("fcdlif"))
    medium = configs["medium"].options
    assert 0 < medium["voxel"] <= 1.2 and medium["noise"] and medium["flips"]


def test_a_folder_is_resumed_only_by_the_same_request(tmp_path):
    request = Request(tmp_path, "smoke", {"rats": 6}, "rat")
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(InputError, match="`overwrite`"):
        reproduce(TOY, request)
    reproduce(TOY, request._replace(overwrite=True))
    reproduce(TOY, request)
    assert (tmp_path / "kept-1-report.html").read_text() == "mine"
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<img" not in page and page.count("&lt;img") == 4 and "Simulated data" in page
    for other in (request._replace(size="small"), request._replace(settings={"rats": 7})):
        with pytest.raises(InputError, match="`overwrite`"):
            reproduce(TOY, other)


def test_a_request_that_cannot_start_leaves_no_folder(tmp_path):
    request = Request(tmp_path / "out", "smoke", {}, "rat")
    with pytest.raises(InputError, match=r"missing\.csv"):
        reproduce(TOY, request._replace(study=str(tmp_path / "missing.csv")))
    with pytest.raises(InputError, match="--study"):
        reproduce(TOY, request._replace(species="mouse"))
    assert not request.workdir.exists()
    assert request.folder("frozen", "../../x").parent == request.workdir / "models"


def test_a_refused_study_does_not_block_the_next_request(tmp_path):
    study = write_study(tmp_path / "curves", "mouse", subjects=1)
    request = Request(tmp_path / "out", "smoke", read_sizes(fcdlif.PAPER)["smoke"], "mouse", str(study))
    with pytest.raises(InputError, match="takes an image"):
        reproduce(fcdlif.PAPER, request)
    reproduce(TOY, Request(request.workdir, "smoke", {}, "rat"))
    assert (request.workdir / "report.html").is_file()


@pytest.mark.slow
def test_the_lstm_paper_on_a_study_with_blood_for_some_scans(tmp_path):
    study, out = write_study(tmp_path / "study", "rat", subjects=6), tmp_path / "out"
    rows = pd.read_csv(study)
    rows.loc[0, "blood"] = None
    rows.assign(scan=rows["scan"] + "$^").to_csv(study, index=False)
    settings = {"targets": "mcif-paper", "network": {"units": 4, "epochs": 2, "folds": 2}}
    reproduce(lstm.PAPER, Request(out, "smoke", settings, "rat", str(study)))

    scores = (
        table(out, "tables/scans.tsv").set_index(["against", "points", "arm", "scan"]).sort_index()["mse"]
    )
    assert (
        len(scores["MCIF", "real frames", "plain"]) == 6 and len(scores["blood", "real frames", "plain"]) == 5
    )
    # Scored again from the files of the training and of the study alone.
    for arm in ("plain", "interpolated", "population"):
        for scan, own in table(out, f"models/{arm}/fold_0/predictions.tsv").groupby("scan"):
            peak = table(study.parent, f"{scan[:-2]}_tacs.tsv")["LV [SUV]"][:14].max()
            error = ((own["predicted"] - own["reference"]) / peak).to_numpy()
            assert scores["MCIF", "real frames", arm, scan] == pytest.approx(np.mean(error**2), rel=1e-4)
            if arm == "plain":
                thirty = np.append(error, (error[-8:-1] + error[-7:]) / 2)
                assert scores["MCIF", "with midpoints", arm, scan] == pytest.approx(
                    np.mean(thirty**2), rel=1e-4
                )
    regions = table(out, "tables/segmentation.tsv").set_index("region").loc[["LV", "Myocardium"]]
    assert (regions["share_in_true_tissue"] > 0.8).all() and (regions["voxels"] >= 5).all()
    assert (out / "report.html").read_text(encoding="utf-8").count("<img") == 5


@pytest.mark.slow
def test_the_fcdlif_paper_keeps_finished_models_and_freezes_the_spatial_part(tmp_path, quick_compilation):
    """The size `medium`, with a handful of mice and voxels."""
    sizes = read_sizes(fcdlif.PAPER)
    settings = sizes["medium"] | {name: sizes["smoke"][name] for name in ("arms", "augmentation")}
    settings |= {"mice": {"FDG": 6, "PSMA": 4}, "shape": (8, 6, 6), "retraining": {}}
    settings["imaging"] |= {"voxel_size": (3, 3, 3)}
    settings["network"] |= {"grid": (4, 2, 2), "voxel": 6, "folds": 2, "epochs": 1}
    request = Request(tmp_path, "medium", settings, "mouse")

    def interrupted(request):
        yield next(iter(fcdlif.PAPER.sections(request)))
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        reproduce(fcdlif.PAPER._replace(sections=interrupted), request)
    first = tmp_path / "models/fcdlif/fold_0"
    written = (first / "model.json").stat().st_mtime_ns
    reproduce(fcdlif.PAPER, request)
    assert (first / "model.json").stat().st_mtime_ns == written

    scores = table(tmp_path, "tables/scans.tsv").set_index(["model", "scan"])["mse"]
    for scan, own in table(first, "predictions.tsv").groupby("scan"):
        expected = np.mean((own["predicted"] - own["reference"]) ** 2)
        assert scores["FC-DLIF", scan] == pytest.approx(expected, rel=1e-4)
    before, after = (
        training.restore(path).runs[0] for path in (first, request.folder("spatial frozen", "PSMA"))
    )
    for name, weights in before.items():
        assert np.array_equal(weights, after[name]) == name.startswith("spatial"), name
    assert (tmp_path / "report.html").read_text(encoding="utf-8").count("<img") == 13
