import numpy as np


def assert_same_arrays(actual, expected):
    """Keys, shapes, dtypes and every bit."""
    assert list(actual) == list(expected)
    for key in expected:
        np.testing.assert_array_equal(actual[key], expected[key], key, strict=True)
