from itertools import combinations

import numpy as np
import pytest

from petif_jax.report.figures.curves import draw_fit
from petif_jax.report.figures.plot_grids import plot_grid, recycle
from petif_jax.report.page import drawing, figure_url


@pytest.mark.parametrize("size", [3e-4, 0.017, 4.0, 2.6e4, 1.7e6])
def test_a_fit_reads_true_from_its_ticks_and_keeps_to_its_place(size):
    x = np.linspace(0, 6, 30)
    model, residuals = size * x * np.exp(1 - x), 0.03 * size * np.sin(5 * x)
    with drawing():
        figure, plots = plot_grid(["A region with a very long name"] * 4, 4, 3.0, "Time", "Activity")
        for axes in plots:
            draw_fit(axes, x, model + residuals, model)
        figure.draw_without_rendering()
        boxes = [axes.get_tightbbox() for axes in plots]
        labels = [text.get_window_extent() for text in (plots[0].yaxis.label, *plots[0].get_yticklabels())]
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert not any(a.overlaps(b) for group in (boxes, labels) for a, b in combinations(group, 2))

    ticks = axes.get_yticks()
    named = [float(text.get_text().replace("\u2212", "-")) for text in axes.get_yticklabels()]
    np.testing.assert_allclose(named[:-2], ticks[:-2])
    read = np.polyval(np.polyfit(ticks[-2:], named[-2:], 1), axes.lines[1].get_ydata())
    np.testing.assert_allclose(read, residuals, atol=1e-6 * size)


def test_a_figure_that_is_used_again_keeps_nothing_of_the_scan_before():
    x = np.linspace(0, 6, 30)

    def picture():
        figure, (axes,) = plot_grid(["Brain"], 3, 2.1, "Time", "SUV")
        axes.plot(x, np.sin(x))
        return figure, figure_url(figure)

    with drawing():
        _, fresh = picture()
        used, (axes,) = plot_grid(["Liver"], 3, 2.1, "Area", "Bq/mL")
        draw_fit(axes, 50 * x, 1e6 * np.sin(x), 9e5 * np.sin(x))
        axes.fill_between(x, -1e7, 1e7, label="Interval")
        axes.text(1, 1, "Ki")
        axes.legend()
        axes.set_xticks([0, 200], ["a", "b"])
        assert figure_url(used) != fresh
        recycle([used])
        figure, again = picture()
        assert figure is used and again == fresh and picture()[0] is not used
