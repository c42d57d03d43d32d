"""The scan of a whole schedule. Three sound targets settle an object, so most need few epochs."""

from __future__ import annotations

import math
from collections.abc import Callable, Generator
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass, fields, replace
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
from inspector.recipe_coverage.scan import chunk_runs, require_within_limit, scan_weights
from inspector.structures.arrays import Bools, Floats, Ints, expand
from inspector.structures.dice import Keys, sample_keys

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
    """
    require_pipeline(pipeline)
    require_callbacks(progress=progress)
    epochs = pipeline.recipe.epochs if epochs is None else whole("epochs", epochs, 1, MAX_EPOCHS)
    return _Scan(pipeline, epochs, executor, progress).run()


def fills_no_batch(pipeline: Pipeline) -> bool:
    """Whether the recipe drops short batches, and the dataset is too small for a full one."""
    order = pipeline.recipe.order
    return order.drops_last and 0 < len(Pool.of(pipeline, epoch=0)) < order.batch_size


@dataclass(frozen=True)
class _Appearances:
    """S samples of epochs that run the same steps. Each stands for `times` equal ones."""

    index: Ints
    copy: Ints
    epoch: Ints
    keys: Keys
    times: Ints

    def __len__(self) -> int:
        return len(self.index)

    @classmethod
    def of(cls, seed: int, epoch: int, index: Ints, copy: Ints) -> _Appearances:
        keys = sample_keys(seed, epoch, index, copy)
        return cls(index, copy, np.full_like(index, epoch), keys, np.ones_like(index))

    @classmethod
    def concat(cls, parts: list[_Appearances]) -> _Appearances:
        names = (column.name for column in fields(cls))
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))

    def take(self, chosen: Ints | Bools | slice) -> _Appearances:
        return _Appearances(*(column[chosen] for column in vars(self).values()))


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
        probe = _Appearances.of(self._pipeline.seed, start, plan.index[:_PROBE], plan.copy[:_PROBE])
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

    def _planned(self, epochs: range) -> _Appearances:
        """What the first few of these epochs hold, of the images that may settle an object."""
        wanted = np.full(len(self._data), self._pipeline.recipe.borrows)
        wanted[self._data.image_of[self._unsettled]] = True
        parts: list[_Appearances] = []
        for epoch in epochs:
            plan = self._schedule.plan(epoch)
            chosen = wanted[plan.index]
            parts.append(
                _Appearances.of(self._pipeline.seed, epoch, plan.index[chosen], plan.copy[chosen])
            )
            if len(parts) * len(parts[-1]) >= _SAMPLES_A_ROUND:
                break
        return _Appearances.concat(parts)

    def _showing_unsettled(self, samples: _Appearances) -> _Appearances:
        """Which images a mosaic borrows shows when the steps are run on those objects alone."""
        few = self._data.select(objects=self._unsettled)
        runner = self._pipeline.runner(int(samples.epoch[0]), batched=False)
        widest = {name: step.widest_draws() for name, step in runner.recipe.named_steps}
        runner = replace(runner, data=few, fixed=widest, reasons=None)
        weights = scan_weights(few, runner.recipe)
        found = [part.take(shown) for part, shown in self._map(_showing, runner, samples, weights)]
        return _Appearances.concat(found)

    def _run_round(self, samples: _Appearances, rolls: set[repeats.Roll]) -> set[repeats.Roll]:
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

    def _distinct(self, samples: _Appearances, rolls: set[repeats.Roll]) -> _Appearances:
        if not len(samples) or math.isinf(repeats.possibilities(rolls)):
            return samples
        variant = samples.copy % self._pipeline.variants(int(samples.epoch[0]))[samples.index]
        codes, _ = pd.factorize(repeats.signatures(rolls, samples.keys, samples.index, variant))
        first = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
        return replace(samples.take(first), times=np.bincount(codes))

    def _note_examples(self, samples: _Appearances, graded: _Graded) -> None:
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
            samples = _Appearances.of(self._pipeline.seed, epoch, index, copy)
            parts += [samples.take(run) for run in chunk_runs(self._weights[index])]
        wanted = np.isin(np.arange(len(self._tally)), rows)
        tables = [fate_table(self._pipeline.chunk([], batched=False))]
        with closing(map_chunks(_fates, self._pipeline, parts, self._executor)) as results:
            for done, table in enumerate(results):
                tables.append(table[wanted[table["object"].to_numpy()]])
                self._report(done, len(parts))
        return pd.concat(tables, ignore_index=True)

    def _map(
        self,
        work: Callable[[_Shared, _Appearances], _Result],
        shared: _Shared,
        samples: _Appearances,
        weights: Ints,
    ) -> Generator[tuple[_Appearances, _Result]]:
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
            groups = [own[samples.index[own].argsort(kind="stable")] for own in groups]
        parts = [
            samples.take(own[run])
            for own in groups
            for run in chunk_runs(weights[samples.index[own]])
        ]
        with closing(map_chunks(work, shared, parts, self._executor)) as results:
            for done, pair in enumerate(zip(parts, results, strict=True), 1):
                yield pair
                self._report(done if work is _grade else 0, len(parts))

    def _share(self, epoch: int) -> float:
        """Of the whole work, when so many epochs are done. The first few take the most."""
        return 0.95 * math.log1p(epoch) / math.log1p(self._epochs)

    def _report(self, done: int, total: int) -> None:
        if progress := staged(self._progress, *self._span):
            progress(done, total)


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


def _grade(pipeline: Pipeline, samples: _Appearances) -> _Graded:
    plain = pipeline.runner(int(samples.epoch[0]), batched=False)
    runner = repeats.WatchedRunner(**vars(plain))
    parts, start = [], 0
    for chunk in chunks_of(runner, samples.index, samples.copy, samples.keys):
        objects = chunk.scenes.objects
        side = np.minimum(*objects.sides.T)
        in_view = (objects.visible > 0) & ~objects.cropped
        each = (
            grading.grades(own.fate, own.best_iou, side, in_view, objects.row, pipeline.data)
            for own in (all_verdicts(chunk, name) for name in judges(chunk))
        )
        grade = np.min(list(each), axis=0)
        telling = grading.telling(grade, objects.visible)
        parts.append((objects.row, start + objects.scene, grade, telling))
        start += len(chunk)
    rows, sample, grade, telling = map(np.concatenate, zip(*parts, strict=True))
    return _Graded(rows, sample, grade, telling, runner.rolls)


def _showing(runner: StepRunner, samples: _Appearances) -> Ints:
    """The positions of the samples that hold any object once all images are borrowed."""
    last = max(at for at, step in enumerate(runner.recipe.steps) if step.pictures > 1)
    runner = replace(runner, epoch=int(samples.epoch[0]))
    return np.unique(runner.run(samples.index, samples.copy, samples.keys, last + 1).objects.scene)


def _fates(pipeline: Pipeline, samples: _Appearances) -> pd.DataFrame:
    runner = pipeline.runner(int(samples.epoch[0]), batched=False)
    return pd.concat(map(fate_table, chunks_of(runner, samples.index, samples.copy, samples.keys)))
