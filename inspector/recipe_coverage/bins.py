"""The groups that coverage is broken down by."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from inspector.structures.arrays import Array


class Bins:
    """Ranges between `edges`, each including its lower end, and one beyond either end."""

    def __init__(self, edges: Sequence[float], names: Sequence[str]) -> None:
        self._edges, self.names = edges, pd.Index(names, dtype=str)

    @classmethod
    def between(cls, edges: Sequence[float], unit: str) -> Bins:
        inner = [f"{low:g}–{high:g}{unit}" for low, high in pairwise(edges)]
        return cls(edges, [f"under {edges[0]:g}{unit}", *inner, f"{edges[-1]:g}{unit} and up"])

    def of(self, values: Array) -> pd.Categorical[str]:
        codes = np.searchsorted(self._edges, values, side="right")
        return pd.Categorical.from_codes(np.where(np.isnan(values), -1, codes), self.names)


_SIZES = Bins.between([4, 8, 16, 32, 64, 128, 256, 512], " px")
# By the column of `Summary.appearances` that they divide.
BINS = {
    "size": _SIZES,
    "input_size": _SIZES,
    "aspect": Bins(
        [1 / 8, 1 / 4, 1 / 2, 2, 4, 8],
        ["taller than 1:8", "1:8–1:4", "1:4–1:2", "1:2–2:1", "2:1–4:1", "4:1–8:1", "8:1 and wider"],
    ),
    "zoom": Bins.between([0.125, 0.25, 0.5, 1, 2], "×"),
    "visible": Bins(
        [1e-6, 0.25, 0.5, 0.75, 0.999],
        ["nothing", "under 25%", "25–50%", "50–75%", "75–100%", "whole"],
    ),
    "swell": Bins.between([0.95, 1.05, 1.25, 1.5, 2], "×"),
}
