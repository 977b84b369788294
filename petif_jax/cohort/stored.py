"""A study's results as its folder holds them, from this release or an earlier one."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from petif_jax import io
from petif_jax.findings import Code
from petif_jax.findings.regions import Region
from petif_jax.frames import Frames
from petif_jax.kinetics.arrival import find_onset
from petif_jax.organs import organs_by_row
from petif_jax.quantify.tissue_models import main_results

EARLY = 300.0  # seconds from the tracer's arrival
_NO_HEART = "No ventricle could be fitted"  # release 0.2.0 stored no codes and no heart.tsv, only this note


@dataclass(frozen=True, eq=False)
class ScanFolder:
    """One scan's results. A file is read when it is first needed."""

    path: Path
    provenance: Mapping[str, Any]

    @property
    def settings(self) -> Mapping[str, Any]:
        return self.provenance["settings"]

    @property
    def method(self) -> str:
        method = self.settings["method"]
        return "checkpoint" if self.settings["checkpoint"] and method == "mcif" else method

    @property
    def is_image(self) -> bool:
        return (self.path / "labels.nii.gz").is_file()

    @property
    def knows_thickness(self) -> bool:
        """Whether Ki_corrected rests on this wall's own thickness, and not on a typical one."""
        if (self.path / "heart.tsv").is_file():
            return True
        if self.is_image:
            is_earlier = "wall_thickness" not in self.settings
            has_failed = any(_NO_HEART in note for note in self.provenance["assumptions"])
            return "labels" not in self.provenance["uses"] or (is_earlier and not has_failed)
        return bool(self.settings.get("wall_thickness") and self.settings["fwhm"])

    def has(self, code: Code) -> bool:
        """Whether that was found about the scan. Release 0.2.0 stored no codes."""
        return any(finding["code"] == code.key for finding in self.provenance["findings"])

    @property
    def to_suv(self) -> float | None:
        acquisition = self.provenance["acquisition"]
        return io.suv_factor(self.provenance["unit"], acquisition["dose"], acquisition["weight"])

    @cached_property
    def input_function(self) -> pd.DataFrame:
        """input_function.tsv, with each mid-frame `time` in seconds from the tracer's arrival."""
        table = io.read_results(self.path / "input_function.tsv")
        frames = Frames(table["frame_start"].to_numpy(float), table["frame_end"].to_numpy(float))
        injection = self.provenance["acquisition"]["injection_time"] or 0.0
        onset, _ = find_onset(frames, table["whole_blood"].to_numpy(float), injection)
        return table.assign(time=frames.middle - onset)

    @property
    def early_blood(self) -> float:
        """The input's mean over the first minutes that show it. Dividing by it removes dose and unit."""
        blood = self.input_function
        duration = (blood["frame_end"] - blood["frame_start"]).to_numpy()
        start = blood["time"].to_numpy() - duration / 2
        inside = np.clip(EARLY + max(start[0], 0) - start, 0, duration) * (start + duration > 0)
        return float(np.average(blood["whole_blood"], weights=inside))

    @cached_property
    def segments(self) -> pd.DataFrame | None:
        return io.read_results(file) if (file := self.path / "segments.tsv").is_file() else None


@dataclass(frozen=True, eq=False)
class StoredStudy:
    table: pd.DataFrame  # the rows of the study's kinetics.tsv
    scans: Mapping[str, ScanFolder]  # those that gave a result

    @property
    def columns(self) -> list[str]:
        """The study's own columns, which can name groups."""
        return list(self.table.columns[self.table.columns.get_loc("status") + 1 :])

    @cached_property
    def subjects(self) -> dict[str, str]:
        return dict(zip(self.table["scan"], self.table["subject"], strict=True))

    @cached_property
    def tissues(self) -> pd.DataFrame:
        """The rows with a kinetic result, each with whether it `is_flagged` and whether it `is_wall`."""
        rows = self.table[self.table[main_results(self.table)].notna().any(axis="columns")]
        return rows.assign(is_flagged=rows["status"] != Region.OK(), is_wall=rows["region"].isin(self._walls))

    @property
    def measures(self) -> list[str]:
        """The results that a reader wants first."""
        further = self.tissues.filter(["MRGlu", "SUV"]).dropna(axis="columns", how="all")
        return [*main_results(self.table), *further]

    @property
    def _walls(self) -> set[str]:
        if "organ" in self.table:
            return set(self.table["region"][self.table["organ"] == "myocardium"])
        regions = list(self.table["region"].unique())
        named = {
            region
            for region, organ in zip(regions, organs_by_row(regions), strict=True)
            if organ == "myocardium"
        }
        corrected = self.table.filter(["Ki_corrected"]).notna().any(axis="columns")
        return named | set(self.table["region"][corrected])
