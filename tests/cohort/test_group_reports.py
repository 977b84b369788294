import base64
import json
import shutil
from html.parser import HTMLParser
from io import BytesIO
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from matplotlib.image import imread

from petif_jax import io
from petif_jax.cli.main import main
from petif_jax.cohort.design import make_design
from petif_jax.errors import InputError
from petif_jax.findings import Level, has
from petif_jax.findings.groups import Groups
from petif_jax.findings.input_function import Fit, Shared
from petif_jax.findings.records import as_record
from petif_jax.pipeline.compare import open_study, run_comparison
from petif_jax.report.figures.groups import dots_figure, inputs_figure
from petif_jax.report.figures.polar import polar_figure, segment_means
from petif_jax.report.figures.thumbnails import heart_picture
from petif_jax.report.study_report import study_page

FORMAT_1 = Path(__file__).parents[1] / "quantify" / "format_1"
ODD = "=1+<i>$x$"


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def all(self, wanted):
        return [attributes for tag, attributes in self.tags if tag == wanted]


@pytest.fixture
def results(tmp_path):
    """Four subjects in two visits, from copies of a folder that release 0.2.0 wrote."""
    rng, folder, rows = np.random.default_rng(0), tmp_path / "results", []
    own = io.read_results(FORMAT_1 / "mouse-001" / "kinetics.tsv").query("region != 'Brain'")
    for index in range(8):
        shutil.copytree(FORMAT_1 / "mouse-001", folder / f"scan {index}")
        table = own.copy()
        table[list(table.filter(regex="^(Ki|MRGlu)"))] *= rng.lognormal(0, 0.1) * (1 + index // 4)
        table.insert(0, "scan", f"scan {index}")
        table.insert(1, "subject", f"00{index // 2}")
        rows.append(table.assign(strain=("wild", ODD)[index // 4], week=("2", "10")[index % 2]))
    io.write_table(folder / "kinetics.tsv", pd.concat(rows))
    return folder


def change_settings(folder, **changes):
    for file in folder.rglob("provenance.json"):
        provenance = json.loads(file.read_text())
        provenance["settings"] |= changes
        file.write_text(json.dumps(provenance))


def add_heart(folder):
    radius = np.linalg.norm(np.indices((20, 20, 20)).T - (8, 9, 11), axis=-1)
    labels = np.select([radius < 2, (radius > 3) & (radius < 5)], [1, 2])
    io.write_labels(folder / "labels.nii.gz", labels, np.eye(4), {1: "LV", 2: "Myocardium"})
    io.write_map(folder / "ki.nii.gz", 0.1 * (labels == 2), np.eye(4))


@pytest.mark.slow
def test_the_command_writes_tables_figures_a_workbook_and_methods(results, tmp_path, capsys):
    out = tmp_path / "out"
    assert main(["compare", str(results), "--by=strain,week", "--reference=wild", f"--out={out}"]) == 0
    assert capsys.readouterr().out.splitlines()[-1] == str(out / "report.html")
    groups, contrasts = (io.read_results(out / name) for name in ("groups.tsv", "contrasts.tsv"))
    assert list(groups)[:6] == ["region", "measure", "group", "n", "mean", "sd"]
    assert (
        " ".join(list(contrasts)[:9])
        == "region measure group reference ratio ratio_low ratio_high p p_adjusted"
    )
    assert contrasts["group"][0] == ODD and contrasts["ratio"][0] == pytest.approx(2, rel=0.15)

    page = Page((out / "report.html").read_text(encoding="utf-8"))
    assert ODD in page.text and not page.all("i") and "wall thickness not removed" in page.text
    assert all((out / link["href"]).is_file() for link in page.all("a"))
    assert "scan 7" in page.text  # its liver is flagged
    for stem in ("dots_1_myocardium", "course_1_myocardium", "input_functions"):
        assert "wild</text>" in (out / "figures" / f"{stem}.svg").read_text(encoding="utf-8")
    methods = (out / "methods.txt").read_text(encoding="utf-8")
    assert all(part in methods for part in ("8 PET scans", "0.2.0", "from 10 min", "mixed model", "Holm"))

    book = openpyxl.load_workbook(out / "groups.xlsx")
    assert not any(cell.data_type == "f" for sheet in book for row in sheet for cell in row)
    titles, subjects, early, late, *_ = book["Prism"].values
    assert titles[2:] == ("week", "wild", "wild", ODD, ODD) and subjects[3:] == ("000", "001", "002", "003")
    stored = io.read_results(results / "kinetics.tsv").query("region == 'Myocardium'")["Ki_patlak"]
    np.testing.assert_allclose(np.transpose([early[3:], late[3:]]).ravel(), stored)


def test_one_factor_gives_prism_a_column_for_each_group(results, tmp_path):
    comparison = run_comparison(results, tmp_path / "out", ["week"], measures=["k1"], report=False)
    titles, *rows = openpyxl.load_workbook(tmp_path / "out" / "groups.xlsx")["Prism"].values
    assert titles == ("region", "measure", "subject", "2", "10")
    assert rows[0][:3] == ("Myocardium", "K1", "000") and len(rows) == 4 * 2
    assert set(comparison.tables.groups["measure"]) == {"K1"}


def test_the_dots_are_the_animals_and_the_curves_their_mean(results, tmp_path):
    comparison = run_comparison(
        results, tmp_path / "out", ["strain"], measures=["Ki_corrected"], report=False
    )
    (axes,) = dots_figure(comparison.values, comparison.design).axes
    dots = np.concatenate([line.get_ydata() for line in axes.lines if line.get_marker() in "os"])
    np.testing.assert_allclose(np.sort(dots), np.sort(comparison.values.groupby("subject")["value"].mean()))
    stored = io.read_results(results / "scan 0" / "input_function.tsv")["whole_blood"]
    curve = inputs_figure(open_study(results), comparison.design).axes[0].lines[0].get_ydata()
    np.testing.assert_allclose([curve.max(), curve[-1]], [stored.max(), stored.iloc[-1]], rtol=0.03)


@pytest.mark.parametrize(
    "kind", ["curves", "thickness alone", "thickness and fwhm", "image", "no heart", "one image"]
)
def test_a_contrast_says_where_wall_thickness_was_not_removed(results, tmp_path, kind):
    if kind.startswith("thickness"):
        change_settings(results, wall_thickness=1.0, fwhm=1.5 if "fwhm" in kind else None)
    for folder in sorted(results.glob("scan*"))[: {"image": 8, "no heart": 8, "one image": 1}.get(kind, 0)]:
        add_heart(folder)
    if kind == "no heart":
        file = results / "scan 3" / "provenance.json"
        stored = {"uses": ["labels"], "assumptions": ["No ventricle could be fitted to the LV labels."]}
        file.write_text(json.dumps(json.loads(file.read_text()) | stored))
    rows = run_comparison(results, tmp_path / "out", ["strain"], report=False).tables.contrasts
    noted = {
        (row.region, row.measure) for row in rows.itertuples() if has(row.notes, Groups.THICKNESS_NOT_REMOVED)
    }
    measures = (
        ["Ki_patlak"] if kind in ("thickness and fwhm", "image") else ["Ki_patlak", "Ki_corrected", "MRGlu"]
    )
    assert noted == {("Myocardium", measure) for measure in measures}


def test_polar_maps_show_each_groups_mean_where_its_segments_lie(results):
    for index in range(1, 8):
        ki = np.where(np.arange(17) == 4, 0.02, 0.1) * (1 + index // 4)  # a basal inferolateral defect
        io.write_table(
            results / f"scan {index}" / "segments.tsv", {"segment": range(1, 18), "Ki_corrected": ki}
        )
    study = open_study(results)
    design = make_design(study, ["strain"])
    *panels, _ = polar_figure(segment_means(study, design), design).axes
    assert [panel.get_title() for panel in panels] == ["wild (n = 2)", f"{ODD} (n = 2)"]
    for panel, lowest in zip(panels, ("0.020", "0.040"), strict=True):
        ((x, y),) = [text.get_position() for text in panel.texts if text.get_text() == lowest]
        assert x > 0 > y and np.hypot(x, y) > 0.75  # between the inferior and the lateral wall


def test_a_warning_about_the_whole_study_is_repeated(results, tmp_path):
    for file in results.rglob("provenance.json"):
        evidence = {"mishap_evidence": {Fit.NOT_DECAY_CORRECTED.key: 2.0}}
        file.write_text(json.dumps(json.loads(file.read_text()) | evidence))
    found = run_comparison(results, tmp_path / "out", ["strain"], measures=["K1"], report=False).findings
    assert has(found, Shared.SHARED_MISHAP)


def test_scans_that_say_little_of_their_late_blood_get_a_warning(results, tmp_path):
    for file in results.rglob("input_function.tsv"):
        table = io.read_results(file)
        blood = table["whole_blood"]
        io.write_table(file, table.assign(whole_blood_low=blood / 2.5, whole_blood_high=blood * 2.5))
    found = run_comparison(
        results, tmp_path / "out", ["strain"], measures=["Ki_patlak"], report=False
    ).findings
    assert has(found, Groups.CLEARANCE_UNSEEN)


def test_scans_of_different_protocols_get_a_warning(results, tmp_path):
    options = {"by": ["strain"], "measures": ["K1"], "report": False}
    assert not run_comparison(results, tmp_path / "alike", **options).findings
    change_settings(results / "scan 0", t_star=1200)
    (finding,) = run_comparison(results, tmp_path / "unlike", **options).findings
    assert finding.code is Groups.PROTOCOLS_DIFFER and "10 min in 7, 20 min in 1" in finding


@pytest.mark.parametrize(
    ("source", "flags", "message"),
    [
        ("", ["--by=sex"], "no column 'sex'"),
        ("", ["--by=strain", "--reference=SHR"], "cannot be the --reference"),
        ("", ["--by=strain", "--measures=VT"], "no measure 'VT'"),
        ("", ["--by=strain", "--out={results}", "--overwrite"], "holds results of scans"),
        ("scan 0", ["--by=strain"], "holds no results of a study"),
        ("nowhere", ["--by=strain"], "not found"),
        (FORMAT_1, ["--by=strain"], "'C57BL/6' has one animal"),
    ],
)
def test_bad_input_gets_one_line(results, tmp_path, capsys, source, flags, message):
    flags = [flag.format(results=results) for flag in flags]
    assert main(["compare", str(results / source), f"--out={tmp_path / 'out'}", *flags]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("kinetics.tsv", "\t0.0", "\t0,0", "Ki_patlak holds text"),
        ("kinetics.tsv", "scan 1", "scan 0", "LV of the scan scan 0 stands twice"),
        ("scan 2/provenance.json", '"settings"', '"other"', "not as they were written"),
        ("scan 2/input_function.tsv", "whole_blood", "blood", "not as they were written"),
    ],
)
def test_edited_results_are_refused(results, name, old, new, message):
    (results / name).write_text((results / name).read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        open_study(results)


def test_an_earlier_studys_own_column_is_not_taken_for_a_result(results, tmp_path):
    file = results / "kinetics.tsv"
    file.write_text(file.read_text().replace("\tstrain\tweek", "\torgan\tSUV"))
    rows = run_comparison(results, tmp_path / "out", ["organ"], report=False).tables.contrasts
    assert "SUV" not in set(rows["measure"]) and has(rows["notes"][0], Groups.THICKNESS_NOT_REMOVED)


def test_a_studys_page_shows_its_warnings_groups_and_every_scan(results):
    add_heart(results / "scan 1")
    file, warning = results / "scan 5" / "provenance.json", Fit.NOT_DECAY_CORRECTED()
    stored = {"warnings": [warning], "findings": [as_record(warning, Level.WARNING) | {"advice": "Mend it."}]}
    file.write_text(json.dumps(json.loads(file.read_text()) | stored))
    study = open_study(results)
    text = study_page(study, {}, pd.DataFrame(), title="study.csv", warnings=["The doses differ."])
    page = Page(text)
    assert (
        text.index("The doses differ.")
        < text.index("By strain")
        < text.index("By week")
        < text.index("<table")
    )
    assert len(page.all("svg")) == 8 and len(page.all("img")) == 2 + 1 and page.all("script") == [{}]
    assert ODD in page.text and not page.all("i") and "Mend it.\nscan 5" in page.text
    values = [float(cell["data-value"]) for cell in page.all("td") if cell.get("data-value")]
    stored = study.tissues[study.measures].to_numpy().ravel()
    np.testing.assert_allclose(values, stored[np.isfinite(stored)], rtol=1e-5)


def test_a_hearts_picture_has_the_cavity_inside_the_wall(results):
    add_heart(results / "scan 1")
    url = heart_picture(open_study(results).scans["scan 1"])
    for plane in np.hsplit(imread(BytesIO(base64.b64decode(url.split(",")[1]))), 2):
        redness = plane[..., 0] - plane[..., 1]
        cavity, wall = (np.argwhere(mask) - len(plane) / 2 for mask in (redness > 0.5, redness < -0.5))
        assert np.abs(cavity.mean(0)).max() < 2 and np.hypot(*cavity.T).max() < np.hypot(*wall.T).min()
