"""Serving a pipeline's batches to a training loop."""

from __future__ import annotations

from collections.abc import Generator, Iterator, Mapping
from contextlib import closing
from copy import copy as shallow_copy
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import msgspec

from inspector.common.arguments import require, switch, whole
from inspector.common.errors import SampleError
from inspector.components.encoder import Output
from inspector.links import DEFAULT_PORT, link
from inspector.loader.buffers import Buffers
from inspector.loader.pool import log_subset, recent_pictures
from inspector.loader.recovery import Recovery, Unreadable
from inspector.loader.sampler import Plan, Sampler
from inspector.loader.workers import prefetched
from inspector.pipeline.batching import Batch, collate
from inspector.pipeline.chunk import Chunk
from inspector.pipeline.outputs import exact_outputs
from inspector.pipeline.pipeline import Pipeline, require_pipeline
from inspector.pipeline.recipe.order import MAX_BATCH
from inspector.pipeline.recipe.parsing import nearest
from inspector.pipeline.splits import digest

_MAX_WORKERS = 256
_MAX_EPOCH = 1_000_000
_STATE_VERSION = 1


class Position(NamedTuple):
    epoch: int
    step: int


class Loader:
    """Serves batches in the recipe's order, the same for any number of workers and in any process.

    Args:
        pipeline: The dataset, recipe and seed from which the samples are made.
        batch_size: The samples in each of this rank's batches. By default the recipe's `order`
            decides, whose own default is 8.
        shuffle: Whether each epoch has a new order. By default the recipe decides, and shuffles.
        workers: The threads that make batches ahead. With 0, the calling thread does all the work.
        rank: This process's number in distributed training, from 0.
        world_size: The number of processes in distributed training.
        drop_last: Whether to leave out a short last batch. By default the recipe decides, and keeps
            it.
        unreadable: "raise", or "replace" to log an image that cannot be read and serve another.

    Example:
        loader = inspector.Loader(inspector.Pipeline(data, "yolo11"), batch_size=16)
        batch = next(iter(loader))
    """

    def __init__(
        self,
        pipeline: Pipeline,
        batch_size: int | None = None,
        shuffle: bool | None = None,
        workers: int = 2,
        rank: int = 0,
        world_size: int = 1,
        *,
        drop_last: bool | None = None,
        unreadable: Unreadable = "raise",
    ) -> None:
        require_pipeline(pipeline)
        self.workers = whole("workers", workers, 0, _MAX_WORKERS)
        self.world_size = whole("world_size", world_size, 1, 2**20)
        self.rank = whole("rank", rank, 0, world_size - 1)
        given: dict[str, Any] = {
            name: switch(name, value)
            for name, value in (("shuffle", shuffle), ("drop_last", drop_last))
            if value is not None
        }
        if batch_size is not None:
            given["batch_size"] = whole("batch_size", batch_size, 1, MAX_BATCH)
        if drop_last and pipeline.recipe.order.evaluation:
            raise SampleError("this recipe evaluates each image once, so it takes no `drop_last`")
        self.order = msgspec.structs.replace(pipeline.recipe.order, **given)
        self.batch_size = self.order.batch_size
        self.position = Position(0, 0)  # of the batch that comes next
        self._buffers = Buffers(spare=self.workers + 2)
        self._bind(pipeline, unreadable)
        self.resuming = False  # a saved state was loaded, and its epoch has not gone on yet
        self._before_peek: tuple[Position, bool] | None = None  # while a pass has given one batch

    def __len__(self) -> int:
        """The number of batches that this rank gets in the current epoch."""
        if self.order.mixes and self.order.ignore_weights:
            return len(self._schedule.weights)
        return len(self.plan(self.position.epoch))

    def __iter__(self) -> Iterator[Batch]:
        return self.epoch()

    def epoch(self, epoch: int | None = None) -> Generator[Batch, None, None]:
        """Yield the batches of `epoch`, or of the next epoch if none is given.

        Right after `load_state_dict`, the saved epoch goes on from where it was. A pass that is
        given up after its first batch, as in `next(iter(loader))`, changes no later pass.
        """
        self._undo_peek()
        current, step = self.position
        chosen = current + (step > 0 and not self.resuming) if epoch is None else epoch
        start = step if self.resuming and chosen == current else 0
        return self._serve(self.plan(chosen), Position(int(chosen), start), named=epoch is not None)

    def tuples(self, *keys: str, epoch: int | None = None) -> Iterator[tuple[Any, ...]]:
        """Like `epoch`, but each batch is a tuple of the arrays named in `keys`, or of all."""
        known = self.pipeline.outputs
        for key in keys:
            require(key, str, "each key as an argument of its own")
            if key not in known:
                raise SampleError(f"a batch has no {key!r}; {nearest(key, known)}")
        return (tuple(batch[key] for key in keys or known) for batch in self.epoch(epoch))

    def plan(self, epoch: int) -> Plan:
        """List the samples of an epoch's batches, without reading any pixel.

        Example:
            indices, copies = loader.plan(0)[step]
        """
        return self._schedule.plan(whole("the epoch", epoch, 0, _MAX_EPOCH))

    def batch(self, epoch: int, step: int) -> Batch:
        """The batch that this rank gets at that step, counted from 0 in each epoch."""
        return self._make(epoch, self.plan(epoch), self._checked_step(epoch, step))

    def link(self, epoch: int, step: int, port: int = DEFAULT_PORT) -> str:
        """The address at which the app shows that batch."""
        self._checked_step(epoch, step)
        pipeline, recipe = self.pipeline, self.pipeline.recipe
        if self.order.drop_last != recipe.order.drop_last:  # a link has no field of its own for it
            order = (recipe.to_dict().get("order") or {}) | {"drop_last": self.order.drop_last}
            pipeline = pipeline.with_recipe(recipe.replace(order=order))
        address = link(
            pipeline,
            "loader",
            port,
            epoch=epoch,
            step=step,
            batch_size=self.batch_size,
            shuffle=self.order.shuffles,
            rank=self.rank,
            world_size=self.world_size,
            unreadable=self._recovery.unreadable,
        )
        if address is None:
            raise SampleError("the app cannot open a selection or a dataset that is only in memory")
        return address

    @cached_property
    def outputs(self) -> dict[str, Output]:
        """A batch's keys, with their dtypes and shapes. None stands for a size that varies."""
        size = self.batch_size if self.order.drops_last or self.batch_size == 1 else None
        return {
            key: replace(
                output, shape=(None, *output.shape[1:]) if output.owners else (size, *output.shape)
            )
            for key, output in exact_outputs(self.pipeline).items()
        }

    def state_dict(self) -> dict[str, Any]:
        """Where the loader stands, as plain JSON values. One rank's state serves all ranks."""
        return self._identity() | {"images": self._images()} | self.position._asdict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Resume from a saved state. Raises InspectorError if it was saved for other batches."""
        identity = self._identity()
        if not isinstance(state, Mapping) or {*identity, *Position._fields} - set(state):
            raise SampleError("that is not a state that a loader's `state_dict` gave")
        earlier = self.pipeline.recipe.trainer.earlier_recipe(self.pipeline.recipe)
        if earlier and state["recipe"] == earlier.fingerprint != identity["recipe"]:
            note = "The saved state is from an earlier form of this preset, which goes on."
            pipeline = self.pipeline.with_recipe(earlier.replace(notes=[note]))
            resumed = shallow_copy(self)  # so that a refused state changes nothing
            resumed._bind(pipeline, self._recovery.unreadable)
            resumed.load_state_dict(state)
            vars(self).update(vars(resumed))
            return
        for key, now in identity.items():
            if state[key] != now:
                values = "" if isinstance(now, str) else f", from {state[key]!r} to {now!r}"
                raise SampleError(f"cannot resume: the {key} has changed{values}")
        if state.get("images") != self._images():
            raise SampleError(self._other_images(state.get("images")))
        epoch = whole("the saved epoch", state["epoch"], 0, _MAX_EPOCH)
        self.position = Position(epoch, whole("the saved step", state["step"], 0, 2**62))
        self.resuming, self._before_peek = True, None

    def _bind(self, pipeline: Pipeline, unreadable: Unreadable) -> None:
        self.pipeline = pipeline
        self._schedule = Sampler(pipeline, self.order, self.rank, self.world_size)
        log_subset(pipeline)
        self._recovery = Recovery(pipeline, unreadable)
        self._recent = recent_pictures(pipeline, (self.workers + 1) * self.batch_size)

    def _checked_step(self, epoch: int, step: int) -> int:
        if not (steps := len(self.plan(epoch))):
            raise SampleError(f"epoch {epoch} has no batches")
        return whole("the step", step, 0, steps - 1)

    def _identity(self) -> dict[str, Any]:
        return {
            "version": _STATE_VERSION,
            "recipe": self.pipeline.recipe.fingerprint,
            "dataset": self.pipeline.data.fingerprint,
            "seed": self.pipeline.seed,
            "batch_size": self.batch_size,
            "shuffle": self.order.shuffles,
            "drop_last": self.order.drops_last,
            "world_size": self.world_size,
        }

    def _images(self) -> list[str | None] | None:
        """Hashes of the images that an epoch holds and that a mosaic borrows.

        Returns None if both are simply every image that has a size.
        """
        data, subset = self.pipeline.data, self.pipeline.subset
        borrowed = subset.served if self.pipeline.recipe.borrows else subset.usable
        digests = [digest(data, subset.usable), digest(data, borrowed)]
        return digests if any(digests) else None

    def _other_images(self, saved: object) -> str:
        message = "cannot resume: the saved epoch held other images, so its batches would differ."
        message += f" This loader's: {self.pipeline.subset.note}"
        if saved is None:
            message += ' The saved one took every image of every split, as `splits="all"` does.'
        return f"{message} To go on with these, start an epoch with `loader.epoch(n)`"

    def _serve(self, plan: Plan, first: Position, named: bool) -> Generator[Batch, None, None]:
        epoch, start = first
        self._undo_peek()
        before = self._before_peek = self.position, self.resuming
        self.position, self.resuming = first, False
        steps = range(start, len(plan))
        batches = prefetched(lambda step: self._make(epoch, plan, step), steps, self.workers)
        try:
            with closing(batches):
                for served, batch in enumerate(batches, start + 1):
                    self.position = Position(epoch, served)
                    yield batch
                    self._before_peek = None
            self.position, self._before_peek = Position(epoch + 1, 0), None
        finally:
            if self._recent:
                self._recent.clear()
            # A caller who named the epoch may want to save this place. The next pass undoes it.
            if self._before_peek is before and not named:
                self._undo_peek()

    def _undo_peek(self) -> None:
        if self._before_peek:
            (self.position, self.resuming), self._before_peek = self._before_peek, None

    def _make(self, epoch: int, plan: Plan, step: int) -> Batch:
        def finish(chunk: Chunk) -> Batch:
            chunk.recent = self._recent or chunk.recent
            return collate(chunk, self.pipeline.outputs, self._buffers.empty)

        return self._recovery.make(finish, *plan[step], epoch, self._schedule.pool(epoch))
