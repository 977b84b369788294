"""How well regions and Ki come out of simulated images: python -m experiments.image_accuracy"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from absl import app, flags
from tqdm import tqdm

from petif_jax.errors import InputError
from petif_jax.imaging.heart.mixing import draw
from petif_jax.imaging.regions import threshold_masks
from petif_jax.pipeline.cache import cache_compilations
from petif_jax.quantify import Result, quantify
from petif_jax.simulate.animals import draw_animals
from petif_jax.simulate.images import SimulatedImage, simulate_image
from petif_jax.simulate.truth import true_ki, true_slope

_SCANS = flags.DEFINE_integer("scans", 40, "Mice and rats in turn; a third are fasted.")
_PAIRS = flags.DEFINE_integer("pairs", 12, "How many of them are scanned again with a wall 30% thicker.")
_SEED = flags.DEFINE_integer("seed", 9500, "The method was developed on seeds below 100, and on 9400.")
_GIVE_FWHM = flags.DEFINE_bool("give_fwhm", True, "Whether the scanner's blur is given or estimated.")
_TABLE = flags.DEFINE_string("table", None, "Where to write a row for each scan.")
_TISSUES = {"LV": "lv", "Myocardium": "myocardium"}


def simulate(seed: int, index: int, wall_scale: float = 1.0) -> SimulatedImage:
    rng = np.random.default_rng([seed, index])
    animal = draw_animals(rng, ("mouse", "rat")[index % 2], index // 2 + 1)[-1]
    return simulate_image(rng, animal, any_orientation=True, wall_scale=wall_scale)


def score(simulated: SimulatedImage, give_fwhm: bool) -> dict[str, float]:
    scan, physiology = simulated.scan, simulated.physiology
    try:
        result = quantify(
            scan, species=simulated.animal.species, fwhm=simulated.fwhm if give_fwhm else None, maps=False
        )
    except InputError as error:
        tqdm.write(f"{simulated.animal.scan}: {error}")
        return {"found": 0}
    curves, row = result.evidence.curves, result.kinetics.set_index("region").loc["Myocardium"]
    truth = {
        "Ki_patlak": true_slope(physiology, curves.values[curves.regions.index("Myocardium")], scan.frames),
        "Ki_corrected": true_ki(physiology, scan)["Ki_corrected"],
    }
    scores = overlaps(simulated, result)
    scores |= {
        "found": min(scores["auto LV inside"], scores["auto Myocardium inside"]) > 0.5,
        "uncorrected error": row["Ki_patlak"] / truth["Ki_corrected"] - 1,
    }
    for name, true in truth.items():
        scores[f"{name} error"] = row[name] / true - 1
        scores[f"{name} covered"] = row[f"{name}_low"] <= true <= row[f"{name}_high"]
    return scores


def overlaps(simulated: SimulatedImage, result: Result) -> dict[str, float]:
    """Dice, and the share of each region that is inside its true tissue, for both methods."""
    regions = result.regions
    assert regions and regions.heart
    drawing = draw(simulated.scan, regions.heart)
    methods = {
        "auto": {name: regions.labels[drawing.box] == number for number, name in regions.names.items()}
    }
    try:
        everywhere = np.ones_like(methods["auto"]["LV"])
        methods["thresholds"] = threshold_masks(
            simulated.scan, drawing, regions.heart, everywhere, None, None
        )[0]
    except InputError:
        pass
    scores = {"thresholds found": float("thresholds" in methods)}
    for method, masks in methods.items():
        for name, tissue in _TISSUES.items():
            true, mask = simulated.mask(tissue), masks[name]
            shared = np.sum(true[drawing.box] & mask)
            scores[f"{method} {name} Dice"] = 2 * shared / (true.sum() + mask.sum())
            scores[f"{method} {name} inside"] = shared / mask.sum()
    return scores


def main(_: Sequence[str]) -> None:
    cache_compilations()
    jobs = [(index, 1.0) for index in range(_SCANS.value)] + [(index, 1.3) for index in range(_PAIRS.value)]
    rows = []
    for index, wall in tqdm(jobs, disable=None):
        simulated = simulate(_SEED.value, index, wall)
        rows.append({"wall": wall, "species": simulated.animal.species, **score(simulated, _GIVE_FWHM.value)})
        if _TABLE.value:
            pd.DataFrame(rows).to_csv(_TABLE.value, sep="\t", index=False)
    table = pd.DataFrame(rows)
    usual, thicker = (table[table["wall"] == wall].reset_index() for wall in (1.0, 1.3))

    print(f"Simulated data, seed {_SEED.value}, blur {'given' if _GIVE_FWHM.value else 'estimated'}")
    for species, group in [("all", usual), *usual.groupby("species")]:
        print(f"\n{species}: heart found in {group['found'].sum():.0f} of {len(group)}")
        for name in ("Ki_patlak", "Ki_corrected"):
            error, covered = group[f"{name} error"].dropna(), group[f"{name} covered"].mean()
            print(
                f"{name}: absolute error {error.abs().median():.1%} median, {error.abs().max():.1%} worst; "
                f"bias {error.median():+.1%}; intervals cover {covered:.0%}"
            )
        print(f"two thresholds enclose a pool in {group['thresholds found'].sum():.0f}")
        print(group.filter(regex="Dice|inside").median().to_string(float_format="{:.2f}".format))
    for name in ("uncorrected", "Ki_corrected") if len(thicker) else ():
        before, after = (1 + group[f"{name} error"][: len(thicker)].mean() for group in (usual, thicker))
        print(f"Walls 30% thicker in {len(thicker)} animals, mean {name}: {after / before - 1:+.1%}")


if __name__ == "__main__":
    app.run(main)
