"""Coverage of a file of train2017's size on one core, against the dense IoU matrix.

    python -m benchmarks.scan [--coco FILE] [--ten-times]

Each scan runs in a fresh process that also opens the file, so its peak memory covers both.
`--ten-times` adds a file ten times that size, which needs 5 GB of disk and several minutes.
"""

from __future__ import annotations

import argparse
import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from inspector.analysis.estimate import Estimate

from benchmarks.baselines import DenseRpn
from benchmarks.make_coco import TRAIN_IMAGES, write_coco
from benchmarks.timing import peak_megabytes, print_table, race
from inspector import Pipeline, open_dataset
from inspector.analysis.coverage.scan import coverage, shuffled
from inspector.analysis.coverage.summary import Summary

RECIPE = "tensorpack-fpn"
DENSE_IMAGES = 100
ROUNDS = 3


class Scan(NamedTuple):
    images: int
    objects: int
    seconds: float
    peak: int  # MB
    first_after: float  # seconds until the first estimate
    first: Estimate
    lost_share: float


def scan(path: Path) -> Scan:
    """The best of some whole scans: steps, assignment, reasons, estimates and the final table."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    pipeline = Pipeline(open_dataset(path), RECIPE)

    def once() -> Scan:
        start, estimates = time.perf_counter(), []
        with ThreadPoolExecutor(1) as executor:
            table = coverage(
                pipeline,
                executor=executor,
                on_estimate=lambda own: estimates.append((time.perf_counter() - start, own)),
            )
        seconds = time.perf_counter() - start
        lost = Summary(pipeline, table).totals.lost_share
        return Scan(len(pipeline), len(table), seconds, peak_megabytes(), *estimates[0], lost)

    return min(once() for _ in range(ROUNDS))


def in_fresh_process(path: Path) -> Scan:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(scan, path).result()


def dense_seconds(path: Path) -> dict[str, float]:
    """For one image, from a random sample. The boxes are handed over already resized."""
    pipeline = Pipeline(open_dataset(path), RECIPE)
    scenes = pipeline.chunk(shuffled(pipeline)[:DENSE_IMAGES], batched=False).survivors
    boxes, counted = scenes.objects.boxes, ~scenes.objects.ignored
    samples = [
        (boxes[scenes.span(at)][counted[scenes.span(at)]], *scenes.size[at].tolist())
        for at in range(len(scenes))
    ]
    dense = DenseRpn(pipeline.recipe.targets[0])

    def label_all() -> None:
        for sample in samples:
            dense(*sample)

    entrants = {"Dense matrix in C, as tensorpack": label_all}
    return {name: best / len(samples) for name, best in race(entrants, rounds=2).items()}


def report(scans: list[Scan], full: Scan, dense: dict[str, float]) -> None:
    ours = full.seconds / full.images
    print(f"{RECIPE} on {full.images:,} images and {full.objects:,} objects, one core\n")
    print_table(
        ["Method", "ms an image", "Seconds for the file", "Coverage is faster by"],
        [
            *(
                (
                    name,
                    f"{own * 1e3:.1f}",
                    f"{own * full.images:,.0f} (extrapolated)",
                    f"{own / ours:,.0f}x",
                )
                for name, own in dense.items()
            ),
            ("Coverage", f"{ours * 1e3:.3f}", f"{full.seconds:.1f}", ""),
        ],
    )
    print_table(
        ["Images", "Objects", "Seconds", "µs an object", "Peak MB", "First estimate", "Lost"],
        [
            (
                f"{own.images:,}",
                f"{own.objects:,}",
                f"{own.seconds:.1f}",
                f"{own.seconds / own.objects * 1e6:.1f}",
                f"{own.peak:,}",
                f"{own.first.low:.2%} to {own.first.high:.2%} after {own.first_after:.2f} s",
                f"{own.lost_share:.2%}",
            )
            for own in scans
        ],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--coco", type=Path, help="a COCO file; by default one is generated")
    parser.add_argument("--ten-times", action="store_true", help="also ten times train2017's size")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["INSPECTOR_CACHE"] = folder

        def generated(images: int) -> Path:
            write_coco(path := Path(folder, f"{images}.json"), images)
            return path

        path = options.coco or generated(TRAIN_IMAGES)
        full = in_fresh_process(path)
        scans = [in_fresh_process(generated(TRAIN_IMAGES // 10)), full]
        dense = dense_seconds(path)
        if options.ten_times:
            scans.append(in_fresh_process(generated(TRAIN_IMAGES * 10)))
        report(scans, full, dense)


if __name__ == "__main__":
    main()
