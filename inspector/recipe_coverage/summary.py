"""What a coverage table says: totals, breakdowns, causes and the worst cases."""

from __future__ import annotations

from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from inspector.common.arguments import require
from inspector.common.errors import InspectorError
from inspector.common.parallel import Progress, staged
from inspector.pipeline import Pipeline
from inspector.pipeline.fates import FATES, LOST, fate_table
from inspector.pipeline.pipeline import require_pipeline
from inspector.recipe_coverage.appearances import appearances
from inspector.recipe_coverage.bins import BINS
from inspector.recipe_coverage.grading import UNDERTRAINED
from inspector.recipe_coverage.outcomes import outcomes as scan_outcomes
from inspector.recipe_coverage.result import Outcomes, generalised
from inspector.recipe_coverage.scan import MAX_TABLE_EPOCHS, coverage
from inspector.structures import boxes
from inspector.structures.arrays import Bools, Floats, Ints
from inspector.structures.assignment import Fate

Grouping = Literal[
    "class", "size", "input_size", "aspect", "level", "split", "zoom", "visible", "swell"
]
GROUPINGS: dict[Grouping, str] = {
    "class": "Class",
    "size": "Size in the image",
    "input_size": "Size on the input",
    "aspect": "Aspect ratio",
    "level": "Level",
    "split": "Split",
    "zoom": "Scale",
    "visible": "Share left visible",
    "swell": "Box growth from rotation",
}

_TABLE_ROWS = 1_000_000  # more would hardly change a share


@dataclass(frozen=True)
class Totals:
    """Objects by their outcome, and the table's appearances by their fate."""

    objects: int  # without the ignored ones
    never_trained: int
    weakly_trained: int
    rarely_trained: int
    sometimes_lost: int  # objects that are lost in some of the table's appearances, not in all
    appearances: int  # without the ignored ones
    trained: int
    candidates: int
    lost: int
    out_of_view: int  # cropped away by chance, which is no loss
    lost_share: float  # of the appearances in view
    positives: float  # the mean of an appearance that has any
    best_iou: float  # the mean of those that reach the encoder; NaN if it has no such measure


