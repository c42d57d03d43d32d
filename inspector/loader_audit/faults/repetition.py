"""Checks whether random augmentation repeats its draws in the next epoch or in another worker."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import numpy as np

from inspector.common.errors import InspectorError
from inspector.common.text import listed
from inspector.datasets import Dataset
from inspector.loader_audit.codes import Fault
from inspector.loader_audit.items.fetching import Feed, Fetched
from inspector.loader_audit.matching.geometry import Geometry
from inspector.loader_audit.matching.pairing import Placed
from inspector.registration.locating import Located
from inspector.structures import boxes
from inspector.structures.arrays import Bools, Floats

_DRAWS = "flip", "rotation", "crop", "crop", "scale"
# Two draws are equal within these: a flag, degrees, two shares of a side, and a log scale.
_TOLERANCES = np.array([0.5, 0.25, 0.004, 0.004, 0.004])
_MAX_AGAIN = 40  # samples that are read a second time
_MIN_PAIRS = 12  # pairs before a verdict; one pair in this many may differ
_CHANCE = 1e-4  # a repeat is reported if chance would give it less often than this
# With more items per image, or fewer distinct images per sample, the dataset lists fixed copies.
_MANY_ITEMS, _FEW_IMAGES = 1.5, 0.75
_EPOCHS = (
    "when read again for the next epoch. The generator is seeded alike each time; let its seed"
    " depend on the epoch too"
)
_WORKERS = (
    "in two workers. Each worker starts from a copy of one generator; give it a seed of its own"
    " in `worker_init_fn`"
)
_MIN_SAMPLES = 4  # fewer cannot show which values are random
_RANDOM_SPREAD = 1.9  # tolerances that a random draw spans; a flip spans just two
_MIN_CHANCE = 0.1  # the least chance of an equal draw, so that no single pair decides
_MAX_DIFFERING = 2  # once every draw has differed more often, nothing repeats
_CENTRED = 3  # px of the source within which a sample is centred on an object
# A crop or a scale is random if this share of the samples lie this many tolerances from the median
# for their image size.
_CLEAR_GAP, _VARYING_SHARE = 3, 0.2


class Draw(NamedTuple):
    """The random values that a loader seems to have drawn for one sample's largest image."""

    image: int
    values: Floats  # in the order of `_DRAWS`; 0 where a fixed rule would give the value
    on_object: bool  # whether the sample is centred on an object


Pairs = Generator[tuple[Draw | None, Draw | None]]


