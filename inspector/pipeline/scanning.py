"""Many samples, each a batch of one, in chunks whose assignments fit in memory."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from inspector.core import boxes
from inspector.core.arrays import Ints
from inspector.pipeline.chunk import Chunk
from inspector.pipeline.pipeline import Pipeline
from inspector.targets.anchors.labelling import ThresholdEncoder

_FLOODED_A_CHUNK = 4  # each takes about 15 MB at 800 px


def unbatched(pipeline: Pipeline, indices: Ints, epoch: int, copies: Ints) -> Iterator[Chunk]:
    """The samples in their order. One chunk holds them all, unless many are flooded."""
    chunk = pipeline.chunk(indices, epoch, copies, batched=False)
    cuts = _flooded(chunk)[_FLOODED_A_CHUNK::_FLOODED_A_CHUNK]
    if not len(cuts):
        yield chunk
        return
    for part in np.split(np.arange(len(chunk)), cuts):
        yield pipeline.chunk(indices[part], epoch, copies[part], batched=False)


def _flooded(chunk: Chunk) -> Ints:
    """The scenes in which a box off the picture may turn every anchor positive (R2)."""
    targets, scenes = chunk.recipe.targets, chunk.survivors
    if not any(isinstance(own, ThresholdEncoder) and own.promote_zero_overlap for own in targets):
        return np.arange(0)
    objects = scenes.objects
    on_picture = boxes.areas(boxes.clip(objects.boxes, scenes.size[objects.scene])) > 0
    return np.unique(objects.scene[~on_picture])
