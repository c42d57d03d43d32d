"""Uniform draws of one scene's anchors, without listing the ones to draw from."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from inspector.structures.arrays import Array, Bools, Ints
from inspector.structures.dice import Dice
from inspector.targets.blocks import firsts

_HALF = np.uint64(32)


def choose(dice: Dice, items: Ints, count: int) -> Ints | slice:
    """Positions of `count` of the items, or of all if there are no more, whatever their order."""
    if len(items) <= count:
        return slice(None)
    return items.argsort()[_lowest(dice.bits("positives", len(items))[0], count)]


def choose_where(
    dice: Dice, total: int, count: int, test: Callable[[Ints], tuple[Ints, Bools]]
) -> Ints:
    """`count` of the items that pass a test, or all of them if there are no more.

    `test` takes distinct numbers below `total`, and gives those items and whether each passes. It
    sees a random handful, and more only if too few pass. No item is favoured on the way.
    """
    tries = count + count // 4 + 16
    while True:
        # The upper half of a draw picks an item, and the lower half is its place in the queue.
        draws = dice.bits("negatives", min(tries, total))[0]
        if tries < total:
            draws.sort()
            numbers = ((draws >> _HALF) * np.uint64(total) >> _HALF).view(np.int64)
            first = firsts(numbers)
            numbers, draws = numbers[first], draws[first]
        else:
            numbers = np.arange(total)
        items, passed = test(numbers)
        items = items[passed]
        if len(items) > count:
            return items[_lowest(draws[passed].astype(np.uint32), count)]
        if tries >= total:
            return items
        tries = int(tries * min(1.25 * (count + 16) / (len(items) + 1), 16))


def _lowest(values: Array, count: int) -> Ints:
    return values.argpartition(count)[:count]
