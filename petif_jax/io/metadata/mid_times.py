"""Frame edges for files that record only mid-frame times."""

import numpy as np

from petif_jax.errors import InputError, check_limit
from petif_jax.findings.reading import ScanReading
from petif_jax.frames import MAX_FRAMES, Frames, checked_frames


def frames_from_mid_times(mid_times: np.ndarray, *, may_be_edges: bool = False) -> tuple[Frames, str]:
    """Frames centred on `mid_times`, and a sentence on how their lengths were found."""
    check_limit(mid_times.size, MAX_FRAMES, "frames")
    if mid_times.size < 2:
        raise InputError("holds one time point and no curve")
    if (np.diff(mid_times) <= 0).any():
        index = (np.diff(mid_times) <= 0).argmax() + 1
        raise InputError(f"frame {index + 1} (at {mid_times[index]:g} s) is out of order")
    if mid_times[0] <= 0:
        raise InputError(
            f"the first time is {mid_times[0]:g} s, which cannot be a mid-frame time; "
            "give columns frame_start and frame_end, or `frames`"
        )
    # Back to back from zero, end = 2 x middle - start: an alternating sum.
    signs = (-1.0) ** np.arange(mid_times.size)
    lengths = np.diff(2 * signs * np.cumsum(signs * mid_times), prepend=0.0)
    steps = np.round(np.diff(lengths[1:]), 2)  # a long first frame, before the injection, is common
    turns = steps[:-1] * steps[1:] < 0  # a gap makes the lengths zigzag from there on
    if lengths.min() > 0 and not (turns & np.append(turns[1:], True)).any():
        note = ScanReading.FRAMES_BACK_TO_BACK()
    elif may_be_edges and not _spaced_like_mid_times(np.diff(mid_times)):
        raise InputError(
            "its one column of times could hold each frame's middle, end or start; name it mid_time or "
            "frame_end, give frame_start with frame_end, or give `frames`"
        )
    else:
        lengths, note = _steady_lengths(mid_times), ScanReading.FRAMES_ESTIMATED()
    edges = np.round([mid_times - lengths / 2, mid_times + lengths / 2], 6) + 0.0
    return checked_frames(*edges), note


def _spaced_like_mid_times(spacing: np.ndarray) -> bool:
    """Where frames grow from a to b seconds, mid-frame times step by a, (a + b) / 2, b, and edges by a, b."""
    if spacing.size < 4:
        return False
    earlier, before, between, after = np.lib.stride_tricks.sliding_window_view(spacing, 4).T
    follows_run = np.isclose(earlier, before, rtol=0.25)
    halfway = (after > 1.8 * before) & (np.abs(between - (before + after) / 2) < 0.1 * (after - before))
    at_once = (between > np.where(follows_run, 1.8, 2.1) * before) & np.isclose(between, after, rtol=0.1)
    return bool((follows_run & halfway).any() and not at_once.any())


def _steady_lengths(mid_times: np.ndarray) -> np.ndarray:
    """Lengths that leave little time in gaps and look like a schedule: runs of equal frames that grow.

    A linear program whose unknowns are the lengths and the cost of each change of length. A second of
    gap costs 1.
    """
    from scipy import optimize, sparse

    count, spacing = mid_times.size, np.diff(mid_times)
    even = np.abs(np.diff(spacing)) <= np.minimum(0.4 * spacing[1:], 5.0)  # gaps last a few seconds
    in_run = np.append(even, False) | np.append(False, even)
    starts_at_zero = mid_times[0] < spacing[0]
    shortens = np.append(spacing[1:] < 0.6 * spacing[:-1], False)
    shortens[0] |= starts_at_zero
    growing, shrinking = np.where(in_run, 2.0, 0.05), np.where(shortens & ~in_run, 0.05, 2.0)
    this, following, cost = (sparse.eye(count - 1, *shape) for shape in ((count,), (count, 1), ()))
    constraints = sparse.bmat(
        [
            [(this + following) / 2, None],
            [sparse.diags(growing) @ (following - this), -cost],
            [sparse.diags(shrinking) @ (this - following), -cost],
        ]
    )
    worth = np.concatenate([[5.0 if starts_at_zero else 0.5], np.ones(count - 2), [0.5]])
    room = np.minimum(np.append(mid_times[0], spacing), np.append(spacing, np.inf))
    solution = optimize.linprog(
        np.append(-worth, np.ones(count - 1)),
        A_ub=constraints,
        b_ub=np.append(spacing, np.zeros(2 * (count - 1))),
        bounds=[*zip(room / 10, 2 * room, strict=True), *[(0, None)] * (count - 1)],
    )
    if not solution.success:
        raise InputError("cannot work out the frames from their mid-frame times; give `frames`")
    return solution.x[:count]
