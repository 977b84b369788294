"""The models that come with the package. They have seen simulated animals only."""

import os
from pathlib import Path

FOLDER = Path(__file__).parent
SPECIES_OF = {
    f"{model}-{species}": species for model in ("curvenet", "volumenet") for species in ("mouse", "rat")
}


def locate(checkpoint: str | os.PathLike[str]) -> Path:
    """The folder of a checkpoint. A user's own folder overrides a shipped model of the same name."""
    path = Path(checkpoint)
    return FOLDER / path if str(path) in SPECIES_OF and not path.exists() else path