@dataclass
class Repetition:
    """Reads samples again and compares their draws. `place` finds the sources of such a sample."""

    feed: Feed
    fetched: Sequence[Fetched]
    samples: Sequence[Placed]
    place: Callable[[Fetched], Located]
    _draws: dict[int, Draw | None] = field(default_factory=dict)  # by a picture's checksum

    def faults(self) -> list[Fault]:
        if len(self.samples) < _MIN_SAMPLES or self._lists_copies():
            return []
        self._draws = dict.fromkeys(one.served.checksum for one in self.fetched)
        for placed in self.samples:
            self._draws[placed.served.checksum] = _draw(placed.data, placed.located, placed.size)
        trial = _Trial(self.samples[0].data, [*filter(None, self._draws.values())])
        if not trial.drawn.any():
            return []
        for pairs, when in self._experiments():
            with closing(pairs):
                names, count = trial.repeated(pairs)
            if names:
                message = f"In {count} trials, a sample got the same {listed(names)} {when}."
                shown = dict.fromkeys((placed.number for placed in self.samples), 1.0)
                return [Fault("repeated-augmentation", message, shown)]
        return []

    def _experiments(self) -> Iterator[tuple[Pairs, str]]:
        feed = self.feed
        workers = getattr(feed.samples, "num_workers", 0)
        has_workers = isinstance(workers, int) and workers >= 2
        indices = list(range(min(feed.dataset_length, _MAX_AGAIN)))
        # Two workers take turns, so asking for an item four times gives it to each worker twice.
        if indices and (fourfold := feed.with_order(np.repeat(indices, 4).tolist())):
            if has_workers:
                yield self._forgiving(self._side_by_side(fourfold)), _WORKERS
            if in_order := feed.with_order(indices):
                yield self._forgiving(self._twice(in_order)), _EPOCHS
            return
        if has_workers:
            yield self._neighbouring_batches(workers), _WORKERS
        if feed.can_vary:
            yield self._again(feed, self.fetched), _EPOCHS

    def _again(self, feed: Feed, first: Sequence[Fetched]) -> Pairs:
        by_index = feed.length is not None and all(one.number == one.item for one in first)
        start, first = feed.epoch, first[:_MAX_AGAIN]
        try:
            # With few samples and only a flip, it takes several epochs to be sure.
            for later in range(1, 1 + _MAX_AGAIN // len(first)):
                feed.set_epoch(start + later)
                second = feed.at(one.number for one in first) if by_index else feed.stream()
                for before, after in zip(first, second, strict=False):
                    yield self._draw_of(before), self._draw_of(after)
        finally:
            feed.set_epoch(start)

    def _twice(self, feed: Feed) -> Pairs:
        yield from self._again(feed, feed.take(_MAX_AGAIN))

    def _side_by_side(self, fourfold: Feed) -> Pairs:
        """Pair the draws that two workers make for the same item.

        An item that is seeded by its index is the same every time, so it is skipped.
        """
        stream, unchanged = fourfold.stream(), 0
        while len(four := list(islice(stream, 4))) == 4 and unchanged < _MIN_PAIRS:
            one, other, later = map(self._draw_of, four[:3])
            if one and later and not _equal(one.values, later.values).all():
                unchanged = 0
                yield one, other
            else:
                unchanged += 1

    def _neighbouring_batches(self, workers: int) -> Pairs:
        """Pair the first two batches of each round, whose workers have drawn equally often."""
        batches = defaultdict(list)
        for one in self.fetched:
            batches[one.item].append(self._draw_of(one))
        for item in range(0, len(batches), workers):
            yield from zip(batches[item], batches[item + 1], strict=False)

    def _forgiving(self, pairs: Pairs) -> Pairs:
        """End the pairs quietly on an error, as a collate function may refuse a batch of one."""
        with suppress(InspectorError):
            yield from pairs

    def _draw_of(self, one: Fetched) -> Draw | None:
        if (key := one.served.checksum) not in self._draws:
            self._draws[key] = _draw(self.samples[0].data, self.place(one), one.served.size)
        return self._draws[key]

    def _lists_copies(self) -> bool:
        """Whether the dataset lists tiles or mirrored copies as items, which never change."""
        feed, samples = self.feed, self.samples
        if feed.pipeline:
            return bool(feed.pipeline.variants().max() > 1)
        splits = samples[0].data.images["split"]
        seen = splits.iloc[[part.image for placed in samples for part in placed.parts]]
        if length := feed.length or feed.dataset_length:
            return bool(length > _MANY_ITEMS * splits.isin(seen).sum())
        singles = [placed.parts[0].image for placed in samples if len(placed.parts) == 1]
        return len(set(singles)) < _FEW_IMAGES * len(singles)


class _Trial:
    """Works out which of a loader's draws are random, and tests pairs of samples for repeats."""

    def __init__(self, data: Dataset, draws: list[Draw]) -> None:
        self.values = np.array([draw.values for draw in draws])
        self.drawn = np.ptp(self.values, axis=0) > _RANDOM_SPREAD * _TOLERANCES
        # A fixed rule gives the same crop and scale to all images of one size.
        by_size = defaultdict(list)
        for draw in draws:
            by_size[tuple(data.sizes[draw.image])].append(draw.values)
        alike = [
            draws_of_size - np.median(draws_of_size, axis=0)
            for draws_of_size in by_size.values()
            if len(draws_of_size) > 1
        ]
        apart = np.abs(np.concatenate([np.empty((0, len(_DRAWS))), *alike]))
        varies = (apart > _CLEAR_GAP * _TOLERANCES).sum(axis=0) >= max(
            2, _VARYING_SHARE * len(apart)
        )
        varies[2:4] |= not alike and (self.values[:, 2:4] != 0).any(axis=1).mean() > 0.5
        # A crop around each object, as for a top-down pose model, is a fixed rule too.
        self.drawn[2:] &= varies[2:] & (np.mean([draw.on_object for draw in draws]) < 0.5)

    def repeated(self, pairs: Pairs) -> tuple[list[str], int]:
        """Return the names of the draws that repeat, and the number of pairs that were compared."""
        differing, chance, count = np.zeros(len(_DRAWS)), np.ones(len(_DRAWS)), 0
        sure = np.zeros(len(_DRAWS), bool)
        for one, other in pairs:
            if one and other:
                same, count = _equal(one.values, other.values), count + 1
                usual = np.mean(_equal(self.values, one.values), axis=0).clip(_MIN_CHANCE)
                differing, chance = differing + ~same, chance * np.where(same, usual, 1)
                sure = self.drawn & (differing <= count // _MIN_PAIRS) & (chance < _CHANCE)
                if (differing[self.drawn] > _MAX_DIFFERING).all() or (
                    count >= _MIN_PAIRS and sure.any()
                ):
                    break
        return list(dict.fromkeys(np.array(_DRAWS)[sure].tolist())), count


def _equal(one: Floats, other: Floats) -> Bools:
    equal: Bools = np.abs(one - other) <= _TOLERANCES
    return equal


def _draw(data: Dataset, located: Located, canvas: Floats) -> Draw | None:
    if not located.parts:
        return None
    part = max(located.parts, key=lambda part: part.alignment.shown.sum())
    geometry = Geometry.of(part, data.sizes[part.image].astype(float), canvas)
    near = 2 + 0.004 * canvas
    ends = np.abs(geometry.extent.reshape(2, 2) - [[0, 0], canvas]) < near
    by_rule = ends.any(axis=0) | (np.abs(geometry.shift * canvas) < near)
    middles = boxes.centers(data.boxes[data.rows_of(np.array([part.image]))[0]])
    middle = np.linalg.solve(part.alignment.matrix, [*(canvas / 2), 1])
    on_object = (np.abs(middles - middle[:2] / middle[2]) < _CENTRED).all(axis=1).any()
    shift = np.where(by_rule, 0, np.abs(geometry.shift))  # a flip changes only the sign
    rotation = (geometry.rotation + 45) % 90 - 45  # some loaders lay every portrait on its side
    values = np.array([geometry.mirrored, rotation, *shift, np.log(geometry.scale)])
    return Draw(part.image, values, bool(on_object))
