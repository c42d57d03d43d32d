"""Working out which samples each batch of an epoch holds. No pixel is read."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from inspector.common.errors import RecipeError, SampleError
from inspector.components.epoch_order import aspects, order_dice, permutation
from inspector.loader.pool import Pool, in_chunks, log
from inspector.pipeline.pipeline import Pipeline
from inspector.pipeline.recipe.order import Order
from inspector.pipeline.scanning import unbatched
from inspector.pipeline.splits import weighted_sources
from inspector.structures.arrays import Bools, Ints, expand, offsets_of
from inspector.structures.dice import Dice, sample_keys

_ASPECT_GROUPS_AN_OCTAVE = 3  # tells 1:1, 4:3 and 3:2 apart


@dataclass(frozen=True)
class Plan:
    """One rank's epoch. `plan[step]` is that batch's indices and copies."""

    index: Ints
    copy: Ints
    bounds: Ints  # (batches + 1,)

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __getitem__(self, step: int) -> tuple[Ints, Ints]:
        span = slice(self.bounds[step], self.bounds[step + 1])
        return self.index[span], self.copy[span]


class Sampler:
    """Every rank works out the whole epoch and takes its share, so ranks need not talk."""

    def __init__(
        self,
        pipeline: Pipeline,
        order: Order,
        rank: int = 0,
        ranks: int = 1,
        *,
        quiet: bool = False,
    ) -> None:
        self.pipeline, self.order, self.rank, self.ranks = pipeline, order, rank, ranks
        self._quiet = quiet
        self._pools: dict[tuple[bool, ...], Pool] = {}
        self._latest: tuple[int, Plan] | None = None
        if order.mixes:
            self._source, self.weights = weighted_sources(pipeline.data, order)

    def pool(self, epoch: int) -> Pool:
        running = tuple(step.runs_in(epoch) for step in self.pipeline.recipe.steps)
        if running not in self._pools:
            self._pools[running] = Pool.of(self.pipeline, epoch)
        return self._pools[running]

    def plan(self, epoch: int) -> Plan:
        latest = self._latest
        if latest is None or latest[0] != epoch:
            latest = self._latest = epoch, self._planned(epoch)
        return latest[1]

    def _planned(self, epoch: int) -> Plan:
        order, pool = self.order, self.pool(epoch)
        if order.fail_below_one_batch and len(pool) < order.batch_size:
            raise SampleError(
                f"{len(pool)} samples are less than a batch of {order.batch_size} (M4)"
            )
        appeared = np.zeros(len(pool), np.int64)
        passes = [self._pass(pool, epoch, number, appeared) for number in range(order.passes)]
        index, copy, sizes = map(np.concatenate, zip(*passes, strict=True))
        if not len(sizes) and not order.evaluation and not self._quiet:
            emptied = order.skip_empty and not len(pool) and len(self.pipeline.subset.usable)
            why = ": `skip_empty` left out every image; coverage says what became of the objects"
            message = "%d samples give this rank no batch of %d%s"
            log.warning(message, len(pool), order.batch_size, why if emptied else "")
        return Plan(index, copy, offsets_of(sizes))

    def _pass(self, pool: Pool, epoch: int, number: int, appeared: Ints) -> tuple[Ints, Ints, Ints]:
        """This rank's indices, copies and batch sizes in one pass over the pool.

        `appeared` counts how often each member has been served by any rank, and is updated.
        """
        count = len(pool) if self.order.shuffles or self.order.mixes else 0
        dice = order_dice(self.pipeline.seed, epoch, count, number)
        members = self._sequence(pool, dice, epoch * self.order.passes + number)
        if self.order.sort_by_aspect:
            members = self._by_aspect(pool, members, epoch)
        copies = pool.copies(members, _count_appearances(members, appeared))
        if self.order.omit_skipped:
            wanted = ~self._skipped(pool.index[members], copies, epoch)
            members, copies = members[wanted], copies[wanted]
        if missing := self._shortfall(len(members)):
            again = np.resize(members, missing)
            members = np.append(members, again)
            copies = np.append(copies, pool.copies(again, _count_appearances(again, appeared)))

        positions, sizes = self._share(len(members))
        if self.order.group_by_aspect:
            positions = positions[self._grouped(pool.index[members[positions]], sizes, dice)]
        return pool.index[members[positions]], copies[positions], sizes

    def _sequence(self, pool: Pool, dice: Dice, passes_before: int) -> Ints:
        """One pass of all ranks together, as members of the pool."""
        if self.order.mixes:
            drawn = self._mixed(pool, dice)
            return drawn if self.order.shuffles else np.sort(drawn)
        if not self.order.shuffles:
            return np.arange(len(pool))
        if self.order.lanenet_shuffle and self.ranks > 1:
            return _shuffled_again_and_again(len(pool), self.pipeline.seed, passes_before)
        return permutation(dice)

    def _by_aspect(self, pool: Pool, members: Ints, epoch: int) -> Ints:
        """Sort the members by aspect ratio, unless the steps give them all one shape anyway."""
        pipeline, ordered = self.pipeline, np.sort(members)
        ordered = ordered[aspects(pipeline.data.sizes[pool.index[ordered]]).argsort(kind="stable")]
        ends = np.append(ordered[:1], ordered[-1:])
        index, copy = pool.index[ends], pool.variant[ends]
        keys = sample_keys(pipeline.seed, epoch, index, copy)
        runner = pipeline.runner(epoch, batched=False)
        sizes = runner.run(index, copy, keys, len(pipeline.recipe.steps)).size
        return members if (sizes == sizes[:1]).all() and self.order.shuffles else ordered

    def _mixed(self, pool: Pool, dice: Dice) -> Ints:
        if not len(pool):
            return np.arange(0)
        source = self._source[pool.index]
        counts = np.bincount(source, minlength=len(self.weights))
        weights = np.ones(len(counts)) if self.order.ignore_weights else self.weights * (counts > 0)
        if not weights.any():
            raise RecipeError("order: no source has both images to serve and a weight above 0")
        edges = np.cumsum(weights)
        drawn = np.searchsorted(edges / edges[-1], dice.uniform("source"), side="right")
        places = offsets_of(counts)[drawn] + dice.integers("image", 0, counts[drawn] - 1)
        members: Ints = np.argsort(source, kind="stable")[places[counts[drawn] > 0]]
        return members

    def _skipped(self, index: Ints, copies: Ints, epoch: int) -> Bools:
        skipped = np.zeros(len(index), bool)
        for part in in_chunks(len(index)):
            start = part.start
            for chunk in unbatched(self.pipeline, index[part], epoch, copies[part]):
                for assignment in chunk.assignments.values():
                    skipped[start:][list(assignment.skipped)] = True
                start += len(chunk)
        return skipped

    @property
    def _sharded(self) -> bool:
        return self.order.shuffles or not self.order.shard_only_shuffled

    def _shortfall(self, count: int) -> int:
        """How many samples must come twice for every rank to fill as many batches as the first."""
        order = self.order
        if order.evaluation or order.drops_last or order.sharding == "runs" or not self._sharded:
            return 0
        return max(_ceil(count, self.ranks * order.batch_size) * self.ranks - count, 0)

    def _share(self, count: int) -> tuple[Ints, Ints]:
        """This rank's places in a pass of `count` samples, and the sizes of its batches."""
        order, size = self.order, self.order.batch_size
        rank, ranks = (self.rank, self.ranks) if self._sharded else (0, 1)
        least = count // ranks
        if order.sharding == "interleaved":
            positions, most = np.arange(rank, count, ranks), _ceil(count, ranks)
        else:
            takes_rest = order.evaluation and rank == ranks - 1
            positions, most = (
                np.arange(rank * least, count if takes_rest else (rank + 1) * least),
                least,
            )
        if order.evaluation:
            least = most = len(positions)
        if order.drops_last:
            return positions[: least // size * size], np.full(least // size, size)
        sizes = np.minimum(len(positions) - size * np.arange(_ceil(most, size)), size)
        if len(sizes) and sizes[-1] == 0:  # one sample short of its peers' last batch
            sizes[-2:] = size - size // 2, size // 2
        return positions, sizes

    def _grouped(self, index: Ints, sizes: Ints, dice: Dice) -> Ints:
        """A new order in which the full batches each hold images of about one aspect ratio."""
        size = self.order.batch_size
        full = int((sizes == size).sum())
        width, height = self.pipeline.data.sizes[index[: full * size]].T
        group = np.rint(np.log2(width / height) * _ASPECT_GROUPS_AN_OCTAVE)
        batches = np.argsort(group, kind="stable").reshape(full, size)
        if self.order.shuffles:  # alike on all ranks, so that none waits for a larger canvas
            batches = batches[np.argsort(dice.bits("batch")[:full], kind="stable")]
        return np.append(batches, np.arange(full * size, len(index)))


def _ceil(count: int, size: int) -> int:
    return -(-count // size)


def _count_appearances(members: Ints, appeared: Ints) -> Ints:
    """How often each has come before. `appeared` holds the counts so far, and is updated."""
    counts = np.bincount(members, minlength=len(appeared))
    earlier = appeared[members]
    earlier[np.argsort(members, kind="stable")] += expand(counts)[1]
    appeared += counts
    return earlier


def _shuffled_again_and_again(count: int, seed: int, epoch: int) -> Ints:
    """PaddleSeg shuffles one list in place: once at the start, then before each epoch."""
    members, generator = np.arange(count), np.random.RandomState()
    for number in (0, *range(epoch + 1)):
        generator.seed((seed + number) % 2**32)
        generator.shuffle(members)
    return members
