"""What a batch holds, for someone who wants to know why the loss jumped at it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from inspector.common.errors import InspectorError, SampleError
from inspector.common.parallel import Progress
from inspector.components.encoder import Output
from inspector.loader.loader import Loader, Position
from inspector.pipeline import Pipeline
from inspector.pipeline.batching import Batch, of_sample
from inspector.pipeline.fates import LOST, fate_table
from inspector.structures.arrays import Array, Ints

MAX_EPOCHS_TO_COUNT = 10_000


class Rebuilt(NamedTuple):
    samples: pd.DataFrame  # of `batch_samples`, with each one's `not_finite` keys
    arrays: pd.DataFrame | None = None  # of `batch_arrays`
    batch: Batch | None = None
    error: InspectorError | None = None  # why there is no batch


def rebuild(loader: Loader, epoch: int, step: int) -> Rebuilt:
    """The batch at that step. If it cannot be made, what its labels alone say."""
    try:
        batch = loader.batch(epoch, step)
    except InspectorError as error:
        samples = batch_samples(loader.pipeline, *loader.plan(epoch)[step], epoch)
        return Rebuilt(samples.assign(not_finite=""), error=error)
    # Not the plan's: the loader serves another sample in place of one that an encoder skips.
    samples = batch_samples(loader.pipeline, batch["index"], batch["copy"], epoch)
    outputs = loader.pipeline.outputs
    samples["not_finite"] = [", ".join(not_finite_keys(batch, at, outputs)) for at in samples.index]
    return Rebuilt(samples, batch_arrays(batch), batch)


def locate(loader: Loader, step: int, progress: Progress | None = None) -> Position:
    """The epoch and step of a step that was counted from the start of training, from 0."""
    if not len(loader.plan(0)):
        raise SampleError("epoch 0 has no batches")
    if step >= len(loader.plan(0)) * MAX_EPOCHS_TO_COUNT:
        raise SampleError(f"step {step:,} lies beyond the first {MAX_EPOCHS_TO_COUNT:,} epochs")
    epoch, left = 0, step
    while left >= (steps := len(loader.plan(epoch))):  # epochs may differ in length
        epoch, left = epoch + 1, left - steps
        if progress:
            progress(step - left, step)
    return Position(epoch, left)


def batch_arrays(batch: Batch) -> pd.DataFrame:
    """A row a key: shape, dtype, the min and max of its finite values, and not_finite, a count."""
    rows = []
    for key, value in batch.items():
        parts = [np.asarray(part) for part in value] or [value]  # rows of objects may be none
        extremes, not_finite = [], 0
        for part in _numeric(parts):
            finite = np.isfinite(part)
            part = part if finite.all() else part[finite]
            extremes += [float(part.min()), float(part.max())] if part.size else []
            not_finite += finite.size - part.size
        dtype = "str" if parts[0].dtype.kind == "U" else str(parts[0].dtype)
        low, high = min(extremes, default=np.nan), max(extremes, default=np.nan)
        rows.append((key, _shape(value, parts), dtype, low, high, not_finite))
    return pd.DataFrame(rows, columns=["key", "shape", "dtype", "min", "max", "not_finite"])


def not_finite_keys(batch: Batch, position: int, outputs: Mapping[str, Output]) -> list[str]:
    """The keys under which that sample has a NaN or an infinity."""
    parts = {key: np.asarray(of_sample(batch, key, outputs[key].owners, position)) for key in batch}
    return [
        key for key, part in parts.items() if part.dtype.kind == "f" and not np.isfinite(part).all()
    ]


def batch_samples(pipeline: Pipeline, indices: Ints, copies: Ints, epoch: int) -> pd.DataFrame:
    """A row a sample, from labels alone.

    Columns: image and copy; width and height, without padding; canvas_width and canvas_height;
    padding, its share of the canvas; the objects that reach the encoders; thinnest, the shortest
    side of their boxes in pixels; and lost, how many any step or encoder loses, but for those
    that are cropped away whole.
    """
    chunk = pipeline.chunk(indices, epoch, copies)
    size, canvas, kept = chunk.scenes.size, chunk.scenes.canvas.max(axis=0), chunk.survivors.objects
    scene, fates = chunk.scenes.objects.scene, fate_table(chunk)["fate"]
    lost = np.zeros(len(scene), bool)
    lost[np.flatnonzero(fates.isin(LOST)) % max(len(scene), 1)] = True  # a run of rows an encoder
    lost &= chunk.scenes.objects.kept | (chunk.scenes.objects.visible > 0)
    thinnest = np.full(len(chunk), np.nan)
    np.fmin.at(thinnest, kept.scene, kept.sides.min(axis=1))
    return pd.DataFrame(
        {
            "image": indices,
            "copy": copies,
            "width": size[:, 0],
            "height": size[:, 1],
            "canvas_width": canvas[0],
            "canvas_height": canvas[1],
            "padding": 1 - size.prod(axis=1) / max(canvas.prod(), 1),
            "objects": np.bincount(kept.scene, minlength=len(chunk)),
            "lost": np.bincount(scene[lost], minlength=len(chunk)),
            "thinnest": thinnest,
        }
    )


def _numeric(parts: list[Array]) -> Iterator[Array]:
    return (part for part in parts if part.dtype.kind in "biuf")


def _shape(value: Any, parts: list[Array]) -> str:
    """An array's shape as text. In a list of arrays, a size that varies is written as a range."""
    spans = [
        str(sizes[0]) if min(sizes) == max(sizes) else f"{min(sizes)}–{max(sizes)}"
        for sizes in zip(*(part.shape for part in parts), strict=True)
    ]
    first = f"list of {len(parts)}" if isinstance(value, list) else str(len(value))
    spans = spans if len(value) else spans[1:]
    return " × ".join([first, *spans])
