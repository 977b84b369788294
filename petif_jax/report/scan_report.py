"""The report of one scan."""

from collections.abc import Mapping
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from petif_jax.findings import Level
from petif_jax.frames import describe_frames
from petif_jax.kinetics.models import MODELS
from petif_jax.quantify import Result
from petif_jax.quantify.inputs import method_of
from petif_jax.quantify.tissue_models import main_results, model_columns
from petif_jax.quantify.uptake import lumped_constant, window_means
from petif_jax.report.figures.curves import (
    MAX_REGIONS,
    fits_figure,
    fitted_curves,
    graphical_figure,
    input_figure,
)
from petif_jax.report.figures.plot_grids import recycle
from petif_jax.report.page import STYLE, drawing, records, render, save_figures


def result_figures(result: Result) -> dict[str, Figure]:
    """The report's figures by name."""
    with matplotlib.rc_context(STYLE):
        figures = {"input_function": input_figure(result)}
        if fitted_curves(result):
            figures["fits"] = fits_figure(result)
        for model, fits in result.fits.models.items():
            if any(fit.plot for fit in fits.values()):
                figures[model] = graphical_figure(result, model)
        if result.regions and (scan := result.regions.image):
            from petif_jax.report.figures.heart import heart_figure
            from petif_jax.report.figures.images import maps_figure, regions_figure

            main = result.evidence.organs.get("lv", 0)
            figures["regions"] = regions_figure(scan, result.regions, main)
            if result.regional and result.regions.heart:
                figures["heart"] = heart_figure(scan, result.regions.heart, result.regional)
            if result.maps:
                figures["maps"] = maps_figure(scan, result.regions, result.maps, main)
    return figures


def write_report(
    result: Result, directory: Path, *, title: str, about: Mapping[str, str] | None = None
) -> None:
    """Writes report.html, and its figures under figures/. `about` is what a study says of the animal."""
    with drawing():
        drawn = result_figures(result)
        figures = save_figures(drawn, directory / "figures")
        recycle(drawn.values())
    evidence, settings, fits = result.evidence, result.evidence.settings, result.fits
    table = result.kinetics.assign(**{"%ID/g": _percent_dose(result)})
    fitted = next(iter(fits.models.values()))
    rows = [
        row | {"notes": [f for f in fits.findings[row["region"]] if f.code.level is Level.NOTE]}
        for row in records(table)
    ]
    tissues, results = [row for row in rows if row["region"] in fitted], main_results(table)
    walls = [row for row in tissues if row["region"] == evidence.organ_names.get("myocardium")]
    page = render(
        "scan.html",
        title=title,
        settings=settings,
        method=method_of(result.evidence).TITLE,
        result=result,
        facts=_facts(result, about or {}),
        schedule=describe_frames(evidence.curves.frames),
        rows=rows,
        tissues=tissues,
        headline=(walls or tissues)[0],
        results=results,
        columns=[*results, *table[["MRGlu", "SUV", "%ID/g"]].dropna(axis="columns", how="all")],
        models={name: (MODELS[name], columns) for name, columns in model_columns(list(fits.models)).items()},
        map_constant=lumped_constant(evidence, "myocardium"),
        comparison=None if result.comparison is None else records(result.comparison),
        heart=records(result.regional.heart)[0] if result.regional else None,
        segments=records(result.regional.segments) if result.regional else None,
        meanings={str(f): f.code.advice for region in fitted for f in fits.findings[region]},
        figures=figures,
        max_regions=MAX_REGIONS,
    )
    (directory / "report.html").write_text(page, encoding="utf-8")


def _facts(result: Result, about: Mapping[str, str]) -> list[tuple[str, str]]:
    """What is known of the animal. A missing dose or weight is said to be missing."""
    scan, settings = result.evidence.scan, result.evidence.settings
    amounts = (
        ("weight", scan.acquisition.weight, "g"),
        ("dose", scan.acquisition.dose, "MBq"),
        *[("glucose", settings.glucose, "mmol/L")] * scan.tracer.traces_glucose,
    )
    return [
        *about.items(),
        ("species", settings.species),
        ("tracer", scan.tracer.name),
        *(
            (name, f"{round(value, 1 if value > 1 else 3):g} {unit}" if value else "not known")
            for name, value, unit in amounts
        ),
    ]


def _percent_dose(result: Result) -> np.ndarray:
    """%ID/g over the window of SUV."""
    curves = result.evidence.curves
    if curves.unit == "%ID/g":
        return window_means(curves.values, curves.frames, result.fits.suv_window)
    return 100 * result.kinetics["SUV"].to_numpy() / (curves.acquisition.weight or np.nan)
