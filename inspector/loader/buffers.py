"""Reusing the memory of batches that nobody holds any more.

The system zeroes fresh pages on first touch, which takes longer than writing a picture to them.
"""

from __future__ import annotations

import math
import weakref
from collections import deque

import numpy as np
from numpy.typing import DTypeLike

from inspector.structures.arrays import Array

_HEADROOM = 1.25  # so that the next batch fits, if it is a little larger. Untouched pages are free.


class Buffers:
    """Gives arrays like `np.empty`. A block comes back when its last view or tensor is gone."""

    def __init__(self, spare: int) -> None:
        self._spare: deque[Array] = deque(maxlen=spare)  # its appends and pops are atomic

    def __reduce__(self) -> tuple[type[Buffers], tuple[int | None]]:
        return Buffers, (self._spare.maxlen,)  # a pickled loader does not carry old pixels

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        size = math.prod(shape) * np.dtype(dtype).itemsize
        try:
            block = self._spare.pop()
        except IndexError:
            block = None
        if block is None or len(block) < size:
            block = np.empty(int(size * _HEADROOM), np.uint8)
        # The memoryview makes `lent`, and not `block`, the base that all later views refer to.
        lent = np.frombuffer(block.data[:size], dtype)
        weakref.finalize(lent, _give_back, weakref.ref(self._spare), block).atexit = False
        return lent.reshape(shape)


def _give_back(spare: weakref.ref[deque[Array]], block: Array) -> None:
    if (blocks := spare()) is not None:
        blocks.append(block)
