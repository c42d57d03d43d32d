"""TuSimple: a JSON record on each line, with each lane's x at shared heights."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from inspector.datasets.errors import RecordError
from inspector.datasets.read.reading import Reading, number
from inspector.datasets.tables import Tables
from inspector.structures.polygons import ShapeKind


def recognises(path: Path, head: str) -> bool:
    return '"raw_file"' in head or '"h_samples"' in head


def read(reading: Reading, labels: list[Path]) -> Tables:
    reading.classes["lane"] = 0
    # The test set's template lists the same frames as its labels do, with no lanes.
    labels = [path for path in labels if not path.name.startswith("test_tasks")] or labels
    for file in reading.without_unions(labels):
        locator, split = reading.locator(file), reading.split_of(file)
        for line, record in _records(reading, file):
            with reading.record(file, line):
                if not isinstance(record, dict) or not isinstance(record.get("raw_file"), str):
                    raise RecordError("it has no raw_file")
                lanes = record.get("lanes") or []
                if not isinstance(lanes, list):
                    raise RecordError("its lanes are not a list")
                path = locator.path(record["raw_file"])
                extra = {
                    k: v for k, v in record.items() if k not in ("raw_file", "lanes", "h_samples")
                }
                image = reading.add_image(
                    path, *reading.size_of(path), split=split, label_file=file, extra=extra
                )
                for position, lane in enumerate(lanes, 1):
                    place = f"{line}, lane {position}"
                    with reading.record(file, place, image):
                        if points := _points(lane, record.get("h_samples")):
                            reading.add_object(
                                image, "lane", rings=[points], kind=ShapeKind.LINE, place=place
                            )
    return reading.tables()


def _records(reading: Reading, file: Path) -> Iterator[tuple[int, Any]]:
    """Yield each record with its number, from JSON lines or from a file saved as one JSON list."""
    lines = reading.lines(file)
    with suppress(ValueError, RecursionError):
        whole = json.loads("\n".join(text for _, text in lines))
        yield from enumerate(whole if isinstance(whole, list) else [whole], 1)
        return
    for line, text in lines:
        try:
            yield line, json.loads(text)
        except (ValueError, RecursionError) as error:
            cause = f"it is not valid JSON ({error}), so it is left out"
            reading.report("bad-record", f"{reading.where(file, line)}: {cause}")


def _points(lane: Any, heights: Any) -> list[tuple[float, float]]:
    """A lane's points.

    A negative x, usually -2, means that the lane has no point at that height.
    """
    if not (
        isinstance(lane, list) and isinstance(heights, list) and len(lane) in (0, len(heights))
    ):
        raise RecordError("it does not have one x for each of h_samples")
    return [(x, number(y)) for x, y in zip(map(number, lane), heights, strict=False) if x >= 0]
