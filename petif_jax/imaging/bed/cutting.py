"""One animal of a bed, as if it had been scanned alone from its own injection on."""

from dataclasses import replace

from petif_jax.frames import Frames
from petif_jax.imaging.bed.bodies import Bed
from petif_jax.scan import Image


def clock_shift(bed: Bed, number: int) -> float:
    """The time on the scan's clock, in whole seconds, at which that animal's own clock starts."""
    return float(round(bed.bodies[number - 1].arrival or 0))


def cut_out(image: Image, bed: Bed, number: int) -> Image:
    """The bed's image with zero in the other animals' voxels, and no dose or weight.

    The grid and the frames stay, so labels that were drawn on the bed still fit. Activity stays corrected to
    the same moment, which has another time on the new clock.
    """
    data, shift = image.data.copy(order="K"), clock_shift(bed, number)
    data[bed.owner != number] = 0
    injection: float | None = 0.0
    if bed.bodies[number - 1].arrival is None:  # the bed's time at least keeps a late scan from looking early
        stated = image.acquisition.injection_time
        injection = stated if stated is not None and stated <= image.frames.start[0] else None
    return replace(
        image,
        data=data,
        frames=Frames(image.frames.start - shift, image.frames.end - shift),
        decay_reference=image.decay_reference - shift,
        acquisition=replace(image.acquisition, dose=None, weight=None, injection_time=injection),
        to_suv=None,
    )
