"""The share of lost objects, estimated from a random sample of images."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from inspector.core.arrays import Ints

_Z = 1.96  # for 95% of a normal distribution


@dataclass(frozen=True)
class Estimate:
    """The lost share of what is not ignored, with its 95% interval."""

    share: float
    low: float
    high: float
    images: int  # how many it rests on
    total: int  # how many there are

    @property
    def exact(self) -> bool:
        return self.images == self.total

    def __str__(self) -> str:
        if self.exact:
            return f"{self.share:.2%} lost"
        return (
            f"about {self.share:.2%} lost (95% interval {self.low:.2%} to {self.high:.2%},"
            f" estimated from {self.images:,} of {self.total:,} images)"
        )


class Tally:
    """Running sums over images drawn without replacement from `total`.

    The objects of one image tend to be lost together, so the image is the unit. The variance of
    the ratio between images gives an effective number of objects, and that gives Wilson's
    interval, which stays honest near 0.
    """

    def __init__(self, total: int) -> None:
        self._total, self._images = total, 0
        self._moments = np.zeros((3, 3))  # sums of products of (has any, lost, counted)

    def add(self, lost: Ints, counted: Ints) -> None:
        """More images: how many objects each has lost, and how many it has."""
        columns = np.stack([counted > 0, lost, counted]).astype(np.float64)
        self._moments += columns @ columns.T
        self._images += len(lost)

    def estimate(self) -> Estimate:
        occupied, lost, counted = self._moments[0].tolist()
        share = lost / counted if counted else 0.0
        if self._images == self._total:
            return Estimate(share, share, share, self._images, self._total)
        if occupied < 2:
            return Estimate(share, 0, 1, self._images, self._total)
        residual = np.array([0, 1, -share])
        variance = residual @ self._moments @ residual / counted**2 * occupied / (occupied - 1)
        # With nothing to measure the spread by, assume that whole images are lost at a time.
        effective = min(share * (1 - share) / variance, counted) if variance > 1e-15 else occupied
        low, high = _wilson(share, effective / (1 - self._images / self._total))
        return Estimate(share, low, high, self._images, self._total)


def _wilson(share: float, count: float) -> tuple[float, float]:
    pull = _Z**2 / count
    center = (share + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return max(center - reach, 0.0), min(center + reach, 1.0)
