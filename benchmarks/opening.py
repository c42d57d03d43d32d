"""Opening a dataset: a COCO file of train2017's size, and a YOLO set, beside other readers.

    python -m benchmarks.opening [--coco FILE] [--only coco|yolo] [--rounds 5] [--tricks]

Each measurement runs in a fresh process, after its imports, and the readers take turns. hotcoco and
Ultralytics are included if they are installed.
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
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median

from benchmarks.make_coco import write_coco
from benchmarks.timing import peak_megabytes, print_table

YOLO_FILES = 100_000
YOLO_ROWS = "".join(f"{row} 0.{row + 2}1 0.52 0.125 0.25\n" for row in range(7))
OURS = "inspector.datasets"


def measure(reader: str, path: Path, cache: Path) -> tuple[float, float, int]:
    """Seconds to open, on the clock and of CPU, and the process's peak memory in MB."""
    os.environ["INSPECTOR_CACHE"] = str(cache)
    module = importlib.import_module(reader)
    if reader.startswith("ultralytics"):
        (path.parent / "labels" / "train.cache").unlink(missing_ok=True)
    start = time.perf_counter(), time.process_time()
    with contextlib.redirect_stdout(io.StringIO()):
        if reader == OURS:
            data = module.open_dataset(path)
            assert len(data.objects) > len(data.images)  # both DataFrames are made
        elif reader.startswith("ultralytics"):
            names = {"names": dict(enumerate("abcdefg")), "nc": 7, "channels": 3}
            data = module.YOLODataset(img_path=str(path.parent / "images" / "train"), data=names)
        else:
            data = module.COCO(str(path))
    return time.perf_counter() - start[0], time.process_time() - start[1], peak_megabytes()


def in_fresh_process(reader: str, path: Path, cache: str) -> tuple[float, float, int]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, reader, path, Path(cache)).result()


def compare(path: Path, peers: dict[str, str], rounds: int) -> None:
    """Medians, with the first row as the base. A first open includes writing the cache."""
    readers = {
        name: reader
        for name, reader in peers.items()
        if importlib.util.find_spec(reader.split(".")[0])
    }
    readers |= {"Inspector, first open": OURS, "Inspector, reopen": OURS}
    runs = defaultdict(list)
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as cache:
            for name, reader in readers.items():
                runs[name].append(in_fresh_process(reader, path, cache))
    results = {
        name: list(map(median, zip(*measurements, strict=True)))
        for name, measurements in runs.items()
    }
    base, base_cpu, base_peak = next(iter(results.values()))
    print_table(
        ["Reader", "Seconds", "Speed", "CPU seconds", "Speed by CPU", "Peak MB", "Memory"],
        [
            (
                name,
                *(
                    f"{seconds:.3f}",
                    f"{base / seconds:.1f}x",
                    f"{cpu:.3f}",
                    f"{base_cpu / cpu:.1f}x",
                ),
                *(f"{peak:.0f}", f"{peak / base_peak:.2f}"),
            )
            for name, (seconds, cpu, peak) in results.items()
        ],
    )


def time_tricks(path: Path) -> None:
    """Each trick of `fastjson` against the plain way, on the file's annotations."""
    import msgspec  # here, so that these add nothing to the other readers' memory
    import numpy as np

    from inspector.datasets.formats.coco.records import Annotation, decoder
    from inspector.datasets.read.fastjson import JsonStream, as_array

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
            (name, f"{seconds[fast]:.2f}", f"{seconds[plain]:.2f}", held)
            for name, fast, plain, held in rows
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


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the opening of large datasets.")
    parser.add_argument("--coco", type=Path, help="a COCO file; by default one is generated")
    parser.add_argument("--only", choices=["coco", "yolo"])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--tricks", action="store_true", help="time the COCO reader's tricks alone")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        coco, yolo = arguments.coco or Path(folder, "coco", "train.json"), Path(folder, "yolo")
        if arguments.only != "yolo":
            if not arguments.coco:
                coco.parent.mkdir()
                write_coco(coco)
            if arguments.tricks:
                time_tricks(coco)
                return
            print(f"COCO file of {coco.stat().st_size / 1e6:,.0f} MB\n")
            compare(
                coco, {"pycocotools": "pycocotools.coco", "hotcoco": "hotcoco"}, arguments.rounds
            )
        if arguments.only != "coco":
            write_yolo(yolo, YOLO_FILES)
            print(f"YOLO, {YOLO_FILES:,} images of seven boxes\n")
            compare(
                yolo / "data.yaml", {"Ultralytics": "ultralytics.data.dataset"}, arguments.rounds
            )


if __name__ == "__main__":
    main()
