"""Grades each appearance of an object, and derives the object's outcome from its grades."""

from __future__ import annotations

from enum import IntEnum

import numpy as np
import pandas as pd

from inspector.datasets import Dataset
from inspector.pipeline import Pipeline
from inspector.structures.arrays import Array, Bools, Floats, Ints
from inspector.structures.assignment import Fate
from inspector.structures.polygons import ShapeKind

WEAK_IOU = 0.1
WEAK_SIDE = 2  # px on the input
SETTLED = 3  # sound targets, after which an object is trained whatever follows
ENOUGH_IN_VIEW = 10  # appearances, without which few targets say nothing about the recipe

OUTCOMES = NEVER, WEAKLY, RARELY, TRAINED, IGNORED = (
    "never trained",
    "weakly trained",
    "rarely trained",
    "trained",
    "ignored",
)
UNDERTRAINED = NEVER, WEAKLY, RARELY


class Grade(IntEnum):
    """What one appearance gives an object. Of several encoders' grades, the lowest counts."""

    OUT_OF_VIEW = 0
    LOST = 1
    WEAK = 2
    SOUND = 3
    IGNORED = 4


def grades(
    fate: Ints, best_iou: Floats, side: Floats, in_view: Bools, rows: Ints, data: Dataset
) -> Ints:
    """(N,) a Grade for each appearance of the objects in `rows`. `side` is the shorter, in px."""
    weak = is_weak(best_iou, side, rows, data)
    has_target = (fate == Fate.TRAINED) | (fate == Fate.CANDIDATE)
    return np.select(
        [fate == Fate.IGNORED, has_target & weak, has_target, in_view],
        [Grade.IGNORED, Grade.WEAK, Grade.SOUND, Grade.LOST],
        Grade.OUT_OF_VIEW,
    )


def is_weak(best_iou: Floats, side: Floats, rows: Ints, data: Dataset) -> Bools:
    """(N,) whether a target with this IoU, for an object of this shorter `side` in px, is weak."""
    # A line is drawn as thick as its encoder says, however thin its box.
    thin = (side.astype(np.float32) < WEAK_SIDE) & (data.kinds[rows] != ShapeKind.LINE)
    weak: Bools = thin | (best_iou.astype(np.float32) < np.float32(WEAK_IOU))
    return weak


def table_grades(table: pd.DataFrame, data: Dataset) -> Ints:
    """The grade of each row of a table of fates."""
    return grades(
        table["fate"].cat.codes.to_numpy(),
        table["best_iou"].to_numpy(),
        least_sides(table),
        (table["visible"].to_numpy() > 0) & ~table["cropped"].to_numpy(),
        table["object"].to_numpy(),
        data,
    )


def least_sides(table: pd.DataFrame) -> Floats:
    """(N,) px: each appearance's shorter side, at its narrowest if the recipe tracks that."""
    names = ["narrowest"] if "narrowest" in table else ["width", "height"]
    sides: Floats = table[names].to_numpy().min(axis=1)
    return sides


def example_scores(grade: Ints, visible: Array) -> Floats:
    """(N,) how well each appearance shows what goes wrong. A weak one is best, then a lost one."""
    score: Floats = np.where(grade < Grade.SOUND, 2.0 * grade + visible, -1.0)
    return score


def outcome_codes(tally: Ints, pipeline: Pipeline) -> Ints:
    """(N,) positions in OUTCOMES, from each object's appearances by grade, `tally` (N, grades)."""
    sound, weak = tally[:, Grade.SOUND], tally[:, Grade.WEAK]
    no_target = sound + weak == 0
    data = pipeline.data
    left_out = data.crowd | data.ignore | pipeline.unwanted
    left_out |= tally[:, Grade.IGNORED] > 0
    conditions = {
        IGNORED: no_target & left_out,
        NEVER: no_target,
        WEAKLY: sound == 0,
        RARELY: (sound < SETTLED) & (in_view(tally) >= ENOUGH_IN_VIEW),
    }
    codes = [OUTCOMES.index(outcome) for outcome in conditions]
    return np.select(list(conditions.values()), codes, OUTCOMES.index(TRAINED))


def in_view(tally: Ints) -> Ints:
    count: Ints = tally[:, Grade.LOST : Grade.SOUND + 1].sum(axis=1)
    return count
