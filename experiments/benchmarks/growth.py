"""The other jobs on ten times their usual input, beside ten runs on the usual one.

A ratio of at least 1 means that time grows no faster than the input.
"""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from experiments.benchmarks.case import Case, Size
from experiments.benchmarks.shell import petif
from petif_jax import io
from petif_jax.imaging.extract import extract_regions
from petif_jax.imaging.heart.segments import wall_map
from petif_jax.simulate.animals import draw_animals
from petif_jax.simulate.images import simulate_image
from petif_jax.species import SPECIES

_VOXELS = 0.8 / 10 ** (1 / 3), 0.8  # mm; the first gives ten times as many


def cases(size: Size) -> Iterator[Case]:
    if size == "small":
        return
    with tempfile.TemporaryDirectory() as name:
        run = partial(petif, folder=Path(name))

        def simulated(*flags: str) -> Path:
            return run("simulate", "--species=mouse", "--seed=4400", *flags)

        def study(count: int) -> list[str]:
            return [f"--study={simulated(f'--subjects={count}') / 'study.csv'}", "--species=mouse"]

        calls = [partial(run, "calibrate", *study(count)) for count in (60, 6)]
        yield _case("calibrate, 60 animals", "6 animals", calls, lambda out: io.read_calibration(out).animals)
        results = [run("quantify", *study(count), "--noreport") for count in (160, 16)]
        calls = [partial(run, "compare", folder, "--by=diet") for folder in results]
        yield _case(
            "compare, 160 scans", "16 scans", calls, lambda out: len(io.read_results(out / "contrasts.tsv"))
        )
        beds = [simulated("--bed", "--subjects=2", f"--voxel_size={voxel}") for voxel in _VOXELS]
        calls = [partial(run, "split", next(bed.glob("*.nii.gz")), "--species=mouse") for bed in beds]
        yield _case(
            "split, voxels of 0.37 mm", "0.8 mm", calls, lambda out: len(pd.read_csv(out / "study.csv"))
        )

    rng = np.random.default_rng(4400)
    scan = simulate_image(rng, draw_animals(rng, "mouse", 1)[0]).scan
    heart = extract_regions(scan, SPECIES["mouse"]).heart
    assert heart

    def polar_maps(count: int) -> list[np.ndarray]:
        """Its grid is the heart's own, whatever the voxels, so only the number of hearts can grow."""
        return [(wall := wall_map(heart, scan.affine)).by_segment(wall.uptake) for _ in range(count)]

    yield _case(
        "polar maps, 10 hearts",
        "1 heart",
        [partial(polar_maps, n) for n in (10, 1)],
        lambda maps: maps[0].size,
    )


def _case(path: str, usual: str, calls: list, count: Callable[[Any], int]) -> Case:
    def agreement(*results: Any) -> str:
        large, small = map(count, results)
        assert large >= small > 0, (large, small)
        return f"{large} and {small} results"

    return Case(path, f"10 runs on {usual}", calls[0], calls[1], agreement, peer_share=0.1, calls=2)
