"""Four real people scanned with [11C]PBR28 (Matheson et al. 2017, from kinfitr)."""

import numpy as np
import pytest
from scipy.optimize import least_squares
from scipy.signal import fftconvolve

from petif_jax import io
from petif_jax.quantify import quantify

# graphical_analysis.logan_analysis of petpal 0.7.1, with t* = 30 min. It takes both curves on one grid, so
# parent plasma and the tissue (from zero, through its mid-frame times) were interpolated to every second.
PETPAL = {
    "cgyu": [2.46, 2.531, 2.387, 3.298, 2.557, 2.842],
    "flfp": [7.379, 7.801, 7.584, 10.352, 7.451, 8.457],
    "jdcs": [3.393, 3.244, 3.028, 3.882, 3.203, 3.322],
    "kzcp": [2.387, 2.864, 2.287, 2.771, 2.404, 3.288],
}


def scipy_vt(curve, frames, time, whole_blood, plasma):
    grid = np.arange(0, frames.end[-1] + 1, 0.5)

    def residuals(x):
        K1, k2, k3, k4, vb, delay = x
        blood, parent = (np.interp(grid - delay, time, values, left=0) for values in (whole_blood, plasma))
        slow, fast = np.sort(np.roots([1, -(k2 + k3 + k4), k2 * k4]))
        response = (k3 + k4 - slow) * np.exp(-slow * grid / 60) + (fast - k3 - k4) * np.exp(-fast * grid / 60)
        response[0] /= 2
        tissue = K1 / (fast - slow) * fftconvolve(response, parent)[: grid.size] / 120
        area = np.cumsum((1 - vb) * tissue + vb * blood) / 2
        start, end = (np.interp(edges, grid + 0.25, area) for edges in frames)
        return ((end - start) / frames.duration - curve) * np.sqrt(
            frames.duration / (curve + 0.2 * curve.max())
        )

    bounds = [0, 0, 0, 0, 0, -30], [2, 2, 2, 2, 1, 30]
    x = least_squares(residuals, [0.1, 0.1, 0.05, 0.05, 0.05, 0.1], bounds=bounds, x_scale=[0.1] * 5 + [10]).x
    return x[0] / x[1] * (1 + x[2] / x[3])


@pytest.mark.parametrize("person", PETPAL)
def test_vt_agrees_with_petpal_and_with_scipy(public_data, person):
    files = [public_data / f"human-pbr28/{person}_1_{kind}.tsv" for kind in ("tacs", "blood")]
    scan = io.read_scan_with(files[0], {"tracer": "[11C]PBR28"})
    blood = io.read_blood(files[1], scan)
    rows = quantify(scan, species="human", method="measured", blood=blood, t_star=1800).kinetics
    np.testing.assert_allclose(rows["VT_logan"], PETPAL[person], rtol=0.02)
    samples = np.loadtxt(files[1], skiprows=1).T
    np.testing.assert_allclose(
        rows["VT"], [scipy_vt(c, scan.frames, *samples) for c in scan.values], rtol=0.03
    )
    assert rows["Ki_patlak"].isna().all()
