"""Records one sample after each of its steps, so that it can be inspected."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from inspector.common.arguments import whole
from inspector.common.errors import RecipeError
from inspector.components.encoder import Encoder, Location
from inspector.components.step import Step
from inspector.pipeline.agreement import Decoded, compared
from inspector.pipeline.chunk import Chunk
from inspector.pipeline.decoding import arrays_of, nms
from inspector.pipeline.fates import fate_table
from inspector.pipeline.recipe.parsing import nearest
from inspector.pipeline.runner import IN_BRANCH, Observer
from inspector.structures.arrays import Array, Arrays
from inspector.structures.assignment import Assignment, Level, Matches
from inspector.structures.objects import Objects
from inspector.structures.scenes import Scenes


@dataclass(frozen=True)
class Stage:
    """The sample after one step. The first stage, "original", has no step."""

    name: str
    step: Step | None
    draws: dict[str, Any]
    scenes: Scenes  # the whole batch at this stage
    position: int  # this sample's place in it

    @property
    def size(self) -> tuple[int, int]:
        """Width and height, without a batch's padding."""
        width, height = self.scenes.size[self.position].tolist()
        return width, height

    @cached_property
    def objects(self) -> Objects:
        """This sample's objects, with those dropped so far."""
        span = self.scenes.span(self.position)
        return self.scenes.objects.take(np.arange(span.start, span.stop))


class Trace:
    """The stages, draws, assignment and fates of one sample. Pixels are decoded only on request.

    Get one from `Pipeline.trace`. Where a method takes an encoder's `name`, that is a key of
    `recipe.encoders`.

    Example:
        trace = inspector.Pipeline(data, "yolo11").trace(0)
        print(trace.draws, trace.fates[["fate", "reason"]])
    """

    def __init__(self, run: Callable[[Observer], Chunk], position: int) -> None:
        self.stages: list[Stage] = []
        self.position = position
        self.chunk = run(self._record)
        self.index = int(self.chunk.scenes.index[position])
        self.copy = int(self.chunk.copies[position])
        self.epoch = self.chunk.epoch
        self.canvas = self.chunk.canvas(position)

    @property
    def draws(self) -> dict[str, dict[str, Any]]:
        """The drawn values, by step."""
        return {stage.name: stage.draws for stage in self.stages[1:]}

    @property
    def objects(self) -> Objects:
        """The objects after all steps, dropped ones included."""
        return self.stages[-1].objects

    @property
    def failure(self) -> str | None:
        """Why this sample cannot be made, if so."""
        return self.chunk.failures.get(self.position)

    @cached_property
    def fates(self) -> pd.DataFrame:
        """Coverage's columns for this sample, with the `image` that each object came from and
        how many of its positives were `kept` by subsampling.

        For each encoder, the rows are in the order of `objects`.
        """
        table = fate_table(self.chunk)
        here = self.chunk.scenes.objects.scene == self.position
        table = table[np.resize(here, len(table))].reset_index(drop=True)
        table["image"] = self.chunk.data.image_of[table["object"]]
        table["kept"] = table["positives"]
        for name, matches in self.assignment.items():
            if len(matches):
                kept = np.bincount(matches.object[self._sampled(name)], minlength=len(self.objects))
                table.loc[table["encoder"] == name, "kept"] = kept.astype(np.int32)
        return table

    @cached_property
    def assignment(self) -> dict[str, Matches]:
        """Each encoder's positive or candidate locations. `object` is a position in `objects`."""
        span = self.chunk.survivors.span(self.position)
        survivors = np.flatnonzero(self.objects.kept)
        by_encoder = {}
        for name, assignment in self.chunk.assignments.items():
            found = self.chunk.chosen.get(name, assignment).matches
            found = found.take((span.start <= found.object) & (found.object < span.stop))
            owner = survivors[found.object - span.start]
            by_encoder[name] = Matches(owner, found.level, found.row, found.column, found.anchor)
        return by_encoder

    @cached_property
    def targets(self) -> Arrays:
        """The sample's arrays, but for its image."""
        return self.chunk.targets(self.position)

    @cached_property
    def arrays(self) -> Arrays:
        return self.chunk.under_keys(self.chunk.images([self.position])[0]) | self.targets

    def picture(self, stage: int = -1) -> Array:
        """(H, W, C) 8-bit RGB(A) after a stage, neither normalised nor padded."""
        stage = whole("the stage", stage, -len(self.stages), len(self.stages) - 1)
        picture = self.chunk.picture(self.position, self.stages[stage].scenes)
        if picture.dtype == np.uint8:
            return picture if picture.flags.writeable else picture.copy()
        return np.rint(picture).clip(0, 255).astype(np.uint8)

    def candidates_only(self, name: str) -> bool:
        """Whether that encoder's locations still await a model's choice."""
        return self._encoder(name).candidates_only and name not in self.chunk.chosen

    def levels(self, name: str) -> list[Level]:
        return self._encoder(name).levels(self.canvas)

    def label_maps(self, name: str, sampled: bool = True) -> list[Array]:
        """One int8 (rows, columns, anchors) map per level: 1 positive, 0 negative, −1 ignored."""
        chunk, encoder = self.chunk, self._encoder(name)
        if name in chunk.chosen:  # which the encoder's own arrays do not hold
            chosen = Assignment(matches=chunk.chosen[name].matches)
            return Encoder.label_maps(
                encoder, chunk.survivors, chosen, self.position, chunk.context(name), sampled
            )
        return encoder.label_maps(
            chunk.survivors, chunk.assignments[name], self.position, chunk.context(name), sampled
        )

    def values_at(self, name: str, location: Location) -> Arrays:
        encoder = self._encoder(name)
        return encoder.values_at(arrays_of(encoder, self.targets), self.canvas, location)

    def decoded(self, name: str) -> Decoded | None:
        """What one encoder's arrays stand for, on the canvas, beside the objects that it got."""
        encoder = self._encoder(name)
        shapes = encoder.decode(arrays_of(encoder, self.targets), self.canvas, min_score=1e-6)
        return None if shapes is None else compared(self.chunk, self.position, name, nms(shapes))

    def __repr__(self) -> str:
        steps = ", ".join(self.draws) or "no steps"
        return f"<Trace of image {self.index}, epoch {self.epoch}, copy {self.copy}: {steps}>"

    def _repr_html_(self) -> str:
        return str(import_module("inspector.visualization.notebook").trace_html(self))

    def _encoder(self, name: str) -> Encoder:
        encoders = self.chunk.recipe.encoders
        if name not in encoders:
            raise RecipeError(f"the recipe has no encoder {name!r}; {nearest(name, encoders)}")
        return encoders[name]

    def _record(self, name: str, step: Step | None, draws: Arrays, scenes: Scenes) -> None:
        drawn = {key: values[self.position].tolist() for key, values in draws.items()}
        if drawn.pop(IN_BRANCH, True):
            self.stages.append(Stage(name, step, drawn, scenes, self.position))

    def _sampled(self, name: str) -> Array:
        """Which of the encoder's matches subsampling keeps."""
        matches, kept = self.assignment[name], np.zeros(len(self.assignment[name]), bool)
        if not self.failure:
            for level, labels in enumerate(self.label_maps(name)):
                on = matches.level == level
                kept[on] = labels[matches.row[on], matches.column[on], matches.anchor[on]] == 1
        return kept
