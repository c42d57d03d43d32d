"""The passes that the scan of outcomes makes over one chunk of samples. Workers run these.

Each takes a `StepRunner` whose `followed` marks the objects that are still unsettled.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from inspector.pipeline.chunk import Chunk
from inspector.pipeline.fates import all_verdicts, judges
from inspector.pipeline.runner import Needs, StepRunner
from inspector.pipeline.scanning import chunks_of
from inspector.recipe_coverage import grading, repeats
from inspector.recipe_coverage.grading import Grade
from inspector.recipe_coverage.scan import Samples
from inspector.structures.arrays import Bools, Floats, Ints

_MARGIN = 1 + 1e-4  # keeps a bound on an IoU on the safe side of float32 arithmetic


class Graded(NamedTuple):
    """The appearances of the unsettled objects in a chunk of samples."""

    rows: Ints  # of data.objects
    sample: Ints  # position among the chunk's samples
    grade: Ints
    example_score: Floats  # see `grading.example_scores`
    scanned: int  # how many appearances were made to find these


def grade_samples(runner: StepRunner, samples: Samples) -> tuple[Graded, set[repeats.Roll]]:
    """Make the samples in full. Also returns what the steps and encoders asked of their dice."""
    watched = repeats.WatchedRunner(**vars(replace(runner, epoch=int(samples.epoch[0]))))
    assert watched.followed is not None
    parts, start = [], 0
    for chunk in chunks_of(watched, samples.index, samples.copy, samples.keys):
        objects = chunk.scenes.objects
        sides, in_view = objects.least_sides, (objects.visible > 0) & ~objects.cropped
        by_encoder = [
            grading.grades(
                verdicts.fate, verdicts.best_iou, sides, in_view, objects.row, chunk.data
            )
            for verdicts in (all_verdicts(chunk, name) for name in judges(chunk))
        ]
        grade = np.min(by_encoder, axis=0)
        score = grading.example_scores(grade, objects.visible)
        parts.append((objects.row, start + objects.scene, grade, score))
        start += len(chunk)
    rows, sample, grade, score = map(np.concatenate, zip(*parts, strict=True))
    wanted = np.flatnonzero(watched.followed[rows])
    graded = Graded(rows[wanted], sample[wanted], grade[wanted], score[wanted], len(rows))
    return graded, watched.rolls


def showing_unsettled(runner: StepRunner, samples: Samples) -> Ints:
    """The positions of the samples that hold an unsettled object, their own or a borrowed one."""
    steps = runner.recipe.steps
    until = 1 + max(at for at, step in enumerate(steps) if step.pictures > 1)
    lone = replace(
        runner,
        epoch=int(samples.epoch[0]),
        needs=Needs.of(steps[:until]),
        # A step that looks at the objects might borrow less, now that most of them are missing.
        fixed={name: step.widest_draws() for name, step in runner.recipe.named_steps},
        reasons=None,
        alone=True,
    )
    return np.unique(lone.run(samples.index, samples.copy, samples.keys, until).objects.scene)


def can_bound_iou(runner: StepRunner) -> bool:
    """Whether `grade_weak_samples` works for the steps and the encoder of this runner's epoch."""
    steps = (step for _, step in runner.recipe.named_steps if step.runs_in(runner.epoch))
    if len(runner.recipe.targets) != 1 or not all(step.treats_objects_alone for step in steps):
        return False
    return _iou_ceilings(_lone_chunk(runner, Samples.of(0, 0, *np.empty((2, 0), int)))) is not None


def grade_weak_samples(runner: StepRunner, samples: Samples) -> tuple[Graded, Bools]:
    """Grade the samples in which every unsettled object is sure to get a weak target.

    Also returns which samples are in doubt. Those are not graded, and have to be made in full.
    """
    chunk = _lone_chunk(runner, samples)
    objects, ceilings = chunk.scenes.objects, _iou_ceilings(chunk)
    assert ceilings is not None
    is_weak = grading.is_weak(ceilings * _MARGIN, objects.least_sides, objects.row, chunk.data)
    in_doubt = np.zeros(len(samples), bool)
    in_doubt[objects.scene[~is_weak | np.isnan(ceilings) | ~objects.kept]] = True
    in_doubt[list(chunk.scenes.failures)] = True
    sure = np.flatnonzero(~in_doubt[objects.scene])
    grade = np.full(len(sure), Grade.WEAK)
    score = grading.example_scores(grade, objects.visible[sure])
    return Graded(objects.row[sure], objects.scene[sure], grade, score, len(sure)), in_doubt


def _lone_chunk(runner: StepRunner, samples: Samples) -> Chunk:
    scenes = replace(runner, alone=True).run(samples.index, samples.copy, samples.keys)
    return Chunk(runner, scenes, samples.copy)


def _iou_ceilings(chunk: Chunk) -> Floats | None:
    ((name, encoder),) = chunk.recipe.encoders.items()
    return encoder.iou_ceilings(chunk.scenes, chunk.context(name), grading.WEAK_IOU / _MARGIN)
