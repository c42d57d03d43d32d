"""The scan: every object's fate, from the loader's own draws and assignment, with no pixels."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass
from numbers import Integral

import numpy as np
import pandas as pd

from inspector.analysis.chunks import Progress, map_chunks
from inspector.analysis.estimate import Estimate, Tally
from inspector.core.arrays import Array, Ints, expand
from inspector.core.assignment import Fate
from inspector.core.errors import InspectorError
from inspector.pipeline import Pipeline, Recipe
from inspector.pipeline.fates import LOST, fate_table
from inspector.steps.tile import Tile

MAX_EPOCHS = 1000

_OBJECTS_A_CHUNK = 8192
_IMAGE_WEIGHT = 2  # an image counts as this many objects, which bounds chunks of empty ones too
_FIRST_ROUND = 256  # images, so that the first estimate comes at once
# Among an object's tiles, the one in which it got furthest speaks for it.
_BEST_FIRST = [
    *(Fate.TRAINED, Fate.CANDIDATE, Fate.IGNORED, Fate.CORRUPTED),
    *(Fate.OVER_CAPACITY, Fate.DISPLACED, Fate.UNMATCHED, Fate.DROPPED),
]


@dataclass(frozen=True)
class _Samples:
    epoch: int
    indices: Ints
    copies: Ints


def coverage(
    pipeline: Pipeline,
    epochs: int = 1,
    *,
    executor: Executor | None = None,
    progress: Progress | None = None,
    on_estimate: Callable[[dict[str, Estimate]], None] | None = None,
) -> pd.DataFrame:
    """What becomes of every object: a row for each of its appearances and each encoder.

    Every image is taken once an epoch, with all its tiles or mirrored copies, as a batch of one.
    The columns are those of `Trace.fates`. Rows go by encoder, epoch, sample and copy.

    Args:
        executor: Where the chunks of images run; by default, on threads here.
        progress: Called with the number of samples done and their total.
        on_estimate: Called with each encoder's lost share so far. Images come in random order,
            so it is an estimate for the whole dataset, and the last one is exact.
    """
    if not isinstance(epochs, Integral) or not 1 <= epochs <= MAX_EPOCHS:
        raise InspectorError(f"epochs must be a whole number from 1 to {MAX_EPOCHS:,}: {epochs!r}")
    rounds = list(_rounds(pipeline, epochs))
    chunks = [chunk for _, own in rounds for chunk in own]
    done, total = 0, sum(len(chunk.indices) for chunk in chunks)
    tables = [fate_table(pipeline.chunk([], batched=False))]
    tallies = {name: Tally(len(pipeline)) for name in tables[0]["encoder"].cat.categories}
    with closing(map_chunks(_fates_of, pipeline, chunks, executor)) as results:
        for images, own in rounds:
            for chunk in own:
                tables.append(next(results))
                done += len(chunk.indices)
                if progress:
                    progress(done, total)
            if on_estimate:
                _count(
                    tallies, images, merge_tiles(pd.concat(tables[-len(own) :]), pipeline.recipe)
                )
                on_estimate({name: tally.estimate() for name, tally in tallies.items()})
    table = pd.concat(tables, ignore_index=True)
    tables.clear()
    return _in_order(table)


def merge_tiles(table: pd.DataFrame, recipe: Recipe) -> pd.DataFrame:
    """Of an object's rows for the tiles of one image in one epoch, only the best."""
    if not any(isinstance(step, Tile) and step.enabled for step in recipe.steps):
        return table
    rank = np.argsort(_BEST_FIRST)[table["fate"].cat.codes]
    order = np.lexsort((-table["visible"].to_numpy(), rank))
    repeated = table[["encoder", "epoch", "sample", "object"]].iloc[order].duplicated()
    return table.iloc[np.sort(order[~repeated.to_numpy()])].reset_index(drop=True)


def _fates_of(pipeline: Pipeline, samples: _Samples) -> pd.DataFrame:
    return fate_table(pipeline.chunk(samples.indices, samples.epoch, samples.copies, batched=False))


def _rounds(pipeline: Pipeline, epochs: int) -> Iterator[tuple[Ints, list[_Samples]]]:
    """Random groups of images, each with the chunks that hold all its samples in all epochs."""
    data = pipeline.data
    weight = np.bincount(data.image_of, minlength=len(data)) + _IMAGE_WEIGHT
    variants = _variants(pipeline, epochs)
    order = np.random.default_rng(abs(pipeline.seed)).permutation(len(data))
    for part in order[:_FIRST_ROUND], order[_FIRST_ROUND:]:
        for group in _runs(weight[part] * variants[0][part]):
            images, chunks = np.sort(part[group]), []
            for epoch, counts in enumerate(variants):
                owner, copies = expand(counts[images])
                indices = images[owner]
                chunks += [
                    _Samples(epoch, indices[run], copies[run]) for run in _runs(weight[indices])
                ]
            yield images, chunks


def _variants(pipeline: Pipeline, epochs: int) -> list[Ints]:
    """`pipeline.variants` of each epoch. Those that run the same steps share one array."""
    running = [tuple(step.runs_in(n) for step in pipeline.recipe.steps) for n in range(epochs)]
    counts = {steps: pipeline.variants(running.index(steps)) for steps in set(running)}
    return [counts[steps] for steps in running]


def _runs(weights: Ints) -> Iterator[slice]:
    """Consecutive runs that each fill one chunk. An item heavier than that stands alone."""
    ends, start = np.cumsum(weights), 0
    while start < len(weights):
        limit = ends[start] - weights[start] + _OBJECTS_A_CHUNK
        stop = max(int(np.searchsorted(ends, limit, side="right")), start + 1)
        yield slice(start, stop)
        start = stop


def _count(tallies: dict[str, Tally], images: Ints, table: pd.DataFrame) -> None:
    position = np.searchsorted(images, table["sample"])
    lost, counted = table["fate"].isin(LOST), table["fate"] != Fate.IGNORED.label
    for name, tally in tallies.items():
        own = table["encoder"] == name
        tally.add(
            np.bincount(position[own & lost], minlength=len(images)),
            np.bincount(position[own & counted], minlength=len(images)),
        )


def _in_order(table: pd.DataFrame) -> pd.DataFrame:
    """Sorted a column at a time, so that no second table is held. Copies are in order already."""
    keys: list[Array] = [table[name].to_numpy() for name in ("sample", "epoch")]
    order = np.lexsort([*keys, table["encoder"].cat.codes.to_numpy()])
    columns = {name: table.pop(name).array.take(order) for name in list(table)}
    return pd.DataFrame(columns, copy=False)
