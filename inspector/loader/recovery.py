"""What a loader does when a batch cannot be made: name the image, or put another in its place."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeVar

import numpy as np

from inspector.common.errors import ImageError, InspectorError, SampleError, SkippedSample
from inspector.loader.pool import Pool, log
from inspector.pipeline.chunk import Chunk
from inspector.pipeline.pipeline import MAX_NUMBER, Pipeline
from inspector.structures.arrays import Ints
from inspector.structures.dice import Dice, sample_keys

T = TypeVar("T")
Unreadable = Literal["raise", "replace"]

_ATTEMPTS = 64
# A stand-in counts as a late appearance, so that it is not augmented like the image's own turn.
_APPEARANCES = 1_000_000, 1_999_999


@dataclass(frozen=True)
class Recovery:
    pipeline: Pipeline
    unreadable: Unreadable

    def __post_init__(self) -> None:
        if self.unreadable not in ("raise", "replace"):
            raise SampleError(f'`unreadable` is "raise" or "replace", not {self.unreadable!r}')

    def make(
        self, finish: Callable[[Chunk], T], index: Ints, copies: Ints, epoch: int, pool: Pool
    ) -> T:
        """Call `finish` on the samples' chunk. If allowed, `pool` replaces a bad sample."""
        try:
            return finish(self.pipeline.chunk(index, epoch, copies))
        except Exception as error:
            # Failures are rare, so the culprit is found afterwards, by making each sample alone.
            asked = list(zip(index.tolist(), copies.tolist(), strict=True))
            usable = [self._usable(*sample, epoch, pool) for sample in asked]
            if usable == asked:
                paths = ", ".join(self.pipeline.data.path(row) for row, _ in asked)
                raise _named(error, f"the batch of {paths}") from error
        index, copies = np.array(usable).T
        return finish(self.pipeline.chunk(index, epoch, copies))

    def _usable(self, index: int, copy: int, epoch: int, pool: Pool) -> tuple[int, int]:
        """The sample itself, or a stand-in that depends on nothing but that sample."""
        if (fault := self._fault(index, copy, epoch)) is None:
            return index, copy
        keys = sample_keys(self.pipeline.seed, epoch, np.array([index]), np.array([copy]))
        dice = Dice(keys, "stand-in")
        served = np.flatnonzero(np.isin(pool.index, self.pipeline.subset.served))
        members = served[dice.integers("member", 0, len(served) - 1, count=_ATTEMPTS)[0]]
        room = MAX_NUMBER // pool.variants[members]  # many tiles leave fewer copy numbers to each
        copies = pool.copies(members, dice.integers("appearance", *_APPEARANCES) % room)
        for other, other_copy in zip(pool.index[members].tolist(), copies.tolist(), strict=True):
            if self._fault(other, other_copy, epoch) is None:
                report = log.debug if isinstance(fault, SkippedSample) else log.warning
                report("%r takes the place of another: %r", self.pipeline.data.path(other), fault)
                return other, other_copy
        raise type(fault)(f"{fault}; {_ATTEMPTS} others, tried in its place, failed too")

    def _fault(self, index: int, copy: int, epoch: int) -> InspectorError | None:
        """Why this sample needs a stand-in. A failure that no stand-in may cover is raised."""
        try:
            self.pipeline.sample(index, epoch, copy)
        except Exception as error:
            replaceable = isinstance(error, ImageError) and self.unreadable == "replace"
            if isinstance(error, InspectorError) and (
                replaceable or isinstance(error, SkippedSample)
            ):
                return error
            raise _named(error, self.pipeline.data.path(index)) from error
        return None


def _named(error: Exception, where: str) -> InspectorError:
    if not isinstance(error, InspectorError):  # from a user's own step or encoder
        return SampleError(f"{where}: {type(error).__name__}: {error}")
    return type(error)(str(error) if where in str(error) else f"{where}: {error}")
