"""A recipe bound to a dataset and a seed."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from inspector.core.arrays import Arrays, Ints
from inspector.core.dice import sample_keys
from inspector.core.encoder import Output
from inspector.core.errors import SampleError
from inspector.datasets import Dataset
from inspector.pipeline.batching import Batch, collate
from inspector.pipeline.chunk import Chunk, image_form
from inspector.pipeline.decoding import as_array, decode_batch
from inspector.pipeline.labeling import FixedDraws, Labeling, Observer
from inspector.pipeline.recipe import IDENTITY_KEYS, Recipe
from inspector.pipeline.trace import Trace


class Pipeline:
    """Makes samples, each a pure function of (dataset, recipe, seed, epoch, index, copy).

    `index` is a row of `data.images`, and `copy` numbers that image's appearances in an epoch.
    It holds no state, so threads may share it.
    """

    def __init__(
        self, data: Dataset, recipe: Recipe | str | os.PathLike[str], seed: int = 0
    ) -> None:
        self.data = data
        self.recipe = recipe if isinstance(recipe, Recipe) else Recipe.load(recipe)
        self.seed = int(_whole_numbers(seed, "the seed", low=None)[0])
        # A run on no images finds what does not suit the dataset, such as an unknown class.
        self.class_names = list(self.chunk([]).scenes.class_names)

    def __len__(self) -> int:
        return len(self.data)

    def sample(self, index: int, epoch: int = 0, copy: int = 0) -> Arrays:
        """The arrays of a batch of one, without the batch axis."""
        return self.chunk([index], epoch, [copy]).sample(0)

    def batch(self, indices: ArrayLike, epoch: int = 0, copies: ArrayLike | None = None) -> Batch:
        chunk = self.chunk(indices, epoch, copies)
        if not len(chunk):
            raise SampleError("a batch needs at least one index")
        return collate(chunk, self.outputs)

    def trace(
        self,
        index: int,
        epoch: int = 0,
        copy: int = 0,
        batch: Mapping[str, Any] | Sequence[int] | None = None,
    ) -> Trace:
        """One sample step by step, with its draws, assignments and fates.

        With `batch`, a loader's batch or a list of indices, it is shown as it was in that batch.
        """
        if isinstance(batch, Mapping):
            indices, epoch, copies = _identity(batch)
        else:
            indices = self._rows([index] if batch is None else batch)
            copies = np.where(indices == self._rows(index), copy, 0)
        found = np.flatnonzero(indices == self._rows(index))
        if len(found) > 1 or copy:
            found = found[copies[found] == copy]
        if not len(found):
            raise SampleError(f"copy {copy} of image {index} is not in that batch")
        return Trace(
            lambda observe: self.chunk(indices, epoch, copies, outlines=True, observe=observe),
            int(found[0]),
        )

    def decode(
        self,
        arrays: Mapping[str, Any],
        batch: Mapping[str, Any] | None = None,
        *,
        min_score: float = 0.5,
        max_overlap: float | None = None,
    ) -> pd.DataFrame:
        """Targets, or predictions under the same keys, as shapes on the original images.

        A row a shape: sample (its position in the batch), image, encoder, label, x1, y1, x2, y2,
        score, polygon and mask. `batch` says which samples these were; a single sample will do.
        Equal shapes are merged, and `max_overlap` is the IoU for non-maximum suppression.
        """
        batch = arrays if batch is None else batch
        chunk = self.chunk(*_identity(batch))
        single = np.ndim(batch["index"]) == 0
        return decode_batch(chunk, arrays, single, min_score, max_overlap)

    @cached_property
    def outputs(self) -> dict[str, Output]:
        """One sample's keys, with their dtypes and shapes. None stands for a size that varies."""
        form = image_form(self.recipe.steps)
        shape = form.shape(None, None, self.recipe.channels)
        outputs = {"image": Output(np.dtype(form.dtype).type, shape)}
        for encoder in self.recipe.targets:
            own = encoder.outputs(len(self.class_names))
            outputs |= {encoder.prefix + key: output for key, output in own.items()}
        return outputs | dict.fromkeys(IDENTITY_KEYS, Output(np.int64, ()))

    def variants(self, epoch: int = 0) -> Ints:
        """For each image, how many different samples the steps make of it: tiles, mirror images."""
        counts = np.ones(len(self.data), np.int64)
        for step in self.recipe.steps:
            if step.runs_in(epoch):
                counts *= step.variants(self.data.sizes)
        return counts

    def chunk(
        self,
        indices: ArrayLike,
        epoch: int = 0,
        copies: ArrayLike | None = None,
        *,
        batched: bool = True,
        outlines: bool = False,
        draws: FixedDraws | None = None,
        observe: Observer | None = None,
    ) -> Chunk:
        """Many samples' labels at once, with no pixels read.

        They form one batch, or with `batched=False` are each a batch of one. `outlines` loads
        polygons even if the recipe has no use for them, and `draws` overrides steps' draws.
        """
        rows = self._rows(indices)
        copies = np.zeros_like(rows) if copies is None else _whole_numbers(copies, "a copy")
        if len(copies) != len(rows):
            raise SampleError(f"there are {len(rows)} indices and {len(copies)} copies")
        epoch = int(_whole_numbers(epoch, "the epoch")[0])
        recipe = self.recipe
        steps = (step for _, step in recipe.named_steps if step.runs_in(epoch))
        outlines = outlines or any(part.needs_outlines for part in (*steps, *recipe.targets))
        labeling = Labeling(self.data, recipe, epoch, batched, outlines, draws or {})
        keys = sample_keys(self.seed, epoch, rows, copies)
        return Chunk(labeling, labeling.run(rows, copies, keys, observe=observe), copies)

    def _rows(self, indices: ArrayLike) -> Ints:
        rows = _whole_numbers(indices, "an index")
        if len(rows) and rows.max() >= len(self.data):
            raise SampleError(f"there is no image {rows.max()} among {len(self.data):,}")
        return rows


def _whole_numbers(values: ArrayLike, what: str, low: int | None = 0) -> Ints:
    numbers = np.asarray(values).ravel()
    if len(numbers) and numbers.dtype.kind not in "iu":
        raise SampleError(f"{what} must be a whole number, not {numbers[:1].tolist()[0]!r}")
    if len(numbers) and low is not None and numbers.min() < low:
        raise SampleError(f"{what} must be {low} or more, not {numbers.min()}")
    return numbers.astype(np.int64)


def _identity(batch: Mapping[str, Any]) -> tuple[Ints, int, Ints]:
    if missing := [key for key in IDENTITY_KEYS if key not in batch]:
        raise SampleError(f"the batch has no {missing[0]!r}, so its samples cannot be told")
    indices, copies, epochs = (np.ravel(as_array(batch[key])) for key in IDENTITY_KEYS)
    return indices, int(epochs[0]), copies
