"""What FC-DLIF's spatial features hold: t-SNE pictures, and a classifier that puts a number on each."""

import jax
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from sklearn.manifold import TSNE
from sklearn.neighbors import NearestNeighbors

from experiments.papers import plots
from experiments.papers.fcdlif.mice import VOLUME, Mice
from experiments.papers.page import Claim, Section
from experiments.papers.validation import Validation
from petif_jax import metrics

_NEIGHBOURS = 10
_SEPARATE, _UNRELATED = 0.5, 0.2  # scores, between chance at 0 and no mistake at 1


def separation(features: np.ndarray, labels: np.ndarray, animals: np.ndarray) -> float:
    """How far a frame's nearest neighbours in other animals tell its label: 0 by chance, 1 always.

    It is the share of neighbours with the same label, averaged over labels so that a rare one counts as much.
    """
    classes = np.unique(labels)
    if len(classes) < 2 or len(np.unique(animals)) < 2:
        return np.nan
    alike = np.empty(len(labels))
    for animal in np.unique(animals):
        own = animals == animal
        search = NearestNeighbors(n_neighbors=min(_NEIGHBOURS, np.sum(~own))).fit(features[~own])
        alike[own] = (labels[~own][search.kneighbors(features[own])[1]] == labels[own, None]).mean(1)
    share = np.mean([alike[labels == label].mean() for label in classes])
    return float((share * len(classes) - 1) / (len(classes) - 1))


def features_section(validation: Validation, mice: Mice) -> Section:
    features, frames = _features(validation, mice)
    main = frames["tracer"] == mice.main.network.domain.tracer
    tail = frames["phase"] == metrics.PHASES[-1]
    third = np.ceil(3 * frames["volume"].where(main).rank(pct=True))
    questions = {
        "phase": (frames["phase"], main),
        "training or held out": (frames["role"], main),
        "injected volume, in thirds": (third, third.notna()),
        "tracer, at the peak": (frames["tracer"], frames["phase"] == metrics.PHASES[0]),
        "tracer, in the tail": (frames["tracer"], tail),
    }
    scores = {
        name: separation(features[rows], labels[rows].to_numpy(str), frames["subject"][rows].to_numpy(str))
        for name, (labels, rows) in questions.items()
    }
    phase, role, volume, early, late = scores.values()
    claims = [
        _claim("The spatial features follow the scan's phase", phase, phase >= _SEPARATE),
        _claim("They do not tell training scans from held-out ones", role, role < _UNRELATED),
        _claim("They are unrelated to the injected volume", volume, volume < _UNRELATED),
        _claim("Unseen tracers form their own clusters in the tail", late, late >= _SEPARATE),
        _claim("The tracers are more alike at the peak than in the tail", early, early < late),
    ]
    text = (
        "The 32 features of every frame, from the first run of the first fold. The score says how often a "
        f"frame's {_NEIGHBOURS} nearest neighbours in other animals share its label: 0 is chance and 1 "
        f"always. It is taken from the features and not from the picture. Clusters need {_SEPARATE}, and no "
        f"relation less than {_UNRELATED}. The volume is the study's column {VOLUME}."
    )
    table = pd.DataFrame(scores.items(), columns=["label", "score"])
    points = TSNE(perplexity=min(30, len(features) / 4), random_state=0).fit_transform(features)
    frames = frames.assign(x=points[:, 0], y=points[:, 1])
    tables = {"features": table, "tsne": frames}
    return Section("Spatial features", text, claims, tables, {"tsne": _figure(frames, main)})


def _claim(text: str, score: float, holds: bool) -> Claim:
    if np.isnan(score):
        return Claim(text, "the study has no such labels", None)
    return Claim(text, f"score {score:.2f}", holds)


def _features(validation: Validation, mice: Mice) -> tuple[np.ndarray, pd.DataFrame]:
    """A row for each frame of each scan."""
    model = validation.models[0]
    extract = jax.jit(lambda weights, images: model.network.bind(weights).spatial(images[None])[0])
    taught = {mice.main.items[row].name for row in validation.splits[0].train}
    features, tables = [], []
    for cohort in (mice.main, *mice.others.values()):
        for item in cohort.items:
            features.append(np.asarray(extract(model.runs[0], item.encoded.values)))
            about = {
                "scan": item.name,
                "subject": item.subject,
                "tracer": cohort.network.domain.tracer,
                "role": "training" if item.name in taught else "held out",
                "volume": pd.to_numeric(item.groups.get(VOLUME, "nan"), errors="coerce"),
                "phase": np.take(metrics.PHASES, metrics.phase_of(item.frames)),
            }
            tables.append(pd.DataFrame(about))
    return np.vstack(features), pd.concat(tables, ignore_index=True)


def _figure(frames: pd.DataFrame, main: pd.Series) -> plots.Figure:
    figure, (phase, tracer, volume, role) = plots.panels(2, 2, height=3.9, sharex=True, sharey=True)
    own, name = frames[main], frames["tracer"][main].iloc[0]
    _coloured(phase, frames, "phase", "Phase, all tracers")
    _coloured(tracer, frames, "tracer", "Tracer")
    _coloured(role, own, "role", f"Role in the fold, {name}")
    shown = volume.scatter(own["x"], own["y"], 3, own["volume"], linewidths=0, rasterized=True)
    if own["volume"].notna().any():
        figure.colorbar(shown, label=VOLUME.replace("_", " "))
    title = f"Injected volume, {name}" if own["volume"].notna().any() else "No injected volume is given"
    volume.set(title=title, xticks=[], yticks=[])
    return figure


def _coloured(axes: Axes, frames: pd.DataFrame, column: str, title: str) -> None:
    groups = frames.groupby(column, sort=False)
    lines = [
        axes.plot(own["x"], own["y"], ".", markersize=2, alpha=0.7, rasterized=True)[0] for _, own in groups
    ]
    axes.legend(lines, [str(label) for label, _ in groups], markerscale=5)
    axes.set_title(title)
