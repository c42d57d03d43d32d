"""A recipe bound to a dataset and a seed."""

from __future__ import annotations

import operator
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from copy import copy as shallow_copy
from dataclasses import replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from inspector.common.arguments import require
from inspector.common.errors import DatasetError, RecipeError, SampleError
from inspector.components.encoder import Output
from inspector.components.epoch_order import EpochOrder
from inspector.components.trainer import load_model
from inspector.datasets import Dataset
from inspector.datasets.files import AnyPath, Files
from inspector.pipeline.batching import Batch, collate
from inspector.pipeline.chunk import Chunk, image_form
from inspector.pipeline.dataset_settings import adapted_recipe
from inspector.pipeline.decoding import as_array, decode_batch
from inspector.pipeline.recipe.recipe import IDENTITY_KEYS, Recipe
from inspector.pipeline.runner import FixedDraws, Needs, Observer, StepRunner
from inspector.pipeline.splits import Subset, parse_splits
from inspector.pipeline.task_aligned import Model, can_choose
from inspector.pipeline.trace import Trace
from inspector.structures.arrays import Arrays, Bools, Ints
from inspector.structures.dice import sample_keys

MAX_NUMBER = 2**31 - 1  # of an epoch or a copy
MAX_CHUNK = 500_000  # samples; an anchor's key has room for no more
MAX_VARIANTS = 50_000_000  # tiles and mirrored copies in one epoch


