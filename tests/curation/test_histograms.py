import numpy as np
import pytest

from inspector.curation.histograms import MAX_BARS, Histogram, grid_cells


@pytest.mark.parametrize("values", [[32.0], [0.5, 1, 31.9, 32, 700], [1e-9, 1e12]])
def test_each_value_lies_in_its_bar(values):
    histogram = Histogram.by_octave(np.array(values))
    assert (histogram.edges[histogram.bar_of] <= values).all()
    assert (histogram.edges[histogram.bar_of + 1] > values).all()
    assert len(histogram.counts) <= MAX_BARS + 1


def test_counts_get_a_bar_each_until_there_are_too_many():
    assert Histogram.of_counts(np.array([0, 2, 2])).counts.tolist() == [1, 0, 2]
    crowded = Histogram.of_counts(np.array([1, 5000]))
    assert len(crowded.counts) <= 2 * MAX_BARS
    assert crowded.bar_of.tolist() == [0, len(crowded.counts) - 1]


def test_grid_cells_go_row_by_row_and_hold_the_edges():
    x, y = np.array([[0.1, 0.9, 1.0, np.nan], [0.6, 0.1, 1.2, 0.5]])
    assert grid_cells(x, y, side=2).tolist() == [2, 1, 3, -1]
