"""The input that a trained model predicts."""

from dataclasses import replace
from typing import TYPE_CHECKING

from petif_jax.organs import organ_of
from petif_jax.quantify.estimate import Estimate, Evidence
from petif_jax.quantify.inputs.curves import from_frames
from petif_jax.quantify.recovery import recovery_by_draw, with_recovery
from petif_jax.scan import Curves

if TYPE_CHECKING:
    from petif_jax.training.inference.prediction import Prediction

TITLE = "a trained model"


def estimate(evidence: Evidence) -> Estimate:
    predicted = predict(evidence)
    found = from_frames(evidence, predicted.whole_blood, predicted.draws)
    found = replace(found, notes=predicted.notes, warnings=predicted.warnings)
    return recovery_by_draw(with_recovery(evidence, found))


def predict(evidence: Evidence) -> "Prediction":
    from petif_jax.training import restore_once  # Flax and Orbax take seconds to import

    settings = evidence.settings
    assert settings.checkpoint is not None
    model = restore_once(settings.checkpoint)
    scan = evidence.scan if model.domain.grid else _as_chosen(evidence, model.domain.regions)
    return model.predict(scan, species=settings.species, insist=settings.insist)


def _as_chosen(evidence: Evidence, wanted: tuple[str, ...]) -> Curves:
    """The curves, renamed so that a model which looks for `wanted` finds the regions that the user chose."""
    names = list(evidence.curves.regions)
    for region in wanted:
        if (organ := organ_of(region)) in evidence.settings.organs:
            names = [f"not {name}" if organ_of(name) == organ else name for name in names]
            names[evidence.organs[str(organ)]] = region
    return replace(evidence.curves, regions=tuple(names))