class Pipeline:
    """Makes samples, each a pure function of (dataset, recipe, seed, epoch, index, copy).

    `index` is a row of `data.images`, and `copy` numbers that image's appearances in an epoch. A
    pipeline holds no state, so threads may share it.

    Args:
        data: The dataset, as `open_dataset` gives it.
        recipe: A `Recipe`, or anything that `Recipe.load` takes.
        seed: The root of every random draw.
        splits: Which images an epoch holds, a mosaic borrows and coverage counts: "all", or the
            names of splits. By default a training recipe takes every image that is not in `val` or
            `test`, and an evaluation recipe takes `val`, or else `test`. If that leaves none, it
            takes all.

    Example:
        pipeline = inspector.Pipeline(data, "yolo11")
        arrays = pipeline.sample(0, epoch=3)
    """

    def __init__(
        self,
        data: Dataset,
        recipe: Recipe | str | os.PathLike[str],
        seed: int = 0,
        splits: str | Iterable[str] | None = None,
    ) -> None:
        if not isinstance(data, Dataset):
            raise DatasetError(f"a pipeline takes what `open_dataset` gives, not {data!r:.60}")
        self.data = data
        self.recipe = recipe if isinstance(recipe, Recipe) else Recipe.load(recipe)
        self.seed = _whole_number(seed, "the seed")
        self.splits = parse_splits(splits)
        subset = Subset.of(data, self.recipe.order, self.splits)
        rules = self.recipe.trainer.label_rules(data, self.recipe, subset.images)
        self.subset, self._reasons = subset.without(rules.left_out), rules.reasons
        self._epoch_order = EpochOrder(
            self.subset.served, data.sizes, self.seed, self.recipe.order.batch_size
        )
        # The recipe as it runs here, and sentences on what was assumed or had to change.
        self.adapted, notes = adapted_recipe(data, rules.recipe, self._epoch_order)
        self.notes = [*rules.notes, *notes, *self.recipe.notes]
        self.model: Model | None = None
        # A run on no images finds what does not suit the dataset, such as an unknown class.
        self.class_names = list(self.chunk([]).scenes.class_names)

    @cached_property
    def unwanted(self) -> Bools:
        """(N,) the objects that the trainer's settings leave out on purpose."""
        return self.recipe.trainer.unwanted_objects(self.data, self.recipe)

    def __len__(self) -> int:
        return len(self.data)

    def with_recipe(self, recipe: Recipe) -> Pipeline:
        """The same dataset, seed and splits under another recipe, and without a model."""
        return Pipeline(self.data, recipe, self.seed, self.splits)

    def with_model(self, model: Model | AnyPath) -> Pipeline:
        """Return a pipeline in which an ONNX model chooses among the candidates, as in training.

        Fates and traces then show the model's choice, for which the pictures have to be painted.
        The target arrays do not change.
        """
        if not any(map(can_choose, self.recipe.targets)):
            raise RecipeError(
                f"{self.recipe.name}: a model can choose only among the candidates of YOLOv8's and"
                " YOLO11's upright boxes"
            )
        finished = shallow_copy(self)
        finished.model = (
            load_model(model, Files()) if isinstance(model, str | os.PathLike) else model
        )
        return finished

    def only(self, images: Ints) -> Pipeline:
        """Return a pipeline that serves, borrows and counts only these of its images."""
        part = shallow_copy(self)
        part.subset = self.subset.only(images)
        part._epoch_order = replace(self._epoch_order, images=part.subset.served)
        return part

    def sample(self, index: int, epoch: int = 0, copy: int = 0) -> Arrays:
        """Make one sample. Its arrays are those of a batch of one, without the batch axis."""
        index, copy = _whole_number(index, "an index"), _whole_number(copy, "a copy")
        return self.chunk([index], epoch, [copy]).sample(0)

    def batch(self, indices: ArrayLike, epoch: int = 0, copies: ArrayLike | None = None) -> Batch:
        """Make the samples of these rows of `data.images`, and join them into one batch."""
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
        (index,) = self._rows([_whole_number(index, "an index")]).tolist()
        (copy,) = _counters([_whole_number(copy, "a copy")], "a copy").tolist()
        if isinstance(batch, Mapping):
            indices, epoch, copies = _identity(batch)
        else:
            indices = self._rows([index] if batch is None else batch)
            copies = np.where(indices == index, copy, 0)
        found = np.flatnonzero(indices == index)
        if len(found) > 1 or copy:
            found = found[copies[found] == copy]
        if not len(found):
            raise SampleError(f"copy {copy} of image {index} is not in that batch")
        return Trace(
            lambda observe: self.chunk(indices, epoch, copies, polygons=True, observe=observe),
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
        """Turn targets, or predictions under the same keys, into shapes on the original images.

        Returns one row per shape: sample (its position in the batch), image, encoder, label, x1,
        y1, x2, y2, score, polygon, mask and keypoints.

        Args:
            arrays: The arrays of a batch or of a single sample, under the targets' keys.
            batch: The batch or sample that says which samples these were, if `arrays` does not.
            min_score: The least score of a shape that is kept.
            max_overlap: The IoU for non-maximum suppression. Without it, only equal shapes merge.
        """
        require(arrays, Mapping, "a dict of arrays, under the keys of the targets")
        require(min_score, Real, "a number as `min_score`")
        require(max_overlap, Real | None, "a number as `max_overlap`")
        if max_overlap is not None and not 0 <= max_overlap <= 1:
            raise SampleError(f"`max_overlap` is an IoU from 0 to 1, not {max_overlap}")
        batch = arrays if batch is None else batch
        chunk = self.chunk(*_identity(batch))
        single = as_array(batch["index"]).ndim == 0
        return decode_batch(chunk, arrays, single, min_score, max_overlap)

    @cached_property
    def outputs(self) -> dict[str, Output]:
        """One sample's keys, with their dtypes and shapes. None stands for a size that varies."""
        form = image_form(self.recipe.steps)
        shape = form.shape(None, None, self.recipe.channels)
        outputs = dict.fromkeys(self.recipe.image_keys, Output(np.dtype(form.dtype).type, shape))
        for encoder in self.adapted.targets:
            declared = encoder.outputs(len(self.class_names))
            outputs |= {
                encoder.prefix + key: replace(
                    output, owners=output.owners and encoder.prefix + output.owners
                )
                for key, output in declared.items()
            }
        return outputs | dict.fromkeys(IDENTITY_KEYS, Output(np.int64, ()))

    def variants(self, epoch: int = 0) -> Ints:
        """(I,) how many samples the steps make of each image, as tiles or mirror images."""
        counts = np.ones(len(self.data))  # as floats, which cannot wrap round
        for step in self.adapted.steps:
            if step.runs_in(epoch):
                counts *= step.variants(self.data.sizes)
        if counts.sum() > max(MAX_VARIANTS, len(counts)):
            raise RecipeError(
                f"{self.recipe.name}: its tiles and copies make {counts.sum():,.0f} samples an"
                f" epoch; the limit is {MAX_VARIANTS:,}"
            )
        return counts.astype(np.int64)

    def chunk(
        self,
        indices: ArrayLike,
        epoch: int = 0,
        copies: ArrayLike | None = None,
        *,
        batched: bool = True,
        polygons: bool = False,
        draws: FixedDraws | None = None,
        observe: Observer | None = None,
    ) -> Chunk:
        """Many samples' labels at once, with no pixels read.

        They form one batch, or with `batched=False` are each a batch of one. `polygons` loads
        every shape even if the recipe has no use for it, and `draws` overrides steps' draws.
        """
        rows = self._rows(indices)
        if len(rows) > MAX_CHUNK:
            raise SampleError(f"{len(rows):,} samples at once pass the limit of {MAX_CHUNK:,}")
        copies = np.zeros_like(rows) if copies is None else _counters(copies, "a copy")
        if len(copies) != len(rows):
            raise SampleError(f"there are {len(rows)} indices and {len(copies)} copies")
        (epoch,) = _counters([_whole_number(epoch, "the epoch")], "the epoch").tolist()
        runner = self.runner(epoch, batched=batched, polygons=polygons, draws=draws)
        keys = sample_keys(self.seed, epoch, rows, copies)
        return Chunk(runner, runner.run(rows, copies, keys, observe=observe), copies)

    def runner(
        self, epoch: int, *, batched: bool, polygons: bool = False, draws: FixedDraws | None = None
    ) -> StepRunner:
        """The steps as they run in that epoch."""
        recipe = self.adapted
        steps = (step for _, step in recipe.named_steps if step.runs_in(epoch))
        needs = Needs.of((*steps, *recipe.targets))
        if polygons:
            keypoints = needs.keypoints or self.data.max_keypoints > 0
            needs = needs._replace(outlines=True, keypoints=keypoints, uncut=True)
        return StepRunner(
            self.data,
            recipe,
            self._epoch_order,
            epoch,
            batched,
            needs,
            draws or {},
            self._reasons,
            self.model,
        )

    def _rows(self, indices: ArrayLike) -> Ints:
        rows = _counters(indices, "an index")
        if len(rows) and rows.max() >= len(self.data):
            raise SampleError(f"there is no image {rows.max()} among {len(self.data):,}")
        return rows


def require_pipeline(given: object) -> None:
    """Refuse anything but a pipeline. Passing a dataset, as `check` takes, is a common slip."""
    require(given, Pipeline, "a Pipeline(data, recipe)")


def _whole_number(value: Any, what: str) -> int:
    """The value as an int, whether it is an integer of Python, NumPy, pandas or PyTorch."""
    if not isinstance(value, bool):  # a mask where rows were meant
        with suppress(TypeError):
            return operator.index(value)
    raise SampleError(f"{what} must be a whole number, not {' '.join(repr(value).split()):.60}")


def _counters(values: Any, what: str) -> Ints:
    """Indices, copies or epochs as a flat array."""
    if isinstance(values, Set | Iterator):
        values = list(values)
    try:
        numbers = as_array(values).ravel()
    except ValueError as error:
        raise SampleError(f"{what} must be a whole number, not a list") from error
    if numbers.dtype.kind not in "iu":
        given = values if isinstance(values, list | tuple) else numbers.tolist()
        numbers = np.array([_whole_number(value, what) for value in given], object)
    if numbers.min(initial=0) < 0:
        raise SampleError(f"{what} must be 0 or more, not {numbers.min()}")
    if numbers.max(initial=0) > MAX_NUMBER:
        raise SampleError(f"{what} must be {MAX_NUMBER:,} or less, not {numbers.max()}")
    return numbers.astype(np.int64)


def _identity(batch: Mapping[str, Any]) -> tuple[Ints, int, Ints]:
    """A batch's indices, epoch and copies."""
    if missing := [key for key in IDENTITY_KEYS if key not in batch]:
        raise SampleError(f"the batch has no {missing[0]!r}, so its samples cannot be told")
    indices, copies, epochs = (_counters(batch[key], f"its {key!r}") for key in IDENTITY_KEYS)
    if len(copies) != len(indices):
        raise SampleError(f"the batch has {len(indices)} indices and {len(copies)} copies")
    if len(epochs := np.unique(epochs)) != 1:
        raise SampleError(f"a batch belongs to one epoch, and this one names {len(epochs)}")
    return indices, int(epochs[0]), copies
