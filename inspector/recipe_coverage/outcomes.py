"""Each object's outcome over a whole schedule, without making every sample of every epoch.

An outcome follows from counting an object's sound, weak and lost appearances (see `grading`). To
count them all would take a hundred times as long as one epoch. Four shortcuts give the same counts
wherever they can change an outcome:

1. Objects are settled early. An object with three sound targets is trained whatever follows, so
   later epochs hold only the images that still have an unsettled object. Epochs are scanned in
   rounds that grow longer as fewer such images are left.
2. Equal samples are made once. A recipe that only flips can make two samples of an image, however
   many epochs there are. `repeats` notes what the steps ask of their dice. Samples with the same
   answers are made once and counted many times. If a step then asks something new, the round is
   done again with that question added.
3. Mosaics are screened. Any sample may borrow an unsettled object, so the first shortcut could skip
   none. The steps are therefore run first on the unsettled objects alone, up to the last step that
   borrows. Only the samples that show one of them are made in full.
4. Reasons are written last. The scan keeps only a grade for each appearance, and notes the one that
   shows each object's trouble best. At the end, those few samples are made again for their reasons.

The tests hold the result to a plain count over every sample that a loader would serve.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Generator
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np
import pandas as pd

from inspector.common.arguments import whole
from inspector.common.parallel import Progress, map_chunks, require_callbacks, staged
from inspector.components.epoch_order import NEAR
from inspector.loader.pool import Pool
from inspector.loader.sampler import Sampler
from inspector.pipeline import Pipeline
from inspector.pipeline.fates import all_verdicts, fate_table, judges
from inspector.pipeline.pipeline import require_pipeline
from inspector.pipeline.recipe.recipe import MAX_EPOCHS
from inspector.pipeline.runner import StepRunner
from inspector.pipeline.scanning import chunks_of
from inspector.recipe_coverage import grading, repeats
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
from inspector.structures.arrays import Floats, Ints, expand

_SAMPLES_A_ROUND = 3_000_000  # bounds the memory that a round's plan takes
_PROBE = 32  # samples that show what the recipe asks of its dice
_STEADY = 8  # epochs after which few more objects settle, so that the rest can be foreseen

_Shared = TypeVar("_Shared")
_Result = TypeVar("_Result")


def outcomes(
    pipeline: Pipeline,
    epochs: int | None = None,
    *,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Outcomes:
    """Which objects are never, weakly or rarely trained, in the samples that a loader serves.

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


class _Graded(NamedTuple):
    """Appearances, and what the steps and encoders asked of their dice."""

    rows: Ints
    sample: Ints  # position in the chunk's samples
    grade: Ints
    telling: Floats
    rolls: set[repeats.Roll]


