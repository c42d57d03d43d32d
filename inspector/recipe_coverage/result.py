"""What becomes of each object over a whole schedule, and the appearance that shows why."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from inspector.checks.labels.faulty import faulty_objects
from inspector.pipeline import Pipeline
from inspector.pipeline.task_aligned import can_choose
from inspector.recipe_coverage import grading
from inspector.recipe_coverage.grading import OUTCOMES, UNDERTRAINED, Grade
from inspector.structures.arrays import Ints
from inspector.structures.assignment import Fate

_NUMBER = r"-?\d[\d,.]*"


@dataclass(frozen=True)
class Counts:
    """Objects by their outcome."""

    objects: int  # without the ignored ones
    never_trained: int
    weakly_trained: int
    rarely_trained: int
    ignored: int

    @property
    def undertrained(self) -> int:
        return self.never_trained + self.weakly_trained + self.rarely_trained


class Outcomes:
    """What `outcomes(pipeline)` gives. Its tables are indexed by rows of `data.objects`."""

    def __init__(
        self, pipeline: Pipeline, epochs: int, rows: Ints, tally: Ints, fates: pd.DataFrame
    ) -> None:
        """`tally` (N, grades) counts the appearances of all the dataset's objects, of which `rows`
        are judged. `fates` holds some appearances of each one that is undertrained.
        """
        self.pipeline, self.epochs = pipeline, epochs
        self._rows, self._tally, self._fates = rows, tally, fates
        self._codes = grading.outcome_codes(tally, pipeline)

    def __repr__(self) -> str:
        counts = self.counts
        return (
            f"<Outcomes {self.pipeline.recipe.name}: of {counts.objects:,} objects,"
            f" {counts.never_trained:,} never, {counts.weakly_trained:,} weakly and"
            f" {counts.rarely_trained:,} rarely trained>"
        )

    @cached_property
    def counts(self) -> Counts:
        each = np.bincount(self._codes[self._rows], minlength=len(OUTCOMES))
        never, weakly, rarely, _, ignored = each.tolist()
        return Counts(len(self._rows) - ignored, never, weakly, rarely, ignored)

    @property
    def trained(self) -> Ints:
        """The rows of the objects that are trained, or candidates."""
        return self._rows.compress(self._codes[self._rows] == OUTCOMES.index(grading.TRAINED))

    @cached_property
    def faulty(self) -> Ints:
        """The rows of the undertrained objects that `check` says to delete or redraw."""
        rows = self._rows[self._codes[self._rows] < len(UNDERTRAINED)]
        return rows[faulty_objects(self.pipeline.data)[rows]] if len(rows) else rows

    @property
    def candidates_only(self) -> bool:
        """Whether the model's predictions make the last choice, so "trained" is "candidate"."""
        encoders = self.pipeline.recipe.encoders
        names = self._fates["encoder"].cat.categories
        open_ = [encoders[n] for n in names if n in encoders and encoders[n].candidates_only]
        return not all(map(can_choose, open_)) if self.pipeline.model else bool(open_)

    @cached_property
    def objects(self) -> pd.DataFrame:
        """A row an object: outcome, image, label, and size, the root of its box's area in px."""
        data, rows = self.pipeline.data, self._rows
        last_word = Fate.CANDIDATE.label if self.candidates_only else grading.TRAINED
        names = pd.Index([*UNDERTRAINED, last_word, grading.IGNORED])
        columns = {
            "outcome": pd.Categorical.from_codes(self._codes[rows], names),
            "image": data.image_of[rows],
            "label": data.objects["label"].array.take(rows),
            "size": np.sqrt(data.sides[rows].clip(0).prod(axis=1)),
        }
        return pd.DataFrame(columns, index=pd.Index(rows, name="object"))

    @cached_property
    def undertrained(self) -> pd.DataFrame:
        """The objects that are never, weakly or rarely trained, in that order.

        Images take turns, so that none fills a page. Beside the columns of `objects` are the
        numbers of appearances `in_view`, `weak` and `sound`, and coverage's columns for the
        appearance that shows the trouble best. `why` puts that in words, and `cause` is the same
        with "#" for every number.
        """
        found = self.objects[self.objects["outcome"].isin(UNDERTRAINED)]
        tally = self._tally[found.index]
        found = found.assign(
            in_view=grading.in_view(tally), weak=tally[:, Grade.WEAK], sound=tally[:, Grade.SOUND]
        ).join(self._examples(found.index))
        why = self._why(found, appears=(tally.sum(axis=1) > 0).tolist())
        found = found.assign(why=why, cause=generalised(why))
        found = found.sort_values("size", ascending=False, kind="stable")
        turn = found.groupby(["outcome", "image"], observed=True).cumcount()
        return found.take(np.lexsort((turn, found["outcome"].cat.codes)))

    def causes(self) -> pd.DataFrame:
        """A row for each outcome and cause, the commonest first, with objects, size and example."""
        causes = self.undertrained.groupby(["outcome", "cause"], observed=True, as_index=False).agg(
            objects=("why", "size"), size=("size", "median"), example=("why", "first")
        )
        return causes.sort_values(
            ["outcome", "objects"], ascending=[True, False], ignore_index=True
        )

    def _examples(self, rows: pd.Index[int]) -> pd.DataFrame:
        fates = self._fates[self._fates["object"].isin(rows)]
        grade = grading.table_grades(fates, self.pipeline.data)
        scores = grading.example_scores(grade, fates["visible"].to_numpy())
        order = np.argsort(-scores, kind="stable")
        return fates.take(order).drop_duplicates("object").set_index("object")

    def _why(self, found: pd.DataFrame, appears: list[bool]) -> pd.Series[str]:
        weightless = np.setdiff1d(self.pipeline.subset.usable, self.pipeline.subset.served)
        unweighted = found["image"].isin(weightless).tolist()
        columns = (found[name].tolist() for name in ("fate", "reason", "best_iou", "cropped"))
        sides = grading.least_sides(found).tolist()
        where = "at its smallest" if "narrowest" in found else "on the input"

        def why(
            fate: str, reason: str, iou: float, cropped: bool, side: float, seen: bool, zero: bool
        ) -> str:
            if not seen and zero:
                return "its source has a weight of 0 in the recipe's order"
            if not seen and (fate != Fate.DROPPED.label or cropped):
                return "the recipe's order puts its image in no batch"
            if fate not in (Fate.TRAINED.label, Fate.CANDIDATE.label):
                return reason or fate
            if iou < grading.WEAK_IOU:
                return f"its best anchor has an IoU of only {_below(iou, 3)}"
            return f"its shorter side is only {_below(side, 1)} px {where}"

        texts = [why(*row) for row in zip(*columns, sides, appears, unweighted, strict=True)]
        return pd.Series(texts, found.index, dtype=str)


def generalised(reasons: pd.Series[str]) -> pd.Series[str]:
    """The reasons with "#" for every number, so that those of one kind are equal."""
    return reasons.str.replace(_NUMBER, "#", regex=True)


def _below(value: float, digits: int) -> str:
    """Rounded down, so that a value under a limit never reads as the limit."""
    return f"{np.floor(max(value, 0) * 10**digits) / 10**digits:.{digits}f}"
