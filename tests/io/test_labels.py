"""Labels on other grids, against shapes that are known in millimetres."""

import nrrd
import numpy as np
import pytest
from nibabel.affines import apply_affine, from_matvec
from numpy.testing import assert_array_equal
from scipy.spatial.transform import Rotation

from petif_jax.errors import InputError
from petif_jax.frames import parse_frames
from petif_jax.io import label_files, read_labels, read_scan, write_labels, write_map
from petif_jax.scan import Image

AFFINE = from_matvec(np.diag([0.8, 0.8, 1.0]), [-9, -7, 3])
IMAGE = Image(
    frames=parse_frames("1x60"), unit="SUV", data=np.zeros((24, 20, 16, 1), np.float32), affine=AFFINE
)
BALLS = {"Tumour": ([-3.1, 0.2, 9.3], 3.2), "Left kidney": ([4.2, 1.5, 12.1], 2.6)}


def distances(shape, affine):
    """From each ball's surface, in mm; negative inside."""
    points = apply_affine(affine, np.moveaxis(np.indices(shape), 0, -1))
    return np.array([np.linalg.norm(points - centre, axis=-1) - radius for centre, radius in BALLS.values()])


def grid(seed, size=0.3, shape=(70, 66, 62)):
    """A finer grid around the balls, turned, flipped and shifted."""
    axes = Rotation.random(random_state=seed).as_matrix() * [size, -size, size]
    affine = from_matvec(axes, [0.4, 0.7, 10.6] - axes @ (np.array(shape) / 2))
    return distances(shape, affine) < 0, affine


def assert_balls(labels, names):
    by_name = {name: labels == label for label, name in names.items()}
    for distance, (name, (centre, radius)) in zip(
        distances(labels.shape, AFFINE), BALLS.items(), strict=True
    ):
        mask = by_name[name]
        assert mask[distance < -0.25].all() and not mask[distance > 0.25].any()
        assert mask.sum() * 0.64 == pytest.approx(4 / 3 * np.pi * radius**3, rel=0.1)
        assert apply_affine(AFFINE, np.argwhere(mask).mean(0)) == pytest.approx(centre, abs=0.15)


@pytest.mark.parametrize("seed", range(3))
def test_labels_on_a_finer_turned_grid(tmp_path, seed):
    masks, affine = grid(seed)
    write_labels(
        tmp_path / "ct.nii", 3 * masks[0] + 7 * masks[1], affine, dict(zip((3, 7), BALLS, strict=True))
    )
    labels, names = read_labels(tmp_path / "ct.nii", IMAGE)
    assert set(names) == {3, 7}
    assert_balls(labels, names)


def test_half_a_voxels_shift_keeps_a_regions_size(tmp_path):
    drawn = np.zeros((22, 20, 16))
    drawn[4:9, 5:8, 6:8] = 1
    write_map(tmp_path / "l.nii", drawn, AFFINE @ from_matvec(np.eye(3), [0.5, 0, 0]))
    assert read_labels(tmp_path / "l.nii", IMAGE)[0].sum() == drawn.sum()


@pytest.mark.parametrize("space", ["left-posterior-superior", "right-anterior-superior"])
@pytest.mark.parametrize("layout", ["one layer", "layers", "before 4.11"])
def test_a_slicer_segmentation(tmp_path, space, layout):
    masks, affine = grid(0)
    placement = affine[:3] * ([[-1], [-1], [1]] if space.startswith("left") else 1)
    header = {"space": space, "space origin": placement[:, 3], "space directions": placement[:, :3].T}
    is_layered = layout != "one layer"
    for index, name in enumerate(BALLS):
        header[f"Segment{index}_Name"] = name
        if layout != "before 4.11":
            header[f"Segment{index}_Layer"] = index * is_layered
            header[f"Segment{index}_LabelValue"] = 1 if is_layered else index + 1
    if is_layered:
        header["space directions"] = np.vstack([np.full(3, np.nan), header["space directions"]])
    values = masks if is_layered else masks[0] + 2 * masks[1]
    nrrd.write(str(tmp_path / "s.seg.nrrd"), values.astype(np.uint8), header)
    assert_balls(*read_labels(tmp_path / "s.seg.nrrd", IMAGE))


def test_a_folder_of_masks_on_their_own_grids(tmp_path):
    for index, name in enumerate(BALLS):
        masks, affine = grid(index)
        write_map(tmp_path / f"{name}.nii.gz", 255 * masks[index], affine)
    assert_balls(*read_labels(tmp_path, IMAGE))
    assert [path.name for path in label_files(tmp_path)] == ["Left kidney.nii.gz", "Tumour.nii.gz"]


def test_a_slight_overlap_is_left_out_and_a_large_one_refused(tmp_path, caplog):
    first, second = np.zeros((2, 24, 20, 16))
    first[2:8, 2:8, 2:8], second[7:13, 7:13, 2:8] = 1, 1
    write_map(tmp_path / "a.nii", first, AFFINE)
    write_map(tmp_path / "b.nii", second, AFFINE)
    assert_array_equal(read_labels(tmp_path, IMAGE)[0], (first + 2 * second) % 3)
    assert "a, b share 6 voxel(s)" in caplog.text
    write_map(tmp_path / "heart.nii", np.roll(first, 1, 0), AFFINE)
    with pytest.raises(InputError, match=r"'heart', 'a', 'b' overlap, 'heart' with 86%"):
        read_labels(tmp_path, IMAGE)


def test_a_region_that_vanishes_or_lies_elsewhere_is_named(tmp_path):
    masks, affine = grid(0)
    drawn, path = masks[0].astype(int), tmp_path / "ct.nii"
    drawn[35, 33, 50] = 2
    write_labels(path, drawn, affine, {2: "Aorta"})
    with pytest.raises(InputError, match="'Aorta' fills no voxel"):
        read_labels(path, IMAGE)
    for wrong in (from_matvec(np.eye(3), [50, 0, 0]) @ affine, np.eye(4)):
        write_map(path, masks[0], wrong)
        with pytest.raises(InputError, match="elsewhere than the scan"):
            read_labels(path, IMAGE)


def test_a_scan_with_no_position_takes_labels_on_its_own_grid_only(save_micropet, tmp_path):
    scan = read_scan(save_micropet())
    write_map(tmp_path / "l.nii", np.ones((6, 5, 4)), scan.affine)
    assert read_labels(tmp_path / "l.nii", scan)[0].all()
    write_map(tmp_path / "l.nii", np.ones((8, 8, 8)), scan.affine @ np.diag([0.5, 0.5, 0.5, 1]))
    with pytest.raises(InputError, match="gives no position"):
        read_labels(tmp_path / "l.nii", scan)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("l.csv", "LabelValue,Name,Color_R\n5,Left ventricle,255\n"),
        ("l.txt", '# ITK-SnAP\n    0 0 0 0 0 0 0 "Clear Label"\n    5 255 0 0 0.5 1 1 "Left ventricle"\n'),
        ("l_ColorTable.ctbl", "# Color table\n5 Left_ventricle 255 0 0 255\n"),
    ],
)
def test_names_from_a_drawing_programs_colour_file(save, tmp_path, name, text):
    write_map(tmp_path / "l.nii.gz", np.full((24, 20, 16), 5), AFFINE)
    save(name, text)
    assert read_labels(tmp_path / "l.nii.gz", IMAGE)[1][5].replace("_", " ") == "Left ventricle"
