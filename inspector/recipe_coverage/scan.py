"""The scan: every object's fate, from the loader's own draws and assignment, with no pixels."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass, fields

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from inspector.common.arguments import whole
from inspector.common.errors import InspectorError
from inspector.common.parallel import Progress, map_chunks, require_callbacks
from inspector.datasets import Dataset
from inspector.pipeline import Pipeline, Recipe
from inspector.pipeline.fates import LOST, fate_table
from inspector.pipeline.pipeline import MAX_NUMBER, require_pipeline
from inspector.pipeline.scanning import chunks_of
from inspector.recipe_coverage.appearances import appearances
from inspector.steps.tile import Tile
from inspector.structures.arrays import Bools, Ints, expand
from inspector.structures.assignment import Fate
from inspector.structures.dice import Keys, sample_keys

MAX_TABLE_EPOCHS = 1000  # in one table of appearances
MAX_APPEARANCES = 100_000_000  # that are scanned; a row of the table takes about 80 bytes

OBJECTS_A_CHUNK = 16_384
_IMAGE_WEIGHT = 2  # an image counts as this many objects, which bounds chunks of empty ones too
_FIRST_ROUND = 256  # images, so that the first estimate comes at once


class TooMuchToScan(InspectorError):
    """A scan would pass `MAX_APPEARANCES`."""


@dataclass(frozen=True)
class Estimate:
    """The share of the appearances in view that are lost, in the images scanned so far."""

    share: float
    images: int
    total: int

    @property
    def exact(self) -> bool:
        return self.images == self.total

    def __str__(self) -> str:
        so_far = "" if self.exact else f" in the first {self.images:,} of {self.total:,} images"
        return f"{self.share:.2%} lost{so_far}"


@dataclass(frozen=True)
class Samples:
    """S samples of epochs that run the same steps. Each stands for `times` equal ones."""

    index: Ints
    copy: Ints
    epoch: Ints
    keys: Keys
    times: Ints

    def __len__(self) -> int:
        return len(self.index)

    @classmethod
    def of(cls, seed: int, epoch: int, index: Ints, copy: Ints) -> Samples:
        keys = sample_keys(seed, epoch, index, copy)
        return cls(index, copy, np.full_like(index, epoch), keys, np.ones_like(index))

    @classmethod
    def concat(cls, parts: list[Samples]) -> Samples:
        names = (column.name for column in fields(cls))
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))

    def take(self, chosen: Ints | Bools | slice) -> Samples:
        return Samples(*(column[chosen] for column in vars(self).values()))


def coverage(
    pipeline: Pipeline,
    epochs: int = 1,
    *,
    first_epoch: int = 0,
    images: ArrayLike | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
    on_estimate: Callable[[Estimate], None] | None = None,
) -> pd.DataFrame:
    """What becomes of every object: a row for each of its appearances and each encoder.

    Every image is taken once an epoch, with all its tiles or mirrored copies, as a batch of one.
    Rows go by encoder, epoch, sample and copy. `Summary` turns them into totals and breakdowns.

    Args:
        first_epoch: Where the scan starts, for steps that run only in some epochs.
        images: Only these rows of `data.images`, with the draws that they have in the whole.
        executor: Where the chunks of images run; by default, on threads here.
        progress: Called with the number of samples done and their total.
        on_estimate: Called with the lost share so far. Images come in random order, and the last
            call is exact.

    Example:
        inspector.coverage(pipeline, epochs=3).query("fate == 'displaced'")
    """
    require_pipeline(pipeline)
    require_callbacks(progress=progress, on_estimate=on_estimate)
    epochs = whole("epochs", epochs, 1, MAX_TABLE_EPOCHS)
    first_epoch = whole("first_epoch", first_epoch, 0, MAX_NUMBER)
    order = shuffled(pipeline, None if images is None else _rows(pipeline, images))
    objects = _objects_of(pipeline.data)
    all_objects = int(objects[order].sum())
    require_within_limit(all_objects * epochs)
    rounds = list(_rounds(pipeline, order, range(first_epoch, first_epoch + epochs)))
    chunks = [chunk for _, round_chunks in rounds for chunk in round_chunks]
    done, total = 0, sum(len(chunk) for chunk in chunks)
    rows = reached = lost = in_view = scanned = 0
    tables = [fate_table(pipeline.chunk([], batched=False))]
    encoders = len(tables[0]["encoder"].cat.categories)
    with closing(map_chunks(fates_of, pipeline, chunks, executor)) as results:
        for group, round_chunks in rounds:
            parts = []
            for chunk in round_chunks:
                parts.append(next(results))
                done += len(chunk)
                if progress:
                    progress(done, total)
            tables.append(pd.concat(parts))
            rows += len(tables[-1]) // encoders
            # Mosaics and tiles multiply the rows, by a factor that the first images tell.
            reached += int(objects[group].sum())
            require_within_limit(rows * all_objects // max(reached, 1))
            if on_estimate:
                seen = appearances(tables[-1], pipeline.recipe)
                fates = seen["fate"][~seen["cropped"]]
                lost += int(fates.isin(LOST).sum())
                in_view += int((fates != Fate.IGNORED.label).sum())
                scanned += len(group)
                on_estimate(Estimate(lost / max(in_view, 1), scanned, len(order)))
    return _joined(tables)


def require_within_limit(appearances: int) -> None:
    if appearances > MAX_APPEARANCES:
        raise TooMuchToScan(
            f"this would scan about {appearances:,} appearances of objects, and the limit is"
            f" {MAX_APPEARANCES:,}; scan fewer epochs"
        )


def scan_weights(data: Dataset, recipe: Recipe, only: Bools | None = None) -> Ints:
    """(I,) about how much memory a sample of each image takes in a chunk, in objects."""
    images = data.image_of if only is None else data.image_of[only]
    objects = np.bincount(images, minlength=len(data))
    for step in recipe.steps:
        if isinstance(step, Tile) and step.enabled and not step.epochs:
            objects = np.ceil(objects * step.shares(data)).astype(np.int64)
    return objects + _IMAGE_WEIGHT


def shuffled(pipeline: Pipeline, images: Ints | None = None) -> Ints:
    """The images, by default those of its splits, in a random order that follows from the seed."""
    images = pipeline.subset.images if images is None else images
    return np.random.default_rng(abs(pipeline.seed)).permutation(images)


def holding(data: Dataset, images: Ints, objects: int) -> Ints:
    """The shortest start of `images` that holds this many objects, or else all of them."""
    return images[: np.searchsorted(np.cumsum(_objects_of(data)[images]), objects) + 1]


def _objects_of(data: Dataset) -> Ints:
    """(I,) each image's number of objects, crowds included."""
    return np.bincount(data.image_of, minlength=len(data))


