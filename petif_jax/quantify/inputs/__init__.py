"""The one table of input methods. Each is a module with a `TITLE` and `estimate(evidence) -> Estimate`."""

from types import ModuleType

from petif_jax.errors import InputError
from petif_jax.quantify.estimate import Estimate, Evidence
from petif_jax.quantify.inputs import blend, idif, mcif, measured, population, published, trained

METHODS: dict[str, ModuleType] = {
    "mcif": mcif,
    "mcif-paper": published,
    "idif": idif,
    "measured": measured,
    "population": population,
    "blend": blend,
}
_TAKE_SAMPLES = (mcif, population)


def method_of(evidence: Evidence) -> ModuleType:
    method = METHODS[evidence.settings.method]
    return trained if evidence.settings.checkpoint and method is mcif else method


def estimate_input(evidence: Evidence) -> Estimate:
    method = method_of(evidence)
    if evidence.samples is not None and method not in _TAKE_SAMPLES:
        raise InputError(f"`samples` anchor a fitted input only; {method.TITLE} would ignore them")
    return method.estimate(evidence)