class _Scan:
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
        self._telling = np.full(len(data.boxes), -1.0)
        self._example = np.zeros((len(data.boxes), 3), np.int64)  # epoch, image and copy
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
        """Rounds grow, since fewer and fewer objects are left to settle in them."""
        plan = self._schedule.plan(start)
        probe = Samples.of(self._pipeline.seed, start, plan.index[:_PROBE], plan.copy[:_PROBE])
        rolls = _grade(self._pipeline, probe).rolls if len(probe) else set()
        while start < stop and len(probe) and self._unsettled.any():
            if not start:
                length = math.ceil(grading.SETTLED / self._schedule.order.passes)
            else:
                length = stop if repeats.possibilities(rolls) <= 4 * start else start // 2
            samples = self._planned(range(start, min(start + max(length, 1), stop)))
            reached = int(samples.epoch[-1]) + 1 if len(samples) else start + max(length, 1)
            self._span = self._share(start), self._share(min(reached, stop))
            if start and self._pipeline.recipe.borrows:
                samples = self._showing_unsettled(samples)
            before = self._scanned
            rolls = self._run_round(samples, rolls)
            if start >= _STEADY and repeats.possibilities(rolls) > self._epochs:
                to_come = (self._scanned - before) * (self._epochs - reached) // (reached - start)
                require_within_limit(self._scanned + to_come)
            start = reached

    def _planned(self, epochs: range) -> Samples:
        """What the first few of these epochs hold, of the images that may settle an object."""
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

    def _showing_unsettled(self, samples: Samples) -> Samples:
        """Which images a mosaic borrows shows when the steps are run on those objects alone."""
        few = self._data.select(objects=self._unsettled)
        runner = self._pipeline.runner(int(samples.epoch[0]), batched=False)
        widest = {name: step.widest_draws() for name, step in runner.recipe.named_steps}
        runner = replace(runner, data=few, fixed=widest, reasons=None)
        weights = scan_weights(few, runner.recipe)
        found = [part.take(shown) for part, shown in self._map(_showing, runner, samples, weights)]
        return Samples.concat(found)

    def _run_round(self, samples: Samples, rolls: set[repeats.Roll]) -> set[repeats.Roll]:
        """Tally the samples. Gives `rolls`, with any more that they turn out to ask for."""
        distinct = self._distinct(samples, rolls)
        objects = np.bincount(self._data.image_of, minlength=len(self._data))
        tiles = self._pipeline.variants(int(samples.epoch[0])) if len(samples) else 1
        require_within_limit(self._scanned + int((objects / tiles)[distinct.index].sum()))
        tally = np.zeros_like(self._tally)
        with closing(self._map(_grade, self._pipeline, distinct, self._weights)) as results:
            for part, graded in results:
                if len(distinct) < len(samples) and not graded.rolls <= rolls:
                    return self._run_round(samples, rolls | graded.rolls)
                rolls = rolls | graded.rolls
                np.add.at(tally, (graded.rows, graded.grade), part.times[graded.sample])
                self._note_examples(part, graded)
                self._scanned += len(graded.rows)
                require_within_limit(self._scanned)
        self._tally += tally
        self._unsettled &= self._tally[:, Grade.SOUND] < grading.SETTLED
        # A crowd that the encoder has ignored once is ignored in every epoch.
        flagged = self._data.crowd | self._data.ignore
        self._unsettled &= ~(flagged & (self._tally[:, Grade.IGNORED] > 0))
        return rolls

    def _distinct(self, samples: Samples, rolls: set[repeats.Roll]) -> Samples:
        if not len(samples) or math.isinf(repeats.possibilities(rolls)):
            return samples
        variant = samples.copy % self._pipeline.variants(int(samples.epoch[0]))[samples.index]
        codes, _ = pd.factorize(repeats.signatures(rolls, samples.keys, samples.index, variant))
        first = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
        return replace(samples.take(first), times=np.bincount(codes))

    def _note_examples(self, samples: Samples, graded: _Graded) -> None:
        better = np.flatnonzero(graded.telling > self._telling[graded.rows])
        better = better[np.argsort(-graded.telling[better], kind="stable")]
        rows, first = np.unique(graded.rows[better], return_index=True)
        chosen = samples.take(graded.sample[better[first]])
        self._telling[rows] = graded.telling[better[first]]
        self._example[rows] = np.column_stack([chosen.epoch, chosen.index, chosen.copy])

    def _example_fates(self, rows: Ints) -> pd.DataFrame:
        """Reasons take time to write, so only the samples that serve as examples get them."""
        seen = self._telling[rows] >= 0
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
        work: Callable[[_Shared, Samples], _Result],
        shared: _Shared,
        samples: Samples,
        weights: Ints,
    ) -> Generator[tuple[Samples, _Result]]:
        recipe, is_large = self._pipeline.recipe, len(self._pipeline.subset.served) > NEAR
        if is_large and any(
            step.draws_by_epoch and step.runs_in(int(samples.epoch[0]))
            for step in recipe.steps
            if len(samples)
        ):
            groups = np.split(np.arange(len(samples)), np.flatnonzero(np.diff(samples.epoch)) + 1)
        else:
            groups = [np.arange(len(samples))]
        if is_tiled(recipe):  # an image's tiles together, as its labels are then read once
            groups = [group[samples.index[group].argsort(kind="stable")] for group in groups]
        parts = [
            samples.take(group[run])
            for group in groups
            for run in chunk_runs(weights[samples.index[group]])
        ]
        with closing(map_chunks(work, shared, parts, self._executor)) as results:
            for done, pair in enumerate(zip(parts, results, strict=True), 1):
                yield pair
                self._report(done if work is _grade else 0, len(parts))

    def _share(self, epoch: int) -> float:
        """The share of the scan that is finished after so many epochs.

        The first few take longest.
        """
        return 0.95 * math.log1p(epoch) / math.log1p(self._epochs)

    def _report(self, done: int, total: int) -> None:
        staged(self._progress, *self._span)(done, total)


def _schedule(pipeline: Pipeline) -> Sampler:
    """The recipe's, without what only arranges an epoch's samples and takes time to."""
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


def _grade(pipeline: Pipeline, samples: Samples) -> _Graded:
    plain = pipeline.runner(int(samples.epoch[0]), batched=False)
    runner = repeats.WatchedRunner(**vars(plain))
    parts, start = [], 0
    for chunk in chunks_of(runner, samples.index, samples.copy, samples.keys):
        objects = chunk.scenes.objects
        side = objects.least_sides
        in_view = (objects.visible > 0) & ~objects.cropped
        each = (
            grading.grades(
                verdicts.fate, verdicts.best_iou, side, in_view, objects.row, pipeline.data
            )
            for verdicts in (all_verdicts(chunk, name) for name in judges(chunk))
        )
        grade = np.min(list(each), axis=0)
        telling = grading.telling(grade, objects.visible)
        parts.append((objects.row, start + objects.scene, grade, telling))
        start += len(chunk)
    rows, sample, grade, telling = map(np.concatenate, zip(*parts, strict=True))
    return _Graded(rows, sample, grade, telling, runner.rolls)


def _showing(runner: StepRunner, samples: Samples) -> Ints:
    """The positions of the samples that hold any object once all images are borrowed."""
    last = max(at for at, step in enumerate(runner.recipe.steps) if step.pictures > 1)
    runner = replace(runner, epoch=int(samples.epoch[0]))
    return np.unique(runner.run(samples.index, samples.copy, samples.keys, last + 1).objects.scene)
