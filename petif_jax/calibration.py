"""What a lab's cannulated animals have shown about its scanner, its regions and its animals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from petif_jax.errors import InputError


@dataclass(frozen=True, kw_only=True, eq=False)
class Calibration:
    """Offsets on the logarithms of the priors' centres, as a normal distribution."""

    species: str
    from_images: bool  # an image sets priors of its own, so the offsets mean something else there
    animals: int
    names: Sequence[str]  # of the offsets, as in "pool_total", "decline.3" or "brain.0"
    mean: np.ndarray
    covariance: np.ndarray
    # Traits that need no blood, by which a scan is compared with the calibration's: each one's values there.
    traits: Mapping[str, Sequence[float]]

    def check(self, species: str, *, is_image: bool) -> None:
        if species != self.species:
            raise InputError(f"the calibration is for the {self.species}, and this scan is of a {species}")
        if is_image != self.from_images:
            made, given = ("tables of curves", "an image") if is_image else ("images", "a table of curves")
            raise InputError(f"the calibration was made from {made}, so it does not serve {given}")
