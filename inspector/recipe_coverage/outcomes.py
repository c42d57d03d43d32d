"""Each object's outcome over a whole schedule, without making every sample of every epoch.

An outcome follows from counting an object's sound, weak and lost appearances (see `grading`). To
count them all would take a hundred times as long as one epoch. But an object with three sound
targets is trained whatever follows. We call it *settled*, and stop counting for it. Most objects
settle within a few epochs, so the work lies in following the rest to the last epoch. These
shortcuts make that cheap, and none of them changes a count of an unsettled object:

1. Only images with an unsettled object are scanned. The epochs are taken in rounds, and after each
   round the settled objects drop out. Rounds grow longer, since ever fewer objects settle in them.
2. Equal samples are made once. A recipe that only flips can make two samples of an image, however
   many epochs there are. `repeats` notes what the steps ask of their dice. Samples with the same
   answers are made once and counted many times. If a step then asks something new, the round is
   done again with that question added.
3. Mosaics are screened. Any sample may borrow an unsettled object, so the first shortcut could skip
   none. The steps are therefore run first on the unsettled objects alone, up to the last step that
   borrows. Only the samples that show one of them are made in full.
4. Weak targets are counted without matching. SSD gives every object a box, so a tiny object gets a
   weak target in each of its samples and never settles. It goes through the steps alone, and the
   encoder bounds its IoU. Only the samples that this leaves in doubt are made in full.
5. Encoders judge only the unsettled objects, which `Context.followed` names. That matters where a
   verdict needs a mask to be drawn or a polygon to be shrunk.
6. Reasons are written last. The scan keeps only a grade for each appearance, and notes the one that
   shows each object's trouble best. At the end, those few samples are made again for their reasons.

This module plans the rounds and keeps the counts. `tallying` has the passes over a chunk. The tests
hold the result to a plain count over every sample that a loader would serve.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Generator
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import replace
from itertools import groupby
from typing import Any, TypeVar

import msgspec
import numpy as np
import pandas as pd

from inspector.common.arguments import whole
from inspector.common.parallel import Progress, map_chunks, require_callbacks, staged
from inspector.components.epoch_order import NEAR
from inspector.loader.pool import Pool
from inspector.loader.sampler import Sampler
from inspector.pipeline import Pipeline
from inspector.pipeline.fates import fate_table
from inspector.pipeline.pipeline import require_pipeline
from inspector.pipeline.recipe.recipe import MAX_EPOCHS
from inspector.pipeline.runner import StepRunner
from inspector.recipe_coverage import grading, repeats, tallying
from inspector.recipe_coverage.appearances import is_tiled
from inspector.recipe_coverage.grading import Grade
from inspector.recipe_coverage.result import Outcomes
from inspector.recipe_coverage.scan import (
    Samples,
    chunk_runs,
    fates_of,
    require_within_limit,
    scan_weights,
)
from inspector.structures.arrays import Ints, expand

_SAMPLES_A_ROUND = 3_000_000  # bounds the memory that a round's plan takes
_PROBE = 32  # samples that show what the recipe asks of its dice
_STEADY = 8  # epochs after which few more objects settle, so that the rest can be foreseen

_Result = TypeVar("_Result")


def outcomes(
    pipeline: Pipeline,
    epochs: int | None = None,
    *,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Outcomes:
    """Find the objects that are never, weakly or rarely trained in the samples a loader serves.

    Args:
        epochs: The length of the schedule; by default, the recipe's `epochs`.
        executor: Where the chunks of samples run; by default, on threads here.
        progress: Called with the percentage done and 100.

    Example:
        inspector.outcomes(pipeline).undertrained[["label", "outcome", "why"]]
    """
    require_pipeline(pipeline)
    require_callbacks(progress=progress)
    epochs = pipeline.recipe.epochs if epochs is None else whole("epochs", epochs, 1, MAX_EPOCHS)
    return _Scan(pipeline, epochs, executor, progress).run()


def fills_no_batch(pipeline: Pipeline) -> bool:
    """Whether the recipe drops short batches, and the dataset is too small for a full one."""
    order = pipeline.recipe.order
    return order.drops_last and 0 < len(Pool.of(pipeline, epoch=0)) < order.batch_size


class _Scan:
    """The state of one call of `outcomes`."""

    def __init__(
        self, pipeline: Pipeline, epochs: int, executor: Executor | None, progress: Progress | None
    ) -> None:
        self._pipeline, self._epochs = pipeline, epochs
        self._executor, self._progress = executor, progress
        data = self._data = pipeline.data
        self._rows = np.sort(data.rows_of(pipeline.subset.images)[0])
        self._weights = scan_weights(data, pipeline.recipe)
        self._schedule = _schedule(pipeline)
        self._tally = np.zeros((len(data.boxes), len(Grade)), np.int64)
        self._example = np.zeros((len(data.boxes), 3), np.int64)  # epoch, image and copy
        self._example_score = np.full(len(data.boxes), -1.0)
        self._unsettled = np.isin(data.image_of, pipeline.subset.served)
        self._unsettled &= ~pipeline.unwanted
        self._scanned = 0  # appearances
        self._span = 0.0, 0.0  # the part of the progress bar that this round fills

    def run(self) -> Outcomes:
        steps = self._pipeline.recipe.steps
        for _, phase in groupby(range(self._epochs), lambda n: [s.runs_in(n) for s in steps]):
            epochs = list(phase)
            self._run_phase(epochs[0], epochs[-1] + 1)
        self._span = 0.95, 1.0
        codes = grading.outcome_codes(self._tally, self._pipeline)[self._rows]
        fates = self._example_fates(self._rows[codes < len(grading.UNDERTRAINED)])
        self._report(1, 1)
        return Outcomes(self._pipeline, self._epochs, self._rows, self._tally, fates)

    def _run_phase(self, start: int, stop: int) -> None:
        """Scan the epochs from `start` up to `stop`, which all run the same steps."""
        plan = self._schedule.plan(start)
        probe = Samples.of(self._pipeline.seed, start, plan.index[:_PROBE], plan.copy[:_PROBE])
        if not len(probe):
            return
        _, rolls = tallying.grade_samples(self._runner(start), probe)
        can_bound = tallying.can_bound_iou(self._runner(start))
        while start < stop and self._unsettled.any():
            end = min(start + self._round_length(start, rolls), stop)
            samples = self._planned(range(start, end))
            reached = int(samples.epoch[-1]) + 1 if len(samples) else end
            self._span = self._share(start), self._share(reached)
            before = self._scanned
            if start and self._pipeline.recipe.borrows:
                samples = self._showing_unsettled(samples, start)
            elif start and can_bound and math.isinf(repeats.possibilities(rolls)):
                samples = self._count_weak(samples, start)
            rolls = self._count(samples, start, rolls)
            self._settle()
            if start >= _STEADY and repeats.possibilities(rolls) > self._epochs:
                to_come = (self._scanned - before) * (self._epochs - reached) // (reached - start)
                require_within_limit(self._scanned + to_come)
            start = reached

    def _round_length(self, start: int, rolls: set[repeats.Roll]) -> int:
        """How many epochs the round takes that begins at the epoch `start`."""
        if not start:  # just enough for an object to settle
            steps = (step for step in self._pipeline.recipe.steps if step.runs_in(0))
            chances = self._schedule.order.passes * math.prod(step.pictures for step in steps)
            return math.ceil(grading.SETTLED / chances)
        if repeats.possibilities(rolls) <= 4 * start:  # the other epochs hold mostly repeats
            return self._epochs
        return max(start // 2, 1)

    def _runner(self, epoch: int) -> StepRunner:
        return replace(self._pipeline.runner(epoch, batched=False), followed=self._unsettled.copy())

    def _planned(self, epochs: range) -> Samples:
        """The samples that may hold an unsettled object, in as many of `epochs` as fit a round."""
        wanted = np.full(len(self._data), self._pipeline.recipe.borrows)
        wanted[self._data.image_of[self._unsettled]] = True
        parts: list[Samples] = []
        for epoch in epochs:
            plan = self._schedule.plan(epoch)
            chosen = wanted[plan.index]
            parts.append(
                Samples.of(self._pipeline.seed, epoch, plan.index[chosen], plan.copy[chosen])
            )
            if len(parts) * len(parts[-1]) >= _SAMPLES_A_ROUND:
                break
        return Samples.concat(parts)

    def _showing_unsettled(self, samples: Samples, epoch: int) -> Samples:
        """Keep the samples that hold an unsettled object once they have borrowed their images."""
        weights = scan_weights(self._data, self._pipeline.recipe, self._unsettled)
        results = self._map(tallying.showing_unsettled, samples, epoch, weights, reports=False)
        return Samples.concat([samples.take(slice(0)), *(part.take(at) for part, at in results)])

    def _count_weak(self, samples: Samples, epoch: int) -> Samples:
        """Count the samples whose unsettled objects are surely weak, and return the others."""
        weights = scan_weights(self._data, self._pipeline.recipe, self._unsettled)
        others = [samples.take(slice(0))]
        results = self._map(tallying.grade_weak_samples, samples, epoch, weights, reports=False)
        with closing(results):
            for part, (graded, in_doubt) in results:
                self._add(self._tally, part, graded)
                others.append(part.take(in_doubt))
        return Samples.concat(others)

    def _count(self, samples: Samples, epoch: int, rolls: set[repeats.Roll]) -> set[repeats.Roll]:
        """Make the samples in full and count them. Returns `rolls`, and any more they asked for."""
        distinct = self._distinct(samples, epoch, rolls)
        objects = np.bincount(self._data.image_of, minlength=len(self._data))
        per_sample = objects / self._pipeline.variants(epoch)
        require_within_limit(self._scanned + int(per_sample[distinct.index].sum()))
        tally = np.zeros_like(self._tally)
        with closing(self._map(tallying.grade_samples, distinct, epoch, self._weights)) as results:
            for part, (graded, asked) in results:
                if len(distinct) < len(samples) and not asked <= rolls:
                    return self._count(samples, epoch, rolls | asked)
                rolls = rolls | asked
                self._add(tally, part, graded)
        self._tally += tally
        return rolls

    def _distinct(self, samples: Samples, epoch: int, rolls: set[repeats.Roll]) -> Samples:
        """One of each group of equal samples, with the size of the group as its `times`."""
        if not len(samples) or math.isinf(repeats.possibilities(rolls)):
            return samples
        variant = samples.copy % self._pipeline.variants(epoch)[samples.index]
        codes, _ = pd.factorize(repeats.signatures(rolls, samples.keys, samples.index, variant))
        first = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
        return replace(samples.take(first), times=np.bincount(codes))

    def _add(self, tally: Ints, samples: Samples, graded: tallying.Graded) -> None:
        """Add a chunk's appearances to `tally`, and note those that are better examples."""
        np.add.at(tally, (graded.rows, graded.grade), samples.times[graded.sample])
        scores = graded.example_score
        better = np.flatnonzero(scores > self._example_score[graded.rows])
        better = better[np.argsort(-scores[better], kind="stable")]
        rows, first = np.unique(graded.rows[better], return_index=True)
        chosen = samples.take(graded.sample[better[first]])
        self._example_score[rows] = scores[better[first]]
        self._example[rows] = np.column_stack([chosen.epoch, chosen.index, chosen.copy])
        self._scanned += graded.scanned
        require_within_limit(self._scanned)

    def _settle(self) -> None:
        self._unsettled &= self._tally[:, Grade.SOUND] < grading.SETTLED
        # A crowd that the encoder has ignored once is ignored in every epoch.
        flagged = self._data.crowd | self._data.ignore
        self._unsettled &= ~(flagged & (self._tally[:, Grade.IGNORED] > 0))

    def _example_fates(self, rows: Ints) -> pd.DataFrame:
        """Make the examples of these objects again, and return their rows of the table of fates."""
        seen = self._example_score[rows] >= 0
        unseen = np.unique(self._data.image_of[rows[~seen]])
        owner, copies = expand(self._pipeline.variants()[unseen])
        first_epoch = np.column_stack([np.zeros_like(owner), unseen[owner], copies])
        examples = np.unique(np.vstack([self._example[rows[seen]], first_epoch]), axis=0)
        parts = []
        for epoch in np.unique(examples[:, 0]).tolist():
            index, copy = examples[examples[:, 0] == epoch, 1:].T
            samples = Samples.of(self._pipeline.seed, epoch, index, copy)
            parts += [samples.take(run) for run in chunk_runs(self._weights[index])]
        wanted = np.isin(np.arange(len(self._tally)), rows)
        tables = [fate_table(self._pipeline.chunk([], batched=False))]
        with closing(map_chunks(fates_of, self._pipeline, parts, self._executor)) as results:
            for done, table in enumerate(results):
                tables.append(table[wanted[table["object"].to_numpy()]])
                self._report(done, len(parts))
        return pd.concat(tables, ignore_index=True)

    def _map(
        self,
        work: Callable[[StepRunner, Samples], _Result],
        samples: Samples,
        epoch: int,
        weights: Ints,
        reports: bool = True,
    ) -> Generator[tuple[Samples, _Result]]:
        """Cut the samples into chunks, and yield each chunk with the result of `work` on it.

        `epoch` is any that runs the same steps. Without `reports`, the progress stands still, but
        the caller can still cancel.
        """
        recipe, groups = self._pipeline.recipe, [np.arange(len(samples))]
        by_epoch = any(step.draws_by_epoch and step.runs_in(epoch) for step in recipe.steps)
        if by_epoch and len(self._pipeline.subset.served) > NEAR:
            groups = np.split(groups[0], np.flatnonzero(np.diff(samples.epoch)) + 1)
        if is_tiled(recipe):  # an image's tiles together, as its labels are then read once
            groups = [group[samples.index[group].argsort(kind="stable")] for group in groups]
        parts = [
            samples.take(group[run])
            for group in groups
            for run in chunk_runs(weights[samples.index[group]])
        ]
        with closing(map_chunks(work, self._runner(epoch), parts, self._executor)) as results:
            for done, pair in enumerate(zip(parts, results, strict=True), 1):
                yield pair
                self._report(done if reports else 0, len(parts))

    def _share(self, epochs: int) -> float:
        """The share of the scan that is finished after so many epochs. The first take longest."""
        return 0.95 * math.log1p(epochs) / math.log1p(self._epochs)

    def _report(self, done: int, total: int) -> None:
        staged(self._progress, *self._span)(done, total)


def _schedule(pipeline: Pipeline) -> Sampler:
    """The recipe's sampler, without the slow options that only change the order within an epoch."""
    order = pipeline.recipe.order
    changes: dict[str, Any] = {
        "group_by_aspect": False,
        "omit_skipped": False,
        "sort_by_aspect": order.sort_by_aspect and order.drops_last,
    }
    if not order.drops_last and not order.mixes:
        changes["shuffle"] = False
    if fills_no_batch(pipeline):  # nobody trains on no batches, so the loader is given a size
        changes["batch_size"] = 1
    changes["fail_below_one_batch"] = False
    return Sampler(pipeline, msgspec.structs.replace(order, **changes), quiet=True)
