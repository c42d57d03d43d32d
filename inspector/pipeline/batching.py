"""Joining a chunk's samples into one batch."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from inspector.core.arrays import Array
from inspector.core.encoder import Output
from inspector.core.errors import RecipeError
from inspector.pipeline.chunk import Chunk

Batch = dict[str, Any]  # arrays or, under `collate: list`, some lists of arrays


def collate(chunk: Chunk, outputs: Mapping[str, Output]) -> Batch:
    positions = range(len(chunk))
    samples = [chunk.targets(position) for position in positions]
    batch = {"image": chunk.images(positions)}
    for key in samples[0]:
        batch[key] = _padded(key, [sample[key] for sample in samples], outputs[key].pad)
    return batch


def _padded(key: str, arrays: list[Array], fill: float | None) -> Array:
    if len({array.shape for array in arrays}) == 1:
        return np.stack(arrays)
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
