"""The scan: every object's fate, from the loader's own draws and assignment, with no pixels."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from inspector.analysis.appearances import appearances
from inspector.analysis.chunks import Progress, map_chunks, require_callbacks
from inspector.analysis.estimate import Estimate, Tally
from inspector.core.arrays import Ints, expand
from inspector.core.assignment import Fate
from inspector.core.errors import InspectorError
from inspector.datasets import Dataset
from inspector.pipeline import Pipeline
from inspector.pipeline.arguments import whole
from inspector.pipeline.fates import LOST, fate_table
from inspector.pipeline.pipeline import MAX_NUMBER, require_pipeline
from inspector.pipeline.scanning import unbatched

MAX_EPOCHS = 1000
MAX_APPEARANCES = 100_000_000  # objects times epochs; a row takes about 80 bytes

_OBJECTS_A_CHUNK = 16_384
_IMAGE_WEIGHT = 2  # an image counts as this many objects, which bounds chunks of empty ones too
_FIRST_ROUND = 256  # images, so that the first estimate comes at once


@dataclass(frozen=True)
class _Samples:
    epoch: int
    indices: Ints
    copies: Ints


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
        on_estimate: Called with the lost share so far. Images come in random order, so it is an
            estimate for them all, and the last one is exact.
    """
    require_pipeline(pipeline)
    require_callbacks(progress=progress, on_estimate=on_estimate)
    epochs = whole("epochs", epochs, 1, MAX_EPOCHS)
    first_epoch = whole("first_epoch", first_epoch, 0, MAX_NUMBER)
    order = shuffled(pipeline, None if images is None else _rows(pipeline, images))
    objects = int(_objects_of(pipeline.data)[order].sum())
    if objects * epochs > MAX_APPEARANCES:
        raise InspectorError(
            f"{objects:,} objects in {epochs:,} epochs pass the limit of {MAX_APPEARANCES:,}"
            " appearances; scan fewer epochs"
        )
    rounds = list(_rounds(pipeline, order, range(first_epoch, first_epoch + epochs)))
    chunks = [chunk for _, own in rounds for chunk in own]
    done, total = 0, sum(len(chunk.indices) for chunk in chunks)
    tables, tally = [fate_table(pipeline.chunk([], batched=False))], Tally(len(order))
    with closing(map_chunks(_fates_of, pipeline, chunks, executor)) as results:
        for group, own in rounds:
            for chunk in own:
                tables.append(next(results))
                done += len(chunk.indices)
                if progress:
                    progress(done, total)
            if on_estimate:
                seen = appearances(pd.concat(tables[-len(own) :]), pipeline.recipe)
                tally.add(*_lost_and_counted(seen, group))
                on_estimate(tally.estimate())
    return _joined(tables)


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


def _fates_of(pipeline: Pipeline, samples: _Samples) -> pd.DataFrame:
    chunks = unbatched(pipeline, samples.indices, samples.epoch, samples.copies)
    return pd.concat(map(fate_table, chunks))


def _rounds(
    pipeline: Pipeline, order: Ints, epochs: range
) -> Iterator[tuple[Ints, list[_Samples]]]:
    """Groups of images, each with the chunks that hold all its samples in all epochs."""
    weight = _objects_of(pipeline.data) + _IMAGE_WEIGHT
    variants = _variants(pipeline, epochs)
    for part in order[:_FIRST_ROUND], order[_FIRST_ROUND:]:
        for group in _runs(weight[part] * variants[0][part]):
            images, chunks = np.sort(part[group]), []
            for epoch, counts in zip(epochs, variants, strict=True):
                owner, copies = expand(counts[images])
                indices = images[owner]
                chunks += [
                    _Samples(epoch, indices[run], copies[run]) for run in _runs(weight[indices])
                ]
            yield images, chunks


def _variants(pipeline: Pipeline, epochs: range) -> list[Ints]:
    """`pipeline.variants` of each epoch. Those that run the same steps share one array."""
    running = [tuple(step.runs_in(n) for step in pipeline.recipe.steps) for n in epochs]
    counts = {steps: pipeline.variants(epochs[running.index(steps)]) for steps in set(running)}
    return [counts[steps] for steps in running]


def _runs(weights: Ints) -> Iterator[slice]:
    """Consecutive runs that each fill one chunk. An item heavier than that stands alone."""
    ends, start = np.cumsum(weights), 0
    while start < len(weights):
        limit = ends[start] - weights[start] + _OBJECTS_A_CHUNK
        stop = max(int(np.searchsorted(ends, limit, side="right")), start + 1)
        yield slice(start, stop)
        start = stop


def _lost_and_counted(seen: pd.DataFrame, images: Ints) -> tuple[Ints, Ints]:
    """For each of the sorted `images`, its lost appearances and all that are not ignored."""
    position = np.searchsorted(images, seen["sample"])
    return (
        np.bincount(position[seen["fate"].isin(LOST)], minlength=len(images)),
        np.bincount(position[seen["fate"] != Fate.IGNORED.label], minlength=len(images)),
    )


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
