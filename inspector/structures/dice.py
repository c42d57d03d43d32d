"""Random draws as pure functions of a sample's identity.

Nothing here has state. A draw is a hash of (seed, epoch, index, copy), the step's id and the
draw's name, so no draw can disturb another and a whole chunk is drawn in a few NumPy calls.
"""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from inspector.structures.arrays import Bools, Floats, Ints

Keys = NDArray[np.uint64]

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_ODD = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_SHIFTS = np.uint64(30), np.uint64(27), np.uint64(31)


def mix(keys: Keys, salt: ArrayLike) -> Keys:
    """New keys from keys and whole numbers (broadcast), by SplitMix64's finaliser."""
    state = (keys ^ np.asarray(salt).astype(np.uint64)) + _GOLDEN
    state = (state ^ (state >> _SHIFTS[0])) * _ODD[0]
    state = (state ^ (state >> _SHIFTS[1])) * _ODD[1]
    mixed: Keys = state ^ (state >> _SHIFTS[2])
    return mixed


def unit_interval(keys: Keys) -> Floats:
    """The keys' top 53 bits as uniforms in [0, 1)."""
    return (keys >> np.uint64(11)) * 2.0**-53


@lru_cache(maxsize=4096)
def _digest(name: str) -> np.uint64:
    return np.uint64(int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8).digest()))


def sample_keys(seed: int, epoch: int, indices: Ints, copies: Ints) -> Keys:
    return mix(mix(np.full(len(indices), _digest(f"{seed}/{epoch}")), indices), copies)


@dataclass(frozen=True)
class Dice:
    """The draws of one step or encoder, for each of S samples.

    Every method takes a name of the caller's choice, and the same name gives the same draw. The
    result is (S,), or (S, count) when `count` is given.
    """

    keys: Keys
    owner: str

    def bits(self, name: str, count: int | None = None) -> Keys:
        keys = mix(self.keys, _digest(f"{self.owner}/{name}"))
        return keys if count is None else mix(keys[:, None], np.arange(count))

    def uniform(
        self, name: str, low: ArrayLike = 0.0, high: ArrayLike = 1.0, count: int | None = None
    ) -> Floats:
        values: Floats = np.add(low, unit_interval(self.bits(name, count)) * np.subtract(high, low))
        return values

    def integers(
        self, name: str, low: ArrayLike, high: ArrayLike, count: int | None = None
    ) -> Ints:
        """Whole numbers from `low` to `high`, both included."""
        span = np.subtract(high, low) + 1
        values: Ints = np.add(low, (unit_interval(self.bits(name, count)) * span).astype(np.int64))
        return values

    def normal(self, name: str, count: int | None = None) -> Floats:
        """Standard normal values, by the Box-Muller transform."""
        radius = np.sqrt(-2 * np.log1p(-self.uniform(f"{name} radius", count=count)))
        values: Floats = radius * np.cos(self.uniform(f"{name} angle", 0, 2 * np.pi, count))
        return values

    def chance(self, name: str, p: float) -> Bools:
        return unit_interval(self.bits(name)) < p
