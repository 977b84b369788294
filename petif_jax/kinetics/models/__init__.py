"""The one table of tissue models. Each is a module with the shape of `shape.TissueModel`."""

from petif_jax.kinetics.models import fur, logan, one_tissue, patlak, two_tissue, two_tissue_irreversible
from petif_jax.kinetics.models.shape import TissueModel

# Where two models share a parameter's name, the earlier one has the plain column.
MODELS: dict[str, TissueModel] = {
    "patlak": patlak,
    "fur": fur,
    "logan": logan,
    "two-tissue": two_tissue,
    "two-tissue-irreversible": two_tissue_irreversible,
    "one-tissue": one_tissue,
}
