"""Opening a dataset: a COCO file of train2017's size beside other readers, and YOLO's scaling.

    python -m benchmarks.opening [--coco FILE] [--skip-yolo] [--tricks]

Each measurement runs in a fresh process, after its imports. hotcoco is included if installed.
"""

from __future__ import annotations

import argparse
import contextlib
import importlib
import importlib.util
import io
import multiprocessing
import os
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.make_coco import write_coco
from benchmarks.timing import peak_megabytes, print_table

YOLO_FILES = (10_000, 100_000)
YOLO_ROWS = "".join(f"{row} 0.{row + 2}1 0.52 0.125 0.25\n" for row in range(7))


def measure(reader: str, path: Path, cache: Path) -> tuple[float, int]:
    """Seconds to open, both DataFrames included, and the process's peak memory in MB."""
    os.environ["INSPECTOR_CACHE"] = str(cache)
    module = importlib.import_module(reader)
    start = time.perf_counter()
    if reader == "inspector.datasets":
        data = module.open_dataset(path)
        assert len(data.objects) > len(data.images)
    else:
        with contextlib.redirect_stdout(io.StringIO()):
            data = module.COCO(str(path))
    seconds = time.perf_counter() - start
    return seconds, peak_megabytes()


def in_fresh_process(reader: str, path: Path, cache: Path) -> tuple[float, int]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, reader, path, cache).result()


def first_and_again(path: Path, rounds: int) -> tuple[tuple[float, int], tuple[float, int]]:
    """The best first open, cache write included, and the best reopen."""
    first, again = [], []
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as cache:
            first.append(in_fresh_process("inspector.datasets", path, Path(cache)))
            again.append(in_fresh_process("inspector.datasets", path, Path(cache)))
    return min(first), min(again)


def compare_coco(path: Path, scratch: Path) -> None:
    readers = {"pycocotools": "pycocotools.coco", "hotcoco": "hotcoco"}
    results = {
        name: min(in_fresh_process(reader, path, scratch) for _ in range(2))
        for name, reader in readers.items()
        if importlib.util.find_spec(name)
    }
    results["Inspector, first open"], results["Inspector, reopen"] = first_and_again(path, 3)
    base_seconds, base_peak = results["pycocotools"]
    print(f"COCO file of {path.stat().st_size / 1e6:,.0f} MB\n")
    print_table(
        ["Reader", "Seconds", "Speed vs pycocotools", "Peak MB", "Memory vs pycocotools"],
        [
            (
                name,
                f"{seconds:.3f}",
                f"{base_seconds / seconds:.1f}x",
                peak,
                f"{peak / base_peak:.2f}",
            )
            for name, (seconds, peak) in results.items()
        ],
    )


def time_tricks(path: Path) -> None:
    """Each trick of `fastjson` against the plain way, on the file's annotations."""
    import msgspec  # here, so that these add nothing to the other readers' memory
    import numpy as np

    from inspector.datasets.formats.coco.records import Annotation, decoder
    from inspector.datasets.io.fastjson import JsonStream, as_array

    seconds: Counter[str] = Counter()

    @contextlib.contextmanager
    def timed(name: str) -> Iterator[None]:
        start = time.process_time()
        yield
        seconds[name] += time.process_time() - start

    copies = []
    with path.open("rb") as stream:
        source = JsonStream(stream, str(path))
        for key in source.keys():  # noqa: SIM118
            if key != b"annotations":
                source.value()
                continue
            batches = source.batches(decoder(Annotation))
            while True:
                with timed("batches"):
                    batch = next(batches, None)
                if batch is None:
                    break
                shapes = [record.segmentation for record in batch.records]
                ids = [record.id for record in batch.records] * 8  # as many numbers as a record has
                with timed("spans"):
                    batch.spans(shapes)
                with timed("copies"):
                    copies += map(bytes, shapes)
                with timed("struct"):
                    as_array("q", ids)
                with timed("numpy"):
                    np.array(ids, np.int64)
    copied = sum(map(len, copies)) / 1e6
    with timed("whole"):
        whole = msgspec.defstruct("Whole", [("annotations", list[Annotation])])
        msgspec.json.decode(path.read_bytes(), type=whole, strict=False)
    rows = [
        ("A megabyte at a time", "batches", "whole", f"{path.stat().st_size / 1e6:,.0f}"),
        ("Spans of shapes, not copies", "spans", "copies", f"{copied:,.0f}"),
        ("Arrays through struct", "struct", "numpy", "0"),
    ]
    print_table(
        ["Trick", "Seconds", "Seconds the plain way", "MB that the plain way also holds"],
        [
            (name, f"{seconds[own]:.2f}", f"{seconds[plain]:.2f}", held)
            for name, own, plain, held in rows
        ],
    )


def write_yolo(folder: Path, count: int) -> None:
    from PIL import Image  # here, so that it adds nothing to the other readers' memory

    picture = io.BytesIO()
    Image.new("RGB", (64, 48)).save(picture, "JPEG")
    for kind, suffix, content in (
        ("images", "jpg", picture.getvalue()),
        ("labels", "txt", YOLO_ROWS.encode()),
    ):
        (folder / kind / "train").mkdir(parents=True)
        for index in range(count):
            (folder / kind / "train" / f"{index:06d}.{suffix}").write_bytes(content)
    (folder / "data.yaml").write_text("train: images/train\nnames: [a, b, c, d, e, f, g]\n")


def scale_yolo(scratch: Path) -> None:
    rows = []
    for count in YOLO_FILES:
        write_yolo(scratch / str(count), count)
        (first, peak), (again, _) = first_and_again(scratch / str(count) / "data.yaml", 1)
        each = (f"{seconds / count * 1e6:.0f}" for seconds in (first, again))
        rows.append((f"{count:,}", f"{first:.2f}", f"{again:.2f}", *each, peak))
    print("YOLO, seven boxes an image\n")
    header = ["Label files", "First open, s", "Reopen, s", "First, µs a file", "Reopen, µs a file"]
    print_table([*header, "Peak MB"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the opening of large datasets.")
    parser.add_argument("--coco", type=Path, help="a COCO file; by default one is generated")
    parser.add_argument("--skip-yolo", action="store_true")
    parser.add_argument("--tricks", action="store_true", help="time the COCO reader's tricks alone")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if not arguments.coco:
            write_coco(scratch / "train.json")
        if arguments.tricks:
            time_tricks(arguments.coco or scratch / "train.json")
            return
        compare_coco(arguments.coco or scratch / "train.json", scratch)
        if not arguments.skip_yolo:
            scale_yolo(scratch)


if __name__ == "__main__":
    main()
