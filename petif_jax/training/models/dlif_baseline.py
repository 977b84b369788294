"""FC-DLIF's comparator: the same data and loss, a fixed number of frames, and no augmentation."""

from dataclasses import replace

from flax import nnx

from petif_jax.nets.dlif_baseline import DLIFBaseline
from petif_jax.nets.spatial import pool_count
from petif_jax.training.config import Config
from petif_jax.training.domain import Domain
from petif_jax.training.models import fcdlif


def _build(config: Config, domain: Domain, rngs: nnx.Rngs) -> DLIFBaseline:
    return DLIFBaseline(len(domain.frames.start), pool_count(config.options["grid"]), rngs=rngs)


MODEL = fcdlif.MODEL._replace(
    defaults=replace(fcdlif.MODEL.defaults, model="dlif-baseline", options={"grid": (96, 48, 48)}),
    frames="same",
    build=_build,
    augment=None,
)
