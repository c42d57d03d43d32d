"""Uniform draws of anchors, without listing the ones to draw from."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from inspector.core.arrays import Bools, Ints
from inspector.core.dice import Keys, mix


def choose(key: Keys, names: Ints, count: int) -> Ints | slice:
    """Positions of `count` of the distinct `names`, or of all if there are no more."""
    if len(names) <= count:
        return slice(None)
    return np.sort(mix(key, names).argpartition(count)[:count])


def choose_where(keys: Keys, total: int, count: int, accept: Callable[[Ints], Ints]) -> Ints:
    """`count` of the items that pass a test, or all of them if there are no more.

    `accept` takes distinct numbers below `total` and names those that pass. It sees a random
    handful, and more only if too few pass. No item is favoured, so the draw is uniform.
    """
    tries = count + count // 4 + 16
    while True:
        numbers = _distinct(keys[:1], total, tries) if tries < total else np.arange(total)
        names = accept(numbers)
        if len(names) >= count or tries >= total:
            return names[choose(keys[1:], names, count)]
        tries = int(tries * min(1.25 * (count + 16) / (len(names) + 1), 16))


def _distinct(key: Keys, total: int, tries: int) -> Ints:
    numbers = (mix(key, np.arange(tries)) % np.uint64(total)).view(np.int64)
    numbers.sort()
    fresh: Bools = np.ones(tries, bool)
    np.not_equal(numbers[1:], numbers[:-1], out=fresh[1:])
    return numbers[fresh]
