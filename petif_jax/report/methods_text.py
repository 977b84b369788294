"""The methods paragraph of a paper, written from what the results record."""

from collections import Counter
from collections.abc import Iterable, Iterator

from petif_jax import __version__
from petif_jax.cohort.comparison import Comparison
from petif_jax.cohort.protocol import protocols
from petif_jax.cohort.stored import ScanFolder, StoredStudy
from petif_jax.findings import has
from petif_jax.findings.groups import Groups
from petif_jax.findings.study import Analysis
from petif_jax.kinetics.models import MODELS
from petif_jax.tracer import PlasmaRatio, find_tracer

_INPUTS = {
    "mcif": "estimated from the scan, by fitting one blood curve with spill-over, recovery and log-normal "
    "priors to the time-activity curves of the blood pool, the heart's wall and any further organs",
    "mcif-paper": "estimated by the published 15-parameter model of the left ventricle and the myocardium",
    "population": "a population curve, scaled by the dose and weight or by blood samples",
    "idif": "the curve of the left ventricle, with no correction",
    "measured": "measured in blood",
    "checkpoint": "predicted from the scan by a trained model",
    "blend": "the mean of a trained model's prediction and a model-corrected input function",
}
_NOT_FITTED = ("Ki_patlak", "Ki_corrected", "FUR", "MRGlu", "VT_logan", "SUV")  # by a compartment model


def methods_paragraph(study: StoredStudy, comparison: Comparison) -> str:
    return " ".join([*_scans(study, comparison), *_measures(study, comparison), *_statistics(comparison)])


def _either(values: Iterable[object]) -> str:
    return " or ".join(dict.fromkeys(map(str, values)))


def _scans(study: StoredStudy, comparison: Comparison) -> Iterator[str]:
    names = comparison.values["scan"].unique()
    size = f"In total, {len(names)} PET scans of {comparison.values['subject'].nunique()} subjects"
    if not (found := protocols(study, names)):
        yield f"{size} were compared. Their settings were not stored."
        return

    def share(count: int) -> str:
        return "" if count == len(names) else f" in {count} of the scans"

    about = f"{_either(found['species'])}, {_either(found['tracer'])}"
    yield f"{size} ({about}) were quantified with petif-jax {_either(found['release'])}."
    scans = [study.scans[name] for name in names if name in study.scans]
    if found_regions := sum(scan.is_image and "labels" not in scan.provenance["uses"] for scan in scans):
        yield f"Volumes of interest were placed automatically{share(found_regions)}."
    for method, count in found["input method"].most_common():
        yield f"The input function{share(count)} was {_INPUTS.get(method, f'found by the method {method}')}."
    if count := found["blood samples"]["some"]:
        yield f"Blood samples anchored it{share(count)}."
    if count := found["calibration"]["the lab's"]:
        yield f"It was calibrated against the laboratory's animals with measured blood{share(count)}."
    for source, count in Counter(map(_plasma, scans)).most_common():
        yield f"Plasma{share(count)} {source}."


def _plasma(scan: ScanFolder) -> str:
    if scan.has(Analysis.PLASMA_MEASURED):
        return "was measured"
    ratio = find_tracer(scan.provenance["acquisition"]["tracer"]).plasma_ratio(scan.settings["species"])
    unless = (
        ", unless it was measured" if scan.method == "measured" and not scan.provenance["findings"] else ""
    )
    if scan.settings["plasma_ratio"] == "species" and ratio != PlasmaRatio():
        return f"followed from whole blood by the species' published ratio{unless}"
    return f"was taken to equal whole blood{unless}"