class Summary:
    """A table from `coverage(pipeline)`, read for one encoder or, by default, for all together.

    Together, an appearance is lost if any encoder loses it. An object's tiles in one epoch are one
    appearance, with the best of their fates. Shares are of the appearances that are in view and
    not ignored. Outcomes are those of `outcomes(pipeline)`, over the whole schedule, unless others
    are given.

    Args:
        table: What `coverage(pipeline)` gave, or a part with the same rows for each encoder.
        encoder: The name of the one encoder whose appearances count.
        outcomes: What `outcomes` gave for this pipeline, so that they are not scanned again.

    Example:
        inspector.Summary(pipeline, inspector.coverage(pipeline)).breakdown("size")
    """

    def __init__(
        self,
        pipeline: Pipeline,
        table: pd.DataFrame,
        encoder: str | None = None,
        outcomes: Outcomes | None = None,
    ) -> None:
        require_pipeline(pipeline)
        table = _checked(table, pipeline)
        self.pipeline = pipeline
        self.encoders: list[str] = table["encoder"].cat.categories.tolist()
        if encoder is not None:
            if encoder not in self.encoders:
                raise InspectorError(
                    f"there is no encoder {encoder!r}; choose from {', '.join(self.encoders)}"
                )
            self.encoders, table = [encoder], table[table["encoder"] == encoder]
            table = table.assign(encoder=table["encoder"].cat.set_categories(self.encoders))
        self.table, self._outcomes = table, outcomes

    def __repr__(self) -> str:
        lost = f"{self._chances[1].sum():,} of {self._in_view.sum():,} appearances in view lost"
        return f"<Summary {self.pipeline.recipe.name}: {lost}>"

    @cached_property
    def outcomes(self) -> Outcomes:
        return self._outcomes or scan_outcomes(self.pipeline)

    @property
    def candidates_only(self) -> bool:
        return self.outcomes.candidates_only

    @cached_property
    def appearances(self) -> pd.DataFrame:
        """Coverage's columns, and image, label, lost, size, input_size and aspect.

        `size` is the root of the labelled box's area, and `input_size` that times `zoom`.
        """
        seen, data = appearances(self.table, self.pipeline.recipe), self.pipeline.data
        rows = seen["object"].to_numpy()
        unwanted = self.pipeline.unwanted[rows]
        seen = seen.assign(
            fate=seen["fate"].mask(unwanted, Fate.IGNORED.label),
            cropped=seen["cropped"] & ~unwanted,
        )
        width, height = data.sides.clip(0).T
        size = np.sqrt(width * height).astype(np.float32)[rows]
        return seen.assign(
            image=data.image_of[rows],
            label=data.objects["label"].array.take(rows),
            lost=seen["fate"].isin(LOST) & ~seen["cropped"],
            size=size,
            input_size=size * seen["zoom"],
            aspect=boxes.ratio(width, height, np.nan).astype(np.float32)[rows],
        )

    @cached_property
    def objects(self) -> pd.DataFrame:
        """A row an object, indexed by its row in `data.objects`.

        It has an `outcome`, its numbers of `appearances` in view and `times_lost`, and the columns
        of one appearance: a lost one if there is any, and of those the one that shows most of it.
        """
        seen = self.appearances
        rows, lost = seen["object"].to_numpy(), seen["lost"].to_numpy()
        order = np.lexsort((-seen["visible"].to_numpy(), ~self._in_view, ~lost, rows))
        chosen = order[np.diff(rows[order], prepend=-1) > 0]
        counted, times_lost = (counts[rows[chosen]] for counts in self._chances)
        return (
            seen.take(chosen)
            .set_index("object")
            .assign(
                outcome=self.outcomes.objects["outcome"],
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
        in_view, lost = int(chances.sum()), int(times_lost.sum())
        counts = self.outcomes.counts
        return Totals(
            objects=counts.objects,
            never_trained=counts.never_trained,
            weakly_trained=counts.weakly_trained,
            rarely_trained=counts.rarely_trained,
            sometimes_lost=int(((times_lost > 0) & (times_lost < chances)).sum()),
            appearances=int(self._counted.sum()),
            trained=self.fates[Fate.TRAINED.label],
            candidates=self.fates[Fate.CANDIDATE.label],
            lost=lost,
            out_of_view=int(seen["cropped"].sum()),
            lost_share=lost / max(in_view, 1),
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

        Columns: group; objects, never_trained, weakly_trained and rarely_trained; appearances, a
        count for each fate, and out_of_view, which are among the dropped; trained_share,
        candidate_share and lost_share; and the means of positives, best_iou, zoom, visible
        and swell.
        """
        groups, seen, counted = self.groups(by), self.appearances, self._counted
        codes, count = groups.codes.astype(np.int64), len(groups.categories)
        fates = np.bincount(codes * len(FATES) + self._codes, minlength=count * len(FATES))
        table = pd.DataFrame(fates.reshape(count, len(FATES)), columns=FATES)
        total = np.bincount(codes[counted], minlength=count)
        members = pd.unique(seen["object"].to_numpy()[counted] * count + codes[counted])
        member, group = np.divmod(members, count)

        away = np.bincount(codes[seen["cropped"]], minlength=count)
        in_view: Floats = np.array(total - away, float)
        outcome = self.outcomes.objects["outcome"].reindex(member)

        def share(appearances: pd.Series[int]) -> Floats:
            return boxes.ratio(np.asarray(appearances, float), in_view, np.nan)

        def mean(column: str, where: pd.Series[bool] | bool = True) -> Floats:
            values = seen[column].to_numpy()
            known = self._in_view & np.isfinite(values) & np.asarray(where)
            sums = np.bincount(codes[known], values[known], count).astype(float)
            return boxes.ratio(sums, np.bincount(codes[known], minlength=count) * 1.0, np.nan)

        columns = {
            "group": groups.categories,
            "objects": np.bincount(group, minlength=count),
            **{
                name.replace(" ", "_"): np.bincount(group[outcome == name], minlength=count)
                for name in UNDERTRAINED
            },
            "appearances": total,
            **{fate: table[fate] for fate in FATES},
            "out_of_view": away,
            "trained_share": share(table[Fate.TRAINED.label]),
            "candidate_share": share(table[Fate.CANDIDATE.label]),
            "lost_share": share(table[LOST].sum(axis=1) - away),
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
        return lost.assign(cause=generalised(lost["reason"]))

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

    @cached_property
    def _chances(self) -> tuple[Ints, Ints]:
        """How often each of the dataset's objects is in view, and how often it is lost."""
        rows, count = self.appearances["object"].to_numpy(), len(self.pipeline.data.boxes)
        return (
            np.bincount(rows[self._in_view], minlength=count),
            np.bincount(rows[self.appearances["lost"]], minlength=count),
        )

    @cached_property
    def _codes(self) -> Ints:
        return self.appearances["fate"].cat.codes.to_numpy()

    @cached_property
    def _counted(self) -> Bools:
        return np.not_equal(self._codes, Fate.IGNORED)

    @cached_property
    def _in_view(self) -> Bools:
        in_view: Bools = self._counted & ~self.appearances["cropped"].to_numpy()
        return in_view


def summarize(
    pipeline: Pipeline,
    epochs: int | None = None,
    *,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Summary:
    """The outcomes of the whole schedule, with a table of its first epoch's appearances.

    Given `epochs`, both are over so many, as far as the table stays within a million rows.
    """
    found = scan_outcomes(pipeline, epochs, executor=executor, progress=staged(progress, 0, 0.8))
    room = max(_TABLE_ROWS // max(len(found.objects), 1), 1)
    table_epochs = min(epochs or 1, room, MAX_TABLE_EPOCHS)
    table = coverage(pipeline, table_epochs, executor=executor, progress=staged(progress, 0.8, 1))
    return Summary(pipeline, table, outcomes=found)


def _checked(table: pd.DataFrame, pipeline: Pipeline) -> pd.DataFrame:
    require(table, pd.DataFrame, "the table that `coverage` gives")
    if "cropped" not in table and {"fate", "visible"} <= {*table}:  # as version 1.0 saved it
        table = table.assign(
            cropped=(table["fate"] == Fate.DROPPED.label) & (table["visible"] == 0)
        )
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
    return table
