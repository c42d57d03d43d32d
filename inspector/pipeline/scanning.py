"""Many samples, each a batch of one, in chunks whose assignments fit in memory."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from inspector.pipeline.chunk import Chunk
from inspector.pipeline.pipeline import Pipeline
from inspector.pipeline.runner import StepRunner
from inspector.structures.arrays import Ints
from inspector.structures.dice import Keys, sample_keys

FLOODED_A_CHUNK = 4  # each takes about 15 MB at 800 px


def unbatched(pipeline: Pipeline, indices: Ints, epoch: int, copies: Ints) -> Iterator[Chunk]:
    """Samples of one epoch, in their order."""
    keys = sample_keys(pipeline.seed, epoch, indices, copies)
    return chunks_of(pipeline.runner(epoch, batched=False), indices, copies, keys)


def chunks_of(runner: StepRunner, indices: Ints, copies: Ints, keys: Keys) -> Iterator[Chunk]:
    """The samples in their order. One chunk holds them all, unless many are flooded."""

    def chunk(part: Ints | slice) -> Chunk:
        return Chunk(runner, runner.run(indices[part], copies[part], keys[part]), copies[part])

    whole = chunk(slice(None))
    cuts = _flooded(whole)[FLOODED_A_CHUNK::FLOODED_A_CHUNK]
    yield from map(chunk, np.split(np.arange(len(whole)), cuts)) if len(cuts) else [whole]


def _flooded(chunk: Chunk) -> Ints:
    """The scenes in which a box off the picture may turn every anchor positive (R2)."""
    targets, scenes = chunk.recipe.targets, chunk.survivors
    if not any(getattr(encoder, "promote_zero_overlap", False) for encoder in targets):
        return np.arange(0)
    return np.unique(scenes.objects.scene[~scenes.in_view])
