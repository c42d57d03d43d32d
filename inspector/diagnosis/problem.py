"""One thing that harms a project, and the rule by which such things are ranked."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from inspector.checks import Severity
from inspector.curation.splitting.division import learnt_objects
from inspector.datasets import Dataset
from inspector.diagnosis.advice import Commands, Tool
from inspector.structures.arrays import Ints

Remedy = Literal["fix", "review", "recipe", "data"]

_FEWEST_OF_A_CLASS = 20  # objects; in a smaller class, one object is a large share by chance
_NOTABLE_CLASS_SHARE = 0.1


class Harm(IntEnum):
    """How badly a problem harms a project, the gravest first."""

    STOPS_TRAINING = 0
    SPOILS_SCORE = 1
    TEACHES_WRONGLY = 2


@dataclass(frozen=True, eq=False, kw_only=True)
class Problem:
    code: str
    severity: Severity = "warning"
    harm: Harm = Harm.TEACHES_WRONGLY
    remedy: Remedy
    count: int
    share: float  # of the objects, images or epochs that the message counts
    message: str  # what is wrong, and how much it affects
    why: str
    task: str = ""  # what a person has to do, unless the tool does it all
    tool: Tool = Tool.NONE
    weight: float | None = None  # ranks it among problems of one harm; by default, `share` does
    objects: Ints | None = None  # the rows to show, where no finding leads to them
    findings: pd.DataFrame | None = None  # the rows of `check` that it stands for
    epochs: int | None = None  # how long the next run should be
    fixed_by_writing: str = ""  # the change that mends it, if no label has to change for that

    def advice(self, commands: Commands | None = None) -> str:
        """The one next step: the task, and where to do it."""
        where = self.tool.value.format(**(commands or Commands())._asdict())
        return f"{self.task} {where}".strip()

    @property
    def rank(self) -> tuple[Harm, float]:
        return self.harm, -(self.share if self.weight is None else self.weight)


class Extent(NamedTuple):
    """How much of a dataset some objects are."""

    share: float
    class_share: float  # of the class that they affect most
    class_name: str

    @classmethod
    def of(cls, data: Dataset, rows: Ints) -> Extent:
        counted = learnt_objects(data) | data.stray
        totals = np.bincount(data.classes[counted], minlength=len(data.class_names) + 1)
        affected = np.bincount(data.classes[rows[counted[rows]]], minlength=len(totals))
        shares = np.where(totals >= _FEWEST_OF_A_CLASS, affected / totals.clip(1), 0)
        worst = int(shares.argmax())
        name = data.class_names[worst] if shares[worst] else ""
        return cls(min(len(rows) / max(int(counted.sum()), 1), 1), float(shares[worst]), name)

    @property
    def weight(self) -> float:
        return max(self.share, self.class_share)

    def is_at_least(self, share: float) -> bool:
        """Whether it is that share of all the objects, or a notable share of one class."""
        return self.share >= share or self.class_share >= _NOTABLE_CLASS_SHARE

    def __str__(self) -> str:
        whole = f"{percent(self.share)} of the objects"
        if self.class_share >= max(_NOTABLE_CLASS_SHARE, 2 * self.share):
            return f"{whole}, and {percent(self.class_share)} of the class {self.class_name!r}"
        return whole


def percent(share: float) -> str:
    if 0 < share < 0.001:
        return "under 0.1%"
    return f"{share:.1%}" if 0 < share < 0.1 or 0.99 < share < 1 else f"{share:.0%}"


def agreeing(count: int, text: str) -> str:
    """A text with the count for "#", and the singular or the plural for each "[is|are]"."""
    parts = text.replace("]", "[").split("[")
    parts[1::2] = [choice.split("|")[count != 1] for choice in parts[1::2]]
    return "".join(parts).replace("#", f"{count:,}")
