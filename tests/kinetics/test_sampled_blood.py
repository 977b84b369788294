import numpy as np
import pytest

from petif_jax.frames import MOUSE_SCHEDULE, Frames, parse_frames
from petif_jax.kinetics.arrival import find_onset, onset_of_samples, onset_window, shows_arrival
from petif_jax.kinetics.records import as_lines
from petif_jax.scan import Blood, Scan

SPARSE = np.array([0, 10, 20, 30, 60, 120, 300, 900, 2730.0])
RATE = 1 / 700  # per second


def decaying(time):
    return np.where(time < 10, 0, 8 * np.exp(-RATE * (time - 10)))


def area(start, end):
    return (decaying(start) - decaying(end)) / RATE


@pytest.mark.parametrize("draw", [0, 4])
def test_sparse_samples_of_an_exponential_give_its_area(draw):
    blood = Blood(start=SPARSE, end=SPARSE + draw, unit="SUV", whole_blood=decaying(SPARSE + draw / 2))
    time, (values,), lost = as_lines(blood)
    late = time >= 120
    assert np.trapezoid(values[late], time[late]) == pytest.approx(area(time[late][0], time[-1]), rel=0.01)
    assert lost == 0 and (np.diff(time) > 0).all()


def test_training_gets_the_closed_form_frame_means():
    from petif_jax.training.data.examples import blood_on_frames

    frames = parse_frames(MOUSE_SCHEDULE)
    blood = Blood(start=SPARSE, end=SPARSE, unit="SUV", whole_blood=decaying(SPARSE))
    means = blood_on_frames(blood, Scan(frames=frames, unit="SUV"), "mouse")
    np.testing.assert_allclose(means[1:], (area(*frames) / frames.duration)[1:], rtol=2e-3)


def test_frames_back_to_back_keep_their_means():
    frames = parse_frames("6x10,4x600")
    means = np.append(0, area(frames.start[1:], frames.end[1:]) / frames.duration[1:])
    time, (values,), _ = as_lines(Blood(start=frames.start, end=frames.end, unit="SUV", whole_blood=means))
    grid = np.linspace(frames.start[-2], frames.end[-2], 5000)
    assert np.interp(grid, time, values).mean() == pytest.approx(means[-2], rel=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_frames_and_samples_agree_on_the_arrival(seed):
    rng = np.random.default_rng(seed)
    onset, time = rng.uniform(15, 60), np.arange(300.0)
    since = np.maximum(time - onset, 0) / rng.uniform(4, 10)
    values = since * np.exp(1 - since) + rng.normal(0, 0.005, time.size)
    frames, means = parse_frames("60x5"), values.reshape(60, 5).mean(1)
    assert onset_of_samples(time, values) == pytest.approx(onset, abs=1.5)
    assert find_onset(frames, means)[0] == pytest.approx(onset, abs=3)
    for after, by in (onset_window(frames, means), onset_window(Frames(time, time), values)):
        assert after - 0.2 <= onset <= by
    assert shows_arrival(means) and not shows_arrival(means[means.argmax() :])


def test_a_long_interval_leaves_the_onset_to_the_scan():
    time, values = np.array([0, 40, 60, 120.0]), np.array([0, 9, 5, 3.0])
    assert [onset_of_samples(time, values, seen) for seen in (None, -5, 25, 70)] == [0, 0, 25, 39]
