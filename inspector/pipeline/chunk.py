"""Samples whose labels have been through the steps. Everything else is made on request."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from inspector.common.errors import SampleError, SkippedSample
from inspector.components.context import Context
from inspector.components.encoder import Size
from inspector.pipeline.painting.painter import Painter
from inspector.pipeline.painting.recent import RecentPictures
from inspector.pipeline.recipe.recipe import IDENTITY_KEYS
from inspector.pipeline.runner import StepRunner
from inspector.pipeline.stopwatch import timed
from inspector.pipeline.task_aligned import Chosen, can_choose, choose
from inspector.steps.normalize import Normalize
from inspector.structures.arrays import Array, Arrays, Bools, Ints
from inspector.structures.assignment import Assignment
from inspector.structures.images import MAX_PIXELS
from inspector.structures.scenes import Scenes

Allocator = Callable[[Any, Any], Array]  # like np.empty

_RECENT = 32  # pictures


class Chunk:
    """Many samples after their steps, from which targets and pictures are made on request.

    The loader, coverage and the app all work from a chunk, so they cannot disagree.
    """

    def __init__(self, runner: StepRunner, scenes: Scenes, copies: Ints) -> None:
        self.data, self.recipe, self.epoch = runner.data, runner.recipe, runner.epoch
        self.scenes = scenes  # with the dropped objects
        self.survivors = scenes.survivors()  # what the encoders get, and assignments index
        self.copies = copies
        self.recent = RecentPictures(_RECENT)  # a loader puts its own here, which outlives a batch
        self._runner = runner

    def __len__(self) -> int:
        return len(self.scenes)

    def without_objects(self) -> Chunk:
        bare = self.scenes.with_objects(self.scenes.objects.take(np.arange(0)))
        return Chunk(self._runner, bare, self.copies)

    def context(self, name: str) -> Context:
        """The context in which the encoder of this name runs."""
        return self._runner.context(name, self.scenes.keys)

    def unseen(self, rows: Ints) -> Bools:
        """Which of these objects the recipe's trainer throws away as it reads the dataset."""
        reasons = self._runner.reasons
        return np.zeros(len(rows), bool) if reasons is None else reasons[rows].astype(bool)

    def canvas(self, position: int) -> Size:
        return Size(*self.scenes.canvas[position].tolist())

    @cached_property
    def assignments(self) -> dict[str, Assignment]:
        assignments = {}
        for name, encoder in self.recipe.encoders.items():
            with timed("encoder", name):
                assignments[name] = encoder.assign(self.survivors, self.context(name))
        return assignments

    @cached_property
    def chosen(self) -> dict[str, Chosen]:
        """The model's choice among the candidates, by the name of each encoder that has any."""
        if (model := self._runner.model) is None:
            return {}
        names = (name for name, encoder in self.recipe.encoders.items() if can_choose(encoder))
        return {name: choose(self, name, model) for name in names}

    @cached_property
    def failures(self) -> dict[int, str]:
        """Why some samples cannot be made, by position."""
        failures = dict(self.scenes.failures)
        for name, assignment in self.assignments.items():
            for position, why in assignment.failures.items():
                failures.setdefault(position, f"{name}: {why}")
        return failures

    def require(self, position: int) -> None:
        """Raise if this sample cannot be made."""
        if why := self.failures.get(position):
            skipped = any(
                position in assignment.skipped for assignment in self.assignments.values()
            )
            raise (SkippedSample if skipped else SampleError)(f"{self._path(position)}: {why}")

    def targets(self, position: int) -> Arrays:
        """One sample's arrays, but for its image."""
        self.require(position)
        arrays: Arrays = {}
        for name, encoder in self.recipe.encoders.items():
            with timed("encoder", name):
                assignment, context = self.assignments[name], self.context(name)
                encoded = encoder.encode(self.survivors, assignment, position, context)
            arrays |= {encoder.prefix + key: array for key, array in encoded.items()}
        identity = self.scenes.index[position], self.copies[position], self.epoch
        return arrays | {
            key: np.asarray(value, np.int64)
            for key, value in zip(IDENTITY_KEYS, identity, strict=True)
        }

    def picture(self, position: int, scenes: Scenes | None = None) -> Array:
        """(H, W, C) RGB(A) in 0..255, before normalising. `scenes` may be an earlier stage."""
        scenes = self.scenes if scenes is None else scenes
        if why := scenes.failures.get(position):
            raise SampleError(f"{self._path(position)}: {why}")
        with timed("pixels", "folded warp" if self.recipe.fuse else "warps"):
            return self._painter.paint(scenes, position)

    @cached_property
    def _painter(self) -> Painter:
        images, counts = np.unique(self.scenes.index, return_counts=True)
        repeated = set(images[counts > 1].tolist())
        return Painter(self.data, self.recipe.fuse, self.recipe.channels, self.recent, repeated)

    def images(self, positions: Sequence[int], empty: Allocator = np.empty) -> Array:
        """The `image` arrays of these samples, stacked on one canvas."""
        for position in positions:
            self.require(position)
        width, height = self.scenes.canvas[list(positions)].max(axis=0).tolist()
        if width * height > MAX_PIXELS:
            raise SampleError(
                f"padding these images alike takes {width} × {height} px,"
                f" over the limit of {MAX_PIXELS:,} pixels"
            )
        form = image_form(self.recipe.steps)
        shape = form.shape(height, width, self.recipe.channels)
        stack = empty((len(positions), *shape), form.dtype)
        for position, out in zip(positions, stack, strict=True):
            picture = self.picture(position)
            with timed("pixels", "write output"):
                form.write(picture, out)
        return stack

    def sample(self, position: int) -> Arrays:
        return self.under_keys(self.images([position])[0]) | self.targets(position)

    def under_keys(self, image: Array) -> Arrays:
        return dict.fromkeys(self.recipe.image_keys, image)

    def _path(self, position: int) -> str:
        return self.data.path(int(self.scenes.index[position]))


def image_form(steps: Sequence[object]) -> Normalize:
    """How pictures become `image` arrays."""
    chosen = (step for step in steps if isinstance(step, Normalize) and step.enabled)
    return next(chosen, Normalize(layout="hwc", dtype="uint8"))
