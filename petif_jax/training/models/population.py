"""The training scans' mean blood curve, whatever the scan shows."""

import numpy as np

from petif_jax.errors import InputError
from petif_jax.nets.linear import MeanCurve
from petif_jax.scan import Scan
from petif_jax.training.config import Config
from petif_jax.training.domain import Domain
from petif_jax.training.model import Batch, Encoded, Model, Weights, on_own_frames


def _encode(scan: Scan, factor: float, config: Config, domain: Domain) -> Encoded:
    return on_own_frames(np.zeros((len(scan.frames.start), 0)), scan.frames)


def mean_curve(batch: Batch) -> np.ndarray:
    count = (batch.weight > 0).sum(0)
    if not count.all():
        raise InputError(f"no training scan has blood in frame {count.argmin() + 1}")
    return batch.target.sum(0) / count


def _solve(batch: Batch) -> Weights:
    return {"curve": mean_curve(batch)}


MODEL = Model(
    Config("population"),
    takes="any",
    frames="same or fewer",
    encode=_encode,
    build=lambda config, domain, rngs: MeanCurve(len(domain.frames.start)),
    solve=_solve,
)
