"""SageMaker Ground Truth: a manifest with one JSON line per image, and boxes under the job's
name.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import msgspec

from inspector.datasets.errors import RecordError
from inspector.datasets.read.reading import Reading
from inspector.datasets.read.records import ImageRecord, Size, other_keys, read_listed, typed_record
from inspector.datasets.tables import Tables


class _Job(msgspec.Struct):
    annotations: list[Any]
    image_size: list[dict[str, Any]] = []


class _Metadata(msgspec.Struct, rename="kebab"):
    class_map: dict[int, str] = {}  # it may name only the classes of its own line
    objects: list[dict[str, Any]] = []


class _Box(msgspec.Struct):
    class_id: int
    left: float
    top: float
    width: float
    height: float


def recognises(path: Path, head: str) -> bool:
    """Claim a job's output manifest. Its input manifest names images too, but has no boxes."""
    return '"source-ref"' in head and '"image_size"' in head


def read(reading: Reading, labels: list[Path]) -> Tables:
    ids: dict[str, int] = {}

    def image(record: Any) -> ImageRecord:
        record = typed_record(record, dict[str, Any])
        if not isinstance(address := record.get("source-ref"), str):
            raise RecordError("it has no source-ref")
        name = address.rpartition("://")[2].partition("/")[2] if "://" in address else address
        jobs = [
            key for key, job in record.items() if isinstance(job, dict) and "annotations" in job
        ]
        if not jobs:  # its labelling failed or was never done
            cause = "has no boxes from any job, so it is not trained on"
            reading.report("unused-record", f"{address} {cause}")
            return ImageRecord(name, [], is_labelled=False)
        # A job that adjusts another's boxes adds its own after them.
        job = typed_record(record[jobs[-1]], _Job)
        written = record.get(f"{jobs[-1]}-metadata") or {}
        metadata = typed_record(written, _Metadata)
        ids.update({name: number for number, name in metadata.class_map.items()})
        size = job.image_size[0] if job.image_size else {}
        return ImageRecord(
            name,
            [(box, position, metadata) for position, box in enumerate(job.annotations)],
            (size.get("width"), size.get("height")),
            extra=other_keys(written, "class-map", "objects", "type"),
        )

    tables = read_listed(reading, labels, image, _object)
    return tables.with_classes(sorted(ids, key=ids.__getitem__))


def _object(parts: tuple[Any, int, _Metadata], size: Size) -> dict[str, Any]:
    """Read one box.

    Its `confidence` rates the labelling, and so is an attribute and not a score.
    """
    record, position, metadata = parts
    box = typed_record(record, _Box)
    described = metadata.objects[position] if position < len(metadata.objects) else {}
    return {
        "label": metadata.class_map.get(box.class_id) or str(box.class_id),
        "box": (box.left, box.top, box.left + box.width, box.top + box.height),
        "attributes": other_keys(record, *_Box.__struct_fields__) | described,
    }
