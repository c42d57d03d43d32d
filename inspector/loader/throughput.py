"""How fast a loader is, and where its time goes."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle

import pandas as pd

from inspector.common.errors import SampleError
from inspector.loader.loader import Loader
from inspector.loader.workers import prefetched
from inspector.pipeline.stopwatch import Stopwatch, timed

_KINDS = ("labels", "pixels", "encoder", "batch")


@dataclass(frozen=True)
class Throughput:
    images_per_second: float  # with the loader's workers
    batches_per_second: float
    samples: int  # how many those rates rest on
    parts: pd.DataFrame  # part, kind, ms (a sample, on one thread) and share, in working order


def measure(loader: Loader, epoch: int = 0, seconds: float = 2.0) -> Throughput:
    """Run that epoch's batches for about so long. The loader's position stays as it is.

    The kinds of part are "labels" (a step's draws and geometry), "pixels" (decoding, the folded
    warp, colour, normalising), "encoder" and "batch".
    """
    steps = range(len(loader.plan(epoch)))
    if not steps:
        raise SampleError(f"epoch {epoch} has no batches to measure")

    def size_of(step: int) -> int:
        return len(loader.batch(epoch, step)["index"])

    size_of(0)  # first use fills caches
    stopwatch = Stopwatch()
    with stopwatch.running(), timed("batch", "collate"):
        samples = sum(map(size_of, _for_a_while(steps, seconds / 2)))
    parts = pd.DataFrame(
        [(name, kind, 1e3 * spent / samples) for (kind, name), spent in stopwatch.seconds.items()],
        columns=["part", "kind", "ms"],
    ).sort_values("kind", key=lambda kinds: kinds.map(_KINDS.index), kind="stable")
    parts["share"] = parts["ms"] / parts["ms"].sum()

    start = time.perf_counter()
    sizes = list(prefetched(size_of, _for_a_while(steps, seconds / 2), loader.workers))
    spent = time.perf_counter() - start
    return Throughput(
        sum(sizes) / spent, len(sizes) / spent, sum(sizes), parts.reset_index(drop=True)
    )


def _for_a_while(steps: range, seconds: float) -> Iterator[int]:
    """Cycle through the steps until the time is up, yielding at least one."""
    end = time.perf_counter() + seconds
    for step in cycle(steps):
        yield step
        if time.perf_counter() >= end:
            return
