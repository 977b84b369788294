"""The mean of a trained model's input and the fitted one, which err in different ways."""

from dataclasses import replace

import numpy as np

from petif_jax.findings.learned import Learned
from petif_jax.kinetics.ki_intervals import frame_means, with_draws
from petif_jax.quantify.estimate import Estimate, Evidence
from petif_jax.quantify.inputs import mcif, trained
from petif_jax.quantify.inputs.curves import from_frames
from petif_jax.quantify.recovery import recovery_by_draw, with_recovery

TITLE = "the mean of a trained model and the fitted one"


def estimate(evidence: Evidence) -> Estimate:
    predicted, fitted = trained.predict(evidence), mcif.estimate(evidence)
    own, *draws = frame_means(with_draws(fitted.input, fitted.draws), evidence.curves.frames).whole_blood
    # Either of the two may be the right one, so the interval widens as they part.
    either = None if predicted.draws is None else _by_turns(predicted.draws, np.array(draws))
    found = replace(
        from_frames(evidence, (predicted.whole_blood + own) / 2, either),
        notes=(*predicted.notes, Learned.BLENDED(), *fitted.notes),
        warnings=(*predicted.warnings, *fitted.warnings),
    )
    found = recovery_by_draw(with_recovery(evidence, found))
    return replace(found, notes=(*dict.fromkeys(found.notes),), warnings=(*dict.fromkeys(found.warnings),))


def _by_turns(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """As many rows of each as the shorter has, so that any leading share of them holds both."""
    count = min(len(first), len(second))
    spread = (rows[np.linspace(0, len(rows) - 1, count).astype(int)] for rows in (first, second))
    return np.stack(list(spread), 1).reshape(2 * count, -1)
