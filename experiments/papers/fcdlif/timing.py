"""FC-DLIF on scans that are shifted in time or cut short."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from experiments.papers import plots
from experiments.papers.page import Claim, Section
from experiments.papers.validation import Forecast, Validation, compare, forecast
from petif_jax import metrics
from petif_jax.frames import Frames
from petif_jax.training.data.dataset import Item
from petif_jax.training.model import on_own_frames

_CUT = (4, 6)  # frames at the start and at the end
_TOLERATED = 1.1  # times the unchanged scans' MSE
Change = Callable[[Frames], tuple[np.ndarray, Frames]]  # which old frame each new one shows, and their times


def shift(frames: Frames) -> tuple[np.ndarray, Frames]:
    """Repeats the first frame."""
    rows = np.append(0, np.arange(len(frames.start)))
    delay = np.minimum(np.arange(len(rows)), 1) * frames.duration[0]
    return rows, Frames(frames.start[rows] + delay, frames.end[rows] + delay)


def truncate(frames: Frames) -> tuple[np.ndarray, Frames]:
    rows = np.arange(len(frames.start))[_CUT[0] : -_CUT[1]]
    return rows, Frames(frames.start[rows], frames.end[rows])


def changed(item: Item, change: Change) -> Item:
    rows, frames = change(item.frames)
    encoded = on_own_frames(item.encoded.values[rows], frames, item.encoded.scale)
    return item._replace(frames=frames, blood=item.blood[rows], encoded=encoded)


def timing_section(validation: Validation) -> Section:
    title, frames = "Shifted and truncated scans", validation.dataset.network.domain.frames
    if len(frames.start) <= sum(_CUT):
        return Section(title, "The scans have too few frames to cut.")
    tested = list(validation.tested())
    whole = [forecast(model, item) for _, model, item in tested]
    typical = np.argsort([_mse(one) for one in whole])[len(whole) // 2]
    figure, cells = plots.panels(2)
    claims, rows = [], []
    for axes, (name, change) in zip(cells, {"shifted": shift, "truncated": truncate}.items(), strict=True):
        kept = change(frames)[0]
        after = [forecast(model, changed(item, change)) for _, model, item in tested]
        before = [new._replace(runs=old.runs[:, kept]) for new, old in zip(after, whole, strict=True)]
        test = compare(*([_mse(one) for one in own] for own in (after, before)))
        largest = [
            np.abs(new.predicted - old.predicted).max() for new, old in zip(after, before, strict=True)
        ]
        rows.append((name, len(kept), *test, np.median(largest)))
        claims.append(Claim(f"It takes a {name} scan", f"MSE {test}", test.first <= _TOLERATED * test.second))
        one = after[typical]
        plots.curve(axes, one.frames, one.reference, "k.-", "reference")
        plots.spread(axes, one, "C0", f"from the {name} scan")
        plots.curve(axes, one.frames, before[typical].predicted, "C1--", "from the whole scan")
        axes.set(title=f"{name.capitalize()}: {one.scan}", ylabel="Whole blood [SUV]")
        axes.legend()
    text = (
        f"The shifted scan repeats its first frame. The truncated one loses its first {_CUT[0]} and last "
        f"{_CUT[1]} frames. Every test scan is changed so, and compared on the same frames with the "
        "prediction from the whole scan. A claim holds if the MSE rises by at most 10%. The baseline cannot "
        "take either scan."
    )
    columns = ["scan", "frames", "mse", "mse_unchanged", "p", "median_largest_change"]
    return Section(title, text, claims, {"timing": pd.DataFrame(rows, columns=columns)}, {"timing": figure})


def _mse(one: Forecast) -> float:
    return metrics.mse(one.predicted, one.reference)
