"""Coverage of a file of train2017's size on one core, against the dense IoU matrix, and the
outcomes of 100 epochs against the scan of one.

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

from benchmarks.baselines import DenseRpn
from benchmarks.make_coco import TRAIN_IMAGES, write_coco
from benchmarks.timing import peak_megabytes, print_table, race
from inspector import Pipeline, open_dataset, outcomes
from inspector.recipe_coverage.scan import coverage, shuffled

RECIPE = "tensorpack-fpn"
DENSE_IMAGES = 100
ROUNDS = 3
EPOCHS = 100


class Scan(NamedTuple):
    images: int
    objects: int
    seconds: float
    peak: int  # MB


def scan(path: Path) -> Scan:
    """The best of some whole scans: steps, assignment, reasons and the final table."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    pipeline = Pipeline(open_dataset(path), RECIPE)

    def once() -> Scan:
        start = time.perf_counter()
        with ThreadPoolExecutor(1) as executor:
            table = coverage(pipeline, executor=executor)
        return Scan(len(pipeline), len(table), time.perf_counter() - start, peak_megabytes())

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


def outcome_row(path: Path, preset: str) -> tuple[str, ...]:
    """In CPU time, on one thread."""
    pipeline = Pipeline(open_dataset(path), preset)
    with ThreadPoolExecutor(1) as executor:
        start = time.process_time()
        coverage(pipeline, executor=executor)
        one = time.process_time() - start
        objects = outcomes(pipeline, EPOCHS, executor=executor).counts.objects
        every = time.process_time() - start - one
    return f"`{preset}`", f"{objects:,}", f"{one:.1f}", f"{every:.1f}", f"{every / one:.1f}×"


def report(scans: list[Scan], full: Scan, dense: dict[str, float]) -> None:
    ours = full.seconds / full.images
    print(f"{RECIPE} on {full.images:,} images and {full.objects:,} objects, one core\n")
    print_table(
        ["Method", "ms an image", "Seconds for the file", "Coverage is faster by"],
        [
            *(
                (
                    name,
                    f"{per_image * 1e3:.1f}",
                    f"{per_image * full.images:,.0f} (extrapolated)",
                    f"{per_image / ours:,.0f}x",
                )
                for name, per_image in dense.items()
            ),
            ("Coverage", f"{ours * 1e3:.3f}", f"{full.seconds:.1f}", ""),
        ],
    )
    print_table(
        ["Images", "Objects", "Seconds", "µs an object", "Peak MB"],
        [
            (
                f"{result.images:,}",
                f"{result.objects:,}",
                f"{result.seconds:.1f}",
                f"{result.seconds / result.objects * 1e6:.1f}",
                f"{result.peak:,}",
            )
            for result in scans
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
        tenth = generated(TRAIN_IMAGES // 10)
        scans = [in_fresh_process(tenth), full]
        dense = dense_seconds(path)
        if options.ten_times:
            scans.append(in_fresh_process(generated(TRAIN_IMAGES * 10)))
        report(scans, full, dense)
        rows = [outcome_row(path, RECIPE)]
        print_table(["Preset", "Objects", "One epoch, s", f"{EPOCHS} epochs, s", "Ratio"], rows)


if __name__ == "__main__":
    main()
