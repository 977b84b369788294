"""What a calibration does in simulated labs, and how scans without a heart or a bolus fare.

python -m experiments.lab_accuracy [--tables=calibration,protocols] [--labs=20] [--animals=100] [--seed=2027]

About 10 minutes on two cores. Seeds below 100 were used to set the priors.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from absl import app, flags

from experiments.accuracy import SPECIES, animals_of, outcomes
from petif_jax.cohort.calibration import Cannulated, calibrate
from petif_jax.compute import in_threads
from petif_jax.errors import InputError
from petif_jax.frames import Frames, parse_frames
from petif_jax.pipeline.cache import cache_compilations
from petif_jax.quantify import Settings, quantify
from petif_jax.quantify.evidence import gather_evidence
from petif_jax.scan import Curves
from petif_jax.simulate.animals import Animal
from petif_jax.simulate.curves import SimulatedCurves, simulate_curves
from petif_jax.simulate.labs import Lab, draw_lab, scan_in_lab, with_tumour_and_vein
from petif_jax.simulate.mishaps import Case
from petif_jax.simulate.truth import late_sample, true_blood, true_fur, true_slope

CANNULATED, OTHERS = 6, 12
_HOUR = parse_frames("1x30,24x5,9x20,1x270,10x300")


def lab_outcomes(lab: Lab, species: str, seed: int, others: int = OTHERS) -> pd.DataFrame:
    """The lab's other animals, with the default priors and with a calibration on its first six."""
    made = [scan_in_lab(rng, animal, lab) for rng, animal in animals_of(species, CANNULATED + others, seed)]
    settings = Settings(species=species)
    cannulated = {
        one.animal.scan: Cannulated(
            one.animal.subject, gather_evidence(one.scan, settings, blood=true_blood(one.physiology))[0]
        )
        for one in made[:CANNULATED]
    }
    arms = {"default": None, "calibrated": calibrate(cannulated, species).calibration}
    return pd.concat(
        outcomes(
            Case(one, one.scan, {"species": species, "calibration": arm}) for one in made[CANNULATED:]
        ).assign(priors=name)
        for name, arm in arms.items()
    )


def summary(rows: pd.DataFrame, name: str = "Myocardium") -> pd.Series:
    """In per cent. A refused scan counts as an infinite error."""
    error = rows[f"{name} error"]
    figures = {"bias": error.median(), "error": error.abs().fillna(np.inf).median()}
    figures |= {"covered": rows[f"{name} covered"].mean(), "width": rows[f"{name} width"].median()}
    return 100 * pd.Series(figures | {"ok": rows[f"{name} ok"].fillna(False).mean()})


def _part(scan: Curves, regions: tuple[str, ...], start: float = 0.0) -> Curves:
    kept = scan.frames.start >= start
    values = scan.values[[scan.regions.index(region) for region in regions]][:, kept]
    return replace(scan, regions=regions, values=values, frames=Frames(*(edge[kept] for edge in scan.frames)))


PROTOCOLS: dict[str, tuple[Callable[[Curves], Curves], str]] = {
    "LV with tumour": (partial(_part, regions=("LV", "Tumour")), "mcif"),
    "vena cava with tumour": (partial(_part, regions=("Vena cava", "Tumour")), "mcif"),
    "start at 20 min": (partial(_part, regions=("Tumour",), start=1200), "population"),
    "one static frame": (partial(_part, regions=("Tumour",), start=3300), "population"),
}


def tumour_animal(rng: np.random.Generator, animal: Animal) -> SimulatedCurves:
    return with_tumour_and_vein(rng, simulate_curves(rng, animal, frames=_HOUR))


def protocol_outcome(made: SimulatedCurves, protocol: str, sampled: bool) -> dict[str, Any]:
    """For the tumour's Ki_patlak, or for its FUR in a static frame."""
    cut, method = PROTOCOLS[protocol]
    scan, physiology = cut(made.scan), made.physiology
    rng = np.random.default_rng(int(1e6 * physiology.injection_duration))
    samples = late_sample(rng, physiology, scan.frames) if sampled else None
    try:
        row = quantify(scan, species=made.animal.species, method=method, samples=samples).kinetics.iloc[-1]
    except InputError:
        return {"Tumour ok": False}
    column, true = ("Ki_patlak", true_slope) if scan.frames.start.size > 1 else ("FUR", true_fur)
    truth, low, high = (
        true(physiology, scan.values[-1], scan.frames),
        row[f"{column}_low"],
        row[f"{column}_high"],
    )
    return {
        "Tumour error": row[column] / truth - 1,
        "Tumour covered": float(low <= truth <= high),
        "Tumour width": (high - low) / abs(row[column]),
        "Tumour ok": row["status"] == "ok",
    }


def main(_: list[str]) -> None:
    cache_compilations()
    given, rng = flags.FLAGS, np.random.default_rng(flags.FLAGS.seed)

    def show(title: str, table: pd.DataFrame) -> None:
        print(f"\n{title} (simulated; per cent)\n{table.to_string(float_format='{:.1f}'.format)}", flush=True)

    if "calibration" in given.tables:
        for title, labs in (
            ("Labs that differ from the priors", [draw_lab(rng) for _ in range(given.labs)]),
            ("Labs that suit them", [Lab()] * (given.labs // 2)),
        ):
            rows = pd.concat(
                lab_outcomes(lab, SPECIES[i % 2], 1000 * given.seed + i) for i, lab in enumerate(labs)
            )
            table = {
                (priors, name): summary(own, name)
                for priors, own in rows.groupby("priors", sort=False)
                for name in ("Myocardium", "Ki_corrected")
            }
            show(f"{title}: {len(labs)}", pd.DataFrame(table).T)
    for species in SPECIES if "protocols" in given.tables else ():
        made = [tumour_animal(*drawn) for drawn in animals_of(species, given.animals, given.seed)]
        table = {
            (name, "one sample" if sampled else "no blood"): summary(
                pd.DataFrame(in_threads(partial(protocol_outcome, protocol=name, sampled=sampled), made)),
                "Tumour",
            )
            for name in PROTOCOLS
            for sampled in (False, True)
        }
        show(f"A tumour's Ki, {species}, {len(made)} animals", pd.DataFrame(table).T)


if __name__ == "__main__":
    flags.DEFINE_list("tables", ["calibration", "protocols"], "Which to print.")
    flags.DEFINE_integer("labs", 20, "That differ from the priors; half as many suit them.", lower_bound=2)
    flags.DEFINE_integer("animals", 100, "Of each species, for the protocols.", lower_bound=1)
    flags.DEFINE_integer("seed", 2027, "Of the simulator.")
    app.run(main)
