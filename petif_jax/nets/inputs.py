"""What every network is given."""

from typing import Any, NamedTuple


class Inputs(NamedTuple):
    """Scans padded at the end to one length. Every field has the leading axes (scans, frames)."""

    values: Any  # then (regions,) for curves and (x, y, z) for images
    start: Any  # seconds
    duration: Any  # seconds
    present: Any  # false in the padding, which must not change the output in any other frame