def _measures(study: StoredStudy, comparison: Comparison) -> Iterator[str]:
    values = comparison.values
    scans = [study.scans[name] for name in values["scan"].unique() if name in study.scans]
    measures, rows = (
        list(values["measure"].unique()),
        study.tissues.merge(values[["scan", "region"]].drop_duplicates()),
    )
    start = _either(f"{scan.settings['t_star'] / 60:g}" for scan in scans)
    start = f" from {start} min to the end of the scan" if start else ""
    filled = set(rows.dropna(axis="columns", how="all"))
    if "FUR" in filled and {"FUR", "MRGlu"} & set(measures):
        yield "The fractional uptake rate (FUR) was late activity over the area under the plasma curve."
    if "Ki_patlak" in filled and {"Ki_patlak", "Ki_corrected", "MRGlu"} & set(measures):
        yield f"The net influx rate (Ki_patlak) was the slope of the Patlak plot{start}."
    if "Ki_corrected" in filled and {"Ki_corrected", "MRGlu"} & set(measures):
        is_own = bool(scans) and all(scan.knows_thickness for scan in scans)
        basis = (
            "from each wall's own thickness"
            if is_own
            else "which does not remove differences in wall thickness"
        )
        yield f"In the myocardium it was corrected for spill-in and recovery (Ki_corrected), {basis}."
    if "MRGlu" in measures:
        constants = rows.filter(["region", "lumped_constant"]).dropna().drop_duplicates()
        named = "; ".join(f"{row[0]}, {row[1]:g}" for row in constants.to_numpy() if len(row) > 1)
        rate = (
            "Ki, corrected where possible,"
            if "Ki_corrected" in filled
            else "Ki"
            if "Ki_patlak" in filled
            else "FUR"
        )
        yield (
            f"The metabolic rate of glucose (MRGlu) was {rate} times plasma glucose "
            f"over a lumped constant ({named or 'the conventional one for each organ'})."
        )
    if "VT_logan" in measures:
        yield f"The volume of distribution (VT_logan) was the slope of the Logan plot{start}."
    if fitted := [name for name in measures if name not in _NOT_FITTED]:
        models = rows["tissue_model"].unique() if "tissue_model" in rows else ["two-tissue"]
        titles = _either(MODELS[model].TITLE for model in models if model in MODELS)
        yield f"{', '.join(fitted)} came from the {titles} compartment model."
    if "SUV" in measures and (windows := [scan.provenance.get("suv_window") for scan in scans]):
        span = _either(
            "{:.3g} to {:.3g}".format(*(time / 60 for time in window)) for window in windows if window
        )
        yield f"SUV was the mean from {span} min."


def _statistics(comparison: Comparison) -> Iterator[str]:
    contrasts, factors = comparison.tables.contrasts, comparison.design.factors
    models = {
        "Welch": "Welch's t-test",
        "mixed": "a linear mixed model with a random intercept for each subject (REML, with Satterthwaite's "
        "degrees of freedom)",
    }
    terms = factors[0] + (f", {factors[1]} and their interaction" if len(factors) > 1 else "")
    yield (
        f"Groups ({terms}) were compared on the log scale by {_either(contrasts['model'].map(models))}. "
        "Differences are ratios of geometric means with 95% confidence intervals."
    )
    if linear := list(contrasts["region"][contrasts["scale"] == "linear"].unique()):
        yield (
            f"Measures with values at or below zero (in {', '.join(linear)}) were compared on their own "
            "scale, with Fieller's interval for the ratio of means."
        )
    if any(has(notes, Groups.BLOOD_DIFFERS) for notes in contrasts["notes"]):
        yield (
            "Where groups differed in late blood activity, ratios were corrected by empirical Bayes for the "
            "pull of the input function's priors, and their intervals include that correction's uncertainty."
        )
    yield (
        "Two-sided p values were adjusted by the Holm-Sidak method over the regions and groups of each "
        f"comparison and measure (statsmodels, through petif-jax {__version__})."
    )
    if flagged := comparison.values["scan"][comparison.values["is_flagged"]].nunique():
        yield (
            f"Quality checks flagged at least one region in {flagged} of the scans. These were kept, and "
            "the analysis was repeated without them."
        )
