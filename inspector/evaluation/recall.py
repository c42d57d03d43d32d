"""Measures whether the model finds fewer of the objects that its recipe leaves undertrained."""

from __future__ import annotations

import math
from typing import NamedTuple

import pandas as pd

from inspector.evaluation.matching import FOUND, MISSED
from inspector.recipe_coverage.grading import IGNORED, UNDERTRAINED

MIN_GROUP = 10  # a smaller group's recall says nothing

_Z = 1.96  # standard deviations in a 95% interval


class Recall(NamedTuple):
    objects: int
    found: int
    missed: int

    @classmethod
    def of(cls, statuses: pd.Series[str]) -> Recall:
        return cls(len(statuses), int((statuses == FOUND).sum()), int((statuses == MISSED).sum()))

    @property
    def share(self) -> float:
        return self.found / self.objects if self.objects else math.nan

    @property
    def interval(self) -> tuple[float, float]:
        return wilson(self.found, self.objects)


def wilson(count: int, total: int) -> tuple[float, float]:
    """Wilson's 95% interval for a share, which also holds for small totals and near 0 and 1."""
    if not total:
        return 0, 1
    spread = _Z * math.sqrt(count * (1 - count / total) + _Z**2 / 4)
    middle, scale = count + _Z**2 / 2, total + _Z**2
    return max((middle - spread) / scale, 0), min((middle + spread) / scale, 1)


def by_outcome(objects: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for outcome, statuses in _counted(objects).groupby("outcome", observed=True)["status"]:
        recall = Recall.of(statuses)
        rows.append((outcome, *recall, recall.share, *recall.interval))
    return pd.DataFrame(rows, columns=["outcome", *Recall._fields, "recall", "low", "high"])


def undertrained_and_trained(objects: pd.DataFrame) -> tuple[Recall, Recall]:
    counted = _counted(objects)
    undertrained = counted["outcome"].isin(UNDERTRAINED)
    return Recall.of(counted["status"][undertrained]), Recall.of(counted["status"][~undertrained])


def _counted(objects: pd.DataFrame) -> pd.DataFrame:
    return objects[(objects["status"] != IGNORED) & (objects["outcome"] != IGNORED)]
