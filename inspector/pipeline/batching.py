"""Joining samples into one batch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from inspector.common.errors import RecipeError, SampleError
from inspector.components.encoder import Output, Size
from inspector.pipeline.chunk import Allocator, Chunk
from inspector.pipeline.recipe.order import Collation
from inspector.pipeline.sizes import MAX_BATCH_BYTES, demand, too_much
from inspector.structures.arrays import Array, Arrays
from inspector.structures.images import MAX_PIXELS

Batch = dict[str, Any]  # arrays or, under `collate: list`, some lists

_LISTED = ("gt_", "is_crowd", "difficult")  # PaddleRS's rule, by parts of the key


def collate(chunk: Chunk, outputs: Mapping[str, Output], empty: Allocator = np.empty) -> Batch:
    """The chunk as a batch. Pictures are written straight into its `image`."""
    positions, collation = range(len(chunk)), chunk.recipe.order.collate
    if collation == "stack" and (chunk.scenes.canvas != chunk.scenes.canvas[0]).any():
        raise _unequal("image")
    _require_room(chunk, outputs["image"])
    samples = [chunk.targets(position) for position in positions]
    targets = join(samples, outputs, collation)
    return chunk.under_keys(chunk.images(positions, empty)) | targets


def join(samples: Sequence[Arrays], outputs: Mapping[str, Output], collation: Collation) -> Batch:
    batch: Batch = {}
    for key in samples[0]:
        arrays, output = [sample[key] for sample in samples], outputs[key]
        if key == output.owners:
            batch[key] = np.arange(len(arrays), dtype=output.dtype).repeat([*map(len, arrays)])
        elif output.owners:
            batch[key] = _concatenated(arrays)
        elif collation == "list" and _stays_listed(key, output):
            batch[key] = [array.item() if output.dtype is np.str_ else array for array in arrays]
        elif len({array.shape for array in arrays}) == 1:
            batch[key] = np.stack(arrays)
        elif collation == "stack":
            raise _unequal(key)
        else:
            batch[key] = _padded(key, arrays, output.pad)
    return batch


def of_sample(batch: Mapping[str, Any], key: str, owners: str, position: int) -> Any:
    """One sample's part of a batch's array. `owners` is as in its `Output`."""
    return batch[key][batch[owners] == position] if owners else batch[key][position]


def _require_room(chunk: Chunk, image: Output) -> None:
    canvas, classes = Size(*chunk.scenes.canvas.max(axis=0).tolist()), len(chunk.scenes.class_names)
    pixels = canvas.width * canvas.height * chunk.recipe.channels * np.dtype(image.dtype).itemsize
    # One sample has been through its own limit, and the levels of an RPN take time to list.
    encoders = chunk.recipe.targets if len(chunk) > 1 else ()
    size = len(chunk) * (
        pixels + sum(demand(encoder, canvas, classes).bytes for encoder in encoders)
    )
    if size > MAX_BATCH_BYTES and canvas.width * canvas.height <= MAX_PIXELS:
        raise SampleError(
            f"a batch of {len(chunk):,} takes {too_much(size, MAX_BATCH_BYTES)}; lower the batch"
            " size, the image size or the number of classes"
        )


def _stays_listed(key: str, output: Output) -> bool:
    per_object = key != "image" and output.shape[:1] == (None,) and output.pad is not None
    return per_object or output.dtype is np.str_ or any(part in key for part in _LISTED)


def _concatenated(arrays: list[Array]) -> Array:
    """Rows of unequal shape, such as the masks of unlike canvases, are padded."""
    if len({array.shape[1:] for array in arrays}) > 1:
        most = np.max([array.shape[1:] for array in arrays], axis=0)
        arrays = [np.pad(a, [(0, 0), *((0, n) for n in most - a.shape[1:])]) for a in arrays]
    return np.concatenate(arrays)


def _padded(key: str, arrays: list[Array], fill: float | None) -> Array:
    if fill is None:
        raise RecipeError(
            f"`{key}` depends on the canvas, and this batch has several;"
            " add `{type: pad}` under `batch:` in the recipe"
        )
    shape = np.max([array.shape for array in arrays], axis=0)
    stack = np.full((len(arrays), *shape), fill, arrays[0].dtype)
    for out, array in zip(stack, arrays, strict=True):
        out[tuple(map(slice, array.shape))] = array
    return stack


def _unequal(key: str) -> RecipeError:
    return RecipeError(
        f"`{key}` has several shapes in this batch, so it cannot be stacked;"
        " set `collate` to pad or list under `order:` in the recipe"
    )
