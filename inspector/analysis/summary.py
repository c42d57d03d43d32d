"""What a coverage table says: totals, breakdowns, causes and the worst cases."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from inspector.analysis.appearances import appearances
from inspector.analysis.bins import BINS
from inspector.core import boxes
from inspector.core.arrays import Bools, Floats, Ints
from inspector.core.assignment import Fate
from inspector.core.errors import InspectorError
from inspector.pipeline import Pipeline
from inspector.pipeline.arguments import require
from inspector.pipeline.fates import FATES, LOST, fate_table
from inspector.pipeline.pipeline import require_pipeline

Grouping = Literal[
    "class", "size", "input_size", "aspect", "level", "split", "zoom", "visible", "swell"
]
GROUPINGS: dict[Grouping, str] = {
    "class": "Class",
    "size": "Size in the image",
    "input_size": "Size on the input",
    "aspect": "Width to height",
    "level": "Level",
    "split": "Split",
    "zoom": "Scaled by",
    "visible": "Left after cuts",
    "swell": "Box swollen by",
}
OUTCOMES = NEVER_TRAINED, SOMETIMES_LOST, NEVER_LOST, ALWAYS_IGNORED = (
    "never trained",
    "sometimes lost",
    "never lost",
    "ignored",
)
CANDIDATES_NOTE = (
    "A candidate has locations among which the model's predictions will choose."
    " It is not counted as lost, but it may never be trained."
)
_NUMBER = r"-?\d[\d,.]*"


@dataclass(frozen=True)
class Totals:
    """Objects by their outcome over all epochs, and appearances by their fate."""

    objects: int  # without those that are always ignored
    never_trained: int
    sometimes_lost: int
    appearances: int  # without the ignored ones
    trained: int
    candidates: int
    lost: int
    out_of_view: int  # those of the lost that were cropped away whole
    lost_share: float
    positives: float  # the mean of an appearance that has any
    best_iou: float  # the mean of those that reach the encoder; NaN if it has no such measure


class Summary:
    """A table from `coverage(pipeline)`, read for one encoder or, by default, for all together.

    Together, an appearance is lost if any encoder loses it. An object's tiles in one epoch are one
    appearance, with the best of their fates. Shares are of the appearances that are not ignored.
    """

    def __init__(self, pipeline: Pipeline, table: pd.DataFrame, encoder: str | None = None) -> None:
        require_pipeline(pipeline)
        _require_scan(table, pipeline)
        self.pipeline = pipeline
        self.encoders: list[str] = table["encoder"].cat.categories.tolist()
        if encoder is not None:
            if encoder not in self.encoders:
                raise InspectorError(
                    f"there is no encoder {encoder!r}; choose from {', '.join(self.encoders)}"
                )
            self.encoders, table = [encoder], table[table["encoder"] == encoder]
        self.table = table

    def __repr__(self) -> str:
        lost = f"{self.totals.lost:,} of {self.totals.appearances:,} appearances lost"
        return f"<Summary {self.pipeline.recipe.name}: {lost}>"

    @property
    def candidates_only(self) -> bool:
        """Whether the model's predictions have the last word. If so, show `CANDIDATES_NOTE`."""
        encoders = self.pipeline.recipe.encoders
        return any(encoders[name].candidates_only for name in self.encoders if name in encoders)

    @cached_property
    def appearances(self) -> pd.DataFrame:
        """Coverage's columns, and image, label, lost, size, input_size and aspect.

        `size` is the root of the labelled box's area, and `input_size` that times `zoom`.
        """
        seen, data = appearances(self.table, self.pipeline.recipe), self.pipeline.data
        rows = seen["object"].to_numpy()
        width, height = boxes.sides(data.boxes).clip(0).T
        size = np.sqrt(width * height).astype(np.float32)[rows]
        return seen.assign(
            image=data.image_of[rows],
            label=data.objects["label"].array.take(rows),
            lost=seen["fate"].isin(LOST),
            size=size,
            input_size=size * seen["zoom"],
            aspect=boxes.ratio(width, height, np.nan).astype(np.float32)[rows],
        )

    @cached_property
    def objects(self) -> pd.DataFrame:
        """A row an object, indexed by its row in `data.objects`.

        It has an `outcome`, its numbers of `appearances` and `times_lost`, and the columns of one
        appearance: a lost one if there is any, and of those the one that shows most of it.
        """
        seen = self.appearances
        rows, lost = seen["object"].to_numpy(), seen["lost"].to_numpy()
        order = np.lexsort((-seen["visible"].to_numpy(), ~self._counted, ~lost, rows))
        chosen = order[np.diff(rows[order], prepend=-1) > 0]
        counted, times_lost = (counts[rows[chosen]] for counts in self._chances)
        outcome = np.select([counted == 0, times_lost == counted, times_lost > 0], [3, 0, 1], 2)
        return (
            seen.take(chosen)
            .set_index("object")
            .assign(
                outcome=pd.Categorical.from_codes(outcome, pd.Index(OUTCOMES)),
                appearances=counted,
                times_lost=times_lost,
            )
        )

    @cached_property
    def fates(self) -> dict[str, int]:
        """How many appearances have each fate."""
        return dict(
            zip(FATES, np.bincount(self._codes, minlength=len(FATES)).tolist(), strict=True)
        )

    @cached_property
    def totals(self) -> Totals:
        seen, (chances, times_lost) = self.appearances, self._chances
        total, lost = int(chances.sum()), int(times_lost.sum())
        return Totals(
            objects=int(np.count_nonzero(chances)),
            never_trained=int(self._never_trained.sum()),
            sometimes_lost=int(np.count_nonzero(times_lost) - self._never_trained.sum()),
            appearances=total,
            trained=self.fates[Fate.TRAINED.label],
            candidates=self.fates[Fate.CANDIDATE.label],
            lost=lost,
            out_of_view=int(out_of_view(seen).sum()),
            lost_share=lost / max(total, 1),
            positives=float(seen["positives"][self._counted & (seen["positives"] > 0)].mean()),
            best_iou=float(seen["best_iou"][self._counted].astype(float).mean()),
        )

    def groups(self, by: Grouping) -> pd.Categorical[str]:
        """The group of each row of `appearances`."""
        seen = self.appearances
        if by in BINS:
            groups = BINS[by].of(seen[by].to_numpy())
        elif by == "split":
            groups = pd.Categorical(self.pipeline.data.images["split"]).take(
                seen["image"].to_numpy()
            )
        elif by in ("class", "level"):
            groups = pd.Categorical(seen["label" if by == "class" else by])
        else:
            raise InspectorError(f"there is no grouping {by!r}; choose from {', '.join(GROUPINGS)}")
        if "none" not in groups.categories:
            groups = groups.add_categories(["none"])
        return groups.fillna("none")

    def breakdown(self, by: Grouping) -> pd.DataFrame:
        """A row for each group that has an appearance, in the groups' own order.

        Columns: group; objects and never_trained; appearances, a count for each fate, and
        out_of_view, which are among the dropped; trained_share, candidate_share and lost_share;
        and the means of positives, best_iou, zoom, visible and swell.
        """
        groups, seen, counted = self.groups(by), self.appearances, self._counted
        codes, count = groups.codes.astype(np.int64), len(groups.categories)
        fates = np.bincount(codes * len(FATES) + self._codes, minlength=count * len(FATES))
        table = pd.DataFrame(fates.reshape(count, len(FATES)), columns=FATES)
        total = np.bincount(codes[counted], minlength=count)
        members = pd.unique(seen["object"].to_numpy()[counted] * count + codes[counted])
        member, group = np.divmod(members, count)

        def share(fates: list[str]) -> Floats:
            return boxes.ratio(table[fates].sum(axis=1).to_numpy(float), total * 1.0, np.nan)

        def mean(column: str, where: pd.Series[bool] | bool = True) -> Floats:
            values = seen[column].to_numpy()
            known = counted & np.isfinite(values) & np.asarray(where)
            sums = np.bincount(codes[known], values[known], count).astype(float)
            return boxes.ratio(sums, np.bincount(codes[known], minlength=count) * 1.0, np.nan)

        columns = {
            "group": groups.categories,
            "objects": np.bincount(group, minlength=count),
            "never_trained": np.bincount(group[self._never_trained[member]], minlength=count),
            "appearances": total,
            **{fate: table[fate] for fate in FATES},
            "out_of_view": np.bincount(codes[out_of_view(seen)], minlength=count),
            "trained_share": share([Fate.TRAINED.label]),
            "candidate_share": share([Fate.CANDIDATE.label]),
            "lost_share": share(LOST),
            "positives": mean("positives", seen["positives"] > 0),
            "best_iou": mean("best_iou"),
            "zoom": mean("zoom"),
            "visible": mean("visible"),
            "swell": mean("swell", seen["visible"] > 0),
        }
        return pd.DataFrame(columns)[table.any(axis=1)].reset_index(drop=True)

    @cached_property
    def losses(self) -> pd.DataFrame:
        """The lost appearances, each with a `cause`: its reason with "#" for every number."""
        lost = self.appearances[self.appearances["lost"]]
        return lost.assign(cause=lost["reason"].str.replace(_NUMBER, "#", regex=True))

    def causes(self) -> pd.DataFrame:
        """Commonest first: fate, cause, appearances, objects, and one reason as an example."""
        causes = self.losses.groupby(["fate", "cause"], observed=True, as_index=False).agg(
            appearances=("object", "size"),
            objects=("object", "nunique"),
            example=("reason", "first"),
        )
        return causes.sort_values("appearances", ascending=False, kind="stable", ignore_index=True)

    def flagged(self) -> pd.DataFrame:
        """Coverage's rows that carry a warning, once for each `flag`. Tiles count one by one."""
        rows = self.table[self.table["flag"] != ""]
        rows = rows.assign(flag=rows["flag"].str.split("; ")).explode("flag")
        # What a step did is on the row of every encoder.
        return rows.drop_duplicates(["object", "sample", "epoch", "copy", "flag"])

    def flags(self) -> pd.DataFrame:
        """Commonest first: flag, times, objects."""
        counts = self.flagged().groupby("flag", as_index=False)
        flags = counts.agg(times=("object", "size"), objects=("object", "nunique"))
        return flags.sort_values("times", ascending=False, kind="stable", ignore_index=True)

    def worst(self, count: int = 24) -> pd.DataFrame:
        """Rows of `objects`: the most often lost, taken in turn from each fate and each image.

        Those that were only ever cropped away whole come last.
        """
        lost = self.objects[self.objects["times_lost"] > 0]
        lost = lost.assign(rate=lost["times_lost"] / lost["appearances"])
        lost = lost.sort_values(["rate", "size"], ascending=False, kind="stable")
        repeat = lost.groupby(["fate", "image"]).cumcount()
        turn = lost.groupby(["fate", repeat]).cumcount()
        return lost.take(np.lexsort((turn, repeat, out_of_view(lost)))[:count]).drop(columns="rate")

    @cached_property
    def _chances(self) -> tuple[Ints, Ints]:
        """For each of the dataset's objects, its appearances that count and its lost ones."""
        rows, count = self.appearances["object"].to_numpy(), len(self.pipeline.data.boxes)
        return (
            np.bincount(rows[self._counted], minlength=count),
            np.bincount(rows[self.appearances["lost"]], minlength=count),
        )

    @cached_property
    def _never_trained(self) -> Bools:
        chances, times_lost = self._chances
        never: Bools = (chances > 0) & (times_lost == chances)
        return never

    @cached_property
    def _codes(self) -> Ints:
        return self.appearances["fate"].cat.codes.to_numpy()

    @cached_property
    def _counted(self) -> Bools:
        return np.not_equal(self._codes, Fate.IGNORED)


def _require_scan(table: pd.DataFrame, pipeline: Pipeline) -> None:
    require(table, pd.DataFrame, "the table that `coverage` gives")
    columns = fate_table(pipeline.chunk([], batched=False)).columns
    coded = table.select_dtypes("category")
    if (
        {*columns} - {*table}
        or {"encoder", "fate"} - {*coded}
        or coded["fate"].cat.categories.tolist() != FATES
    ):
        raise InspectorError(
            "the table lacks columns or categories that `coverage` gave it; Parquet keeps both"
        )
    if table["object"].max() >= len(pipeline.data.boxes):
        raise InspectorError("the table is of another dataset than the pipeline's")


def out_of_view(rows: pd.DataFrame) -> pd.Series[bool]:
    """Which appearances were cropped away whole."""
    return (rows["fate"] == Fate.DROPPED.label) & (rows["visible"] == 0)
