"""Anchor sizes and ratios that suit a dataset's boxes."""

from __future__ import annotations

from typing import Any

import numpy as np

from inspector.components.component import MAX_SIDE
from inspector.structures.arrays import Floats


def sizes_of(shapes: Floats) -> tuple[float, ...]:
    """The sides of squares with the areas of `shapes` (K, 2), small first."""
    return tuple(np.sort(np.sqrt(shapes.prod(axis=1))).clip(2, MAX_SIDE).round().tolist())


def ratios_of(sizes: Floats, count: int) -> tuple[float, ...]:
    """Heights over widths, each in the middle of an equal share of the boxes of `sizes` (N, 2)."""
    ratios = np.quantile(sizes[:, 1] / sizes[:, 0], (np.arange(count) + 0.5) / count)
    return tuple(ratios.clip(0.1, 10).round(2).tolist())


def finer_pyramid(strides: tuple[int, ...], sizes: tuple[float, ...]) -> dict[str, Any]:
    """One more level, with half the least stride and size. Nothing if those cannot be halved."""
    if min(strides) < 2 or min(sizes) < 4:
        return {}
    return {"strides": (min(strides) // 2, *strides), "sizes": (min(sizes) / 2, *sizes)}