def _rows(pipeline: Pipeline, images: ArrayLike) -> Ints:
    try:
        return np.unique(np.arange(len(pipeline))[np.asarray(images) if np.size(images) else []])
    except IndexError as error:
        raise InspectorError(f"`images` must be rows of data.images: {error}") from error


def fates_of(pipeline: Pipeline, samples: Samples) -> pd.DataFrame:
    """A row for each object and encoder of these samples, each made as a batch of one."""
    runner = pipeline.runner(int(samples.epoch[0]), batched=False)
    return pd.concat(map(fate_table, chunks_of(runner, samples.index, samples.copy, samples.keys)))


def _rounds(pipeline: Pipeline, order: Ints, epochs: range) -> Iterator[tuple[Ints, list[Samples]]]:
    """Groups of images, each with the chunks that hold all its samples in all epochs."""
    weight = scan_weights(pipeline.data, pipeline.recipe)
    variants = _variants(pipeline, epochs)
    for part in order[:_FIRST_ROUND], order[_FIRST_ROUND:]:
        for group in chunk_runs(weight[part] * variants[0][part]):
            images, chunks = np.sort(part[group]), []
            for epoch, counts in zip(epochs, variants, strict=True):
                owner, copies = expand(counts[images])
                indices = images[owner]
                chunks += [
                    Samples.of(pipeline.seed, epoch, indices[run], copies[run])
                    for run in chunk_runs(weight[indices])
                ]
            yield images, chunks


def _variants(pipeline: Pipeline, epochs: range) -> list[Ints]:
    """`pipeline.variants` of each epoch. Those that run the same steps share one array."""
    running = [tuple(step.runs_in(n) for step in pipeline.recipe.steps) for n in epochs]
    counts = {steps: pipeline.variants(epochs[running.index(steps)]) for steps in set(running)}
    return [counts[steps] for steps in running]


def chunk_runs(weights: Ints) -> Iterator[slice]:
    """Consecutive runs that each fill one chunk. An item heavier than that stands alone."""
    ends, start = np.cumsum(weights), 0
    while start < len(weights):
        limit = ends[start] - weights[start] + OBJECTS_A_CHUNK
        stop = max(int(np.searchsorted(ends, limit, side="right")), start + 1)
        yield slice(start, stop)
        start = stop


def _joined(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """One sorted table. It is moved a column at a time, so that the rows are never held twice."""
    columns = {
        name: pd.concat([table.pop(name) for table in tables], ignore_index=True)
        for name in list(tables[0].columns)
    }
    # The sort is stable, and an image's copies come in order.
    order = np.lexsort((columns["sample"], columns["epoch"], columns["encoder"].cat.codes))
    ordered = {name: columns.pop(name).array.take(order) for name in list(columns)}
    return pd.DataFrame(ordered, copy=False)
