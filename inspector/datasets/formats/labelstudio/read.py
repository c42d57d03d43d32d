"""Reads Label Studio's list of tasks, from the full JSON export ("whole") or JSON-MIN ("flat")."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar
from urllib.parse import unquote

import msgspec
import numpy as np

from inspector.datasets.errors import RecordError
from inspector.datasets.formats.labelstudio import plain
from inspector.datasets.formats.labelstudio.regions import (
    SHAPE_KEYS,
    Region,
    figure_of,
    is_point,
    label_of,
    object_of,
)
from inspector.datasets.read.fastjson import parse_json, to_json
from inspector.datasets.read.listing import ListedImages
from inspector.datasets.read.locating import DICOM_SUFFIXES
from inspector.datasets.read.reading import Reading
from inspector.datasets.read.records import (
    ImageRecord,
    Size,
    add_objects,
    json_texts,
    listed_images,
    typed_record,
)
from inspector.datasets.tables import Tables
from inspector.structures.images import IMAGE_SUFFIXES
from inspector.structures.skeleton import MAX_KEYPOINTS, Mark, Skeleton, in_usual_order

_ANNOTATIONS = re.compile(r'"(?:annotations|completions)"\s*:\s*\[')
_TASK_KEYS = re.compile(r'"(?:result|was_cancelled|file_upload|drafts)"\s*:')
_REGION = re.compile(
    r'"(?:rectangle|polygon|brush|keypoint|ellipse|bitmask|vector)labels"\s*:|"format"\s*:\s*"rle"'
)
_SUFFIXES = (*IMAGE_SUFFIXES, *DICOM_SUFFIXES)
_SERVER = re.compile(r"^(?:\w+://[^/]*)?(?:/data/upload/\d+/|/data/local-files/\?d=|/data/)?")
_RESULT_KEYS = ("id", "parentID", "to_name", "origin", "score", "original_width", "original_height")
_OLDER = "more annotations of the same tasks are not read; a ground truth or the newest counts"
_UNLABELLED = "tasks have no annotation, so their images are not trained on"


Results = TypeVar("Results")


class _Annotation(msgspec.Struct, Generic[Results], gc=False):
    result: Results | None = None
    was_cancelled: bool | None = None
    skipped: bool | None = None
    ground_truth: bool | None = None
    completed_by: Any = None
    created_at: Any = None
    lead_time: Any = None


class _Task(msgspec.Struct, Generic[Results], gc=False):
    data: dict[str, Any]
    id: int | str | None = None
    annotations: list[_Annotation[Results]] | None = None
    completions: list[_Annotation[Results]] | None = None  # their name before release 1


class _AnyResult(msgspec.Struct):
    value: dict[str, Any] | None = None  # a relation has none
    id: int | str | None = None
    from_name: str = ""


_PLAIN_TASKS: list[msgspec.json.Decoder[Any]] = [
    msgspec.json.Decoder(_Task[list[plain.Result[plain.Box]]]),
    msgspec.json.Decoder(_Task[list[plain.Result[plain.Polygon]]]),
]
_PLAIN_RECORDS: list[msgspec.json.Decoder[Any]] = [
    msgspec.json.Decoder(dict[str, list[plain.FlatBox] | str | int | float | None]),
    msgspec.json.Decoder(dict[str, list[plain.FlatPolygon] | str | int | float | None]),
]


def recognises(path: Path, head: str) -> bool:
    is_flat = '"annotation_id"' in head and '"annotator"' in head
    return _is_whole(head) or is_flat or bool(_REGION.search(head))


def _is_whole(head: str) -> bool:
    return bool(_ANNOTATIONS.search(head) and _TASK_KEYS.search(head))


def read(reading: Reading, labels: list[Path]) -> Tables:
    images = ListedImages(reading, labels)
    for file in labels:
        tasks, batch = _Tasks(), plain.PlainRegions(reading)
        read_task = tasks.whole if _is_whole(reading.files.head(file)) else tasks.flat
        texts = json_texts(reading, file)
        for row, size, image in listed_images(reading, images, file, texts, read_task):
            if not batch.take(row, size, image):
                batch.flush()
                _add_regions(reading, file, row, size, image)
        batch.flush()
        for note, count in tasks.notes.items():
            reading.report("unused-record", f"{file}: {count:,} {note}")
    usual = {name: Skeleton(in_usual_order(old.names)) for name, old in reading.skeletons.items()}
    return images.tables().with_skeletons(usual)


class _Tasks:
    """Parses the tasks of one file, and counts in `notes` what it has to skip."""

    def __init__(self) -> None:
        self.notes: Counter[str] = Counter()
        self._seen: set[str] = set()

    def whole(self, text: bytes) -> ImageRecord:
        plain_task = _decode_plain(_PLAIN_TASKS, text)
        task = plain_task or typed_record(parse_json(bytes(text)), _Task[list[dict[str, Any]]])
        written = task.annotations or task.completions or ()
        if not (annotations := [a for a in written if not a.was_cancelled and not a.skipped]):
            return self._image(task.id, task.data, [], is_labelled=False)
        if len(annotations) > 1:
            self.notes[_OLDER] += len(annotations) - 1
            annotations.sort(key=lambda a: (bool(a.ground_truth), str(a.created_at)))
        chosen, data = annotations[-1], task.data
        results = chosen.result or []
        image = self._image(task.id, data, results if plain_task else _regions_of(results, data))
        for name in "completed_by", "created_at", "lead_time":
            if (value := getattr(chosen, name)) is not None:
                data[name] = value  # which is the image's `extra`
        return image

    def flat(self, text: bytes) -> ImageRecord | None:
        """Read a record of JSON-MIN, in which each control's name holds a list of its values."""
        if data := _decode_plain(_PLAIN_RECORDS, text):
            controls = [key for key, value in data.items() if type(value) is list]
            regions = [box for control in controls for box in data.pop(control)]
        else:
            data = typed_record(parse_json(bytes(text)), dict[str, Any])
            regions = _flat_regions(data)
        task, is_labelled = data.pop("id", None), data.pop("annotation_id", 0) not in (None, "")
        if task is not None and str(task) in self._seen:  # each annotation has one, newest first
            self.notes[_OLDER] += 1
            return None
        self._seen.add(str(task))
        return self._image(task, data, regions, is_labelled)

    def _image(
        self, task: Any, data: dict[str, Any], regions: list[Any], is_labelled: bool = True
    ) -> ImageRecord:
        """Make a task's `ImageRecord`.

        `data` has the image's address, under any key, and its other fields.
        """
        keys = [key for key, value in data.items() if type(value) is str and _is_address(value)]
        if not keys:
            raise RecordError("it has no address of one image")
        address = data.pop(keys[0] if len(keys) == 1 else _labelled_key(keys, regions))
        if not is_labelled:
            self.notes[_UNLABELLED] += 1
        if not regions or isinstance(first := regions[0], dict):
            sized: Region = next((region for region in regions if "original_width" in region), {})
            size = sized.get("original_width"), sized.get("original_height")
        else:
            size = first.original_width, first.original_height
        name = unquote(_SERVER.sub("", address, 1).partition("?")[0])
        return ImageRecord(name, regions, size, str(data.pop("split", "")), task, data, is_labelled)


def _decode_plain(decoders: Sequence[msgspec.json.Decoder[Any]], text: bytes) -> Any:
    """Decode the text with the first decoder that accepts it, or return None."""
    for decoder in decoders:
        try:
            return decoder.decode(text)
        except (ValueError, RecursionError):
            continue
    return None


def _is_address(text: str) -> bool:
    """Whether a text ends in an image's name, perhaps before the query of a signed address."""
    text = text.lower()
    return text.endswith(_SUFFIXES) or text.partition("?")[0].endswith(_SUFFIXES)


def _labelled_key(keys: list[str], regions: list[Any]) -> str:
    """Choose, among the keys of a task's several images, the one that its regions were drawn on."""
    targets = {
        str(r.get("to_name", "") if isinstance(r, dict) else getattr(r, "to_name", ""))
        for r in regions
    }
    if len(targets) > 1:
        raise RecordError("its regions lie on several images")
    return next((key for key in (*targets, "image", "img") if key in keys), keys[0])


def _regions_of(results: list[dict[str, Any]], data: dict[str, Any]) -> list[Region]:
    """Return the regions among an annotation's results.

    Results about the whole image go into `data`.
    """
    regions: dict[object, Region] = {}
    for written in results:
        result = typed_record(written, _AnyResult)
        value = result.value or {}
        if result.id in regions:  # another control says more of that region
            regions[result.id] = _named(value, result.from_name) | regions[result.id]
        elif _is_region(value):
            described = {key: written[key] for key in _RESULT_KEYS if key in written}
            regions[result.id or object()] = value | described
        else:
            data |= _named(value, result.from_name)
    return list(regions.values())


def _flat_regions(data: dict[str, Any]) -> list[Region]:
    """Remove and return the regions in the lists of a JSON-MIN record."""
    regions: list[Region] = []
    lists = {key: value for key, value in data.items() if isinstance(value, list)}
    for control, values in lists.items():
        if values and all(map(_is_region, values)):
            regions = _joined(regions, data.pop(control), control) if regions else data.pop(control)
    for control, values in lists.items():
        if len(values) == len(regions) and all(isinstance(value, str) for value in values):
            for region, value in zip(regions, data.pop(control), strict=True):
                region["text"] = value  # a TextArea for each region, as in its template for OCR
    return regions


def _is_region(value: Any) -> bool:
    return isinstance(value, dict) and not SHAPE_KEYS.isdisjoint(value)


def _named(value: dict[str, Any], control: str) -> dict[str, Any]:
    """Rename a value's general key, such as "choices", to the name of its control in the labelling
    form.
    """
    general = ("choices", "taxonomy", "number", "rating")
    return {control if key in general else key: part for key, part in value.items()}


def _joined(regions: list[Region], values: list[Region], control: str) -> list[Region]:
    """Add a second control's values to the regions.

    JSON-MIN has no ids, so they are matched by shape.
    """

    def shape(region: Region) -> bytes:
        return to_json([region.get(key) for key in (*sorted(SHAPE_KEYS), "y", "width", "height")])

    by_shape = {shape(region): region for region in regions}
    for value in values:
        if (region := by_shape.get(shape(value))) is None:
            regions.append(value)
        else:
            region |= _named(value, control) | region
    return regions


def _add_regions(reading: Reading, file: Path, row: int, size: Size, image: ImageRecord) -> None:
    """Add an image's regions. A point whose parent is another region is a keypoint of that."""
    regions = image.objects
    parents = {str(region.get("id")) for region in regions if not is_point(region)}
    points = defaultdict(list)
    for region in regions:
        if is_point(region) and region.get("parentID") and str(region["parentID"]) in parents:
            points[str(region["parentID"])].append(region)
    attached = {id(point) for group in points.values() for point in group}

    def read_object(region: Region, size: Size) -> dict[str, Any] | None:
        if id(region) in attached:
            return None
        keywords = object_of(region, size)
        if children := points.get(keywords["id"]):
            keywords["keypoints"] = _keypoints(reading, keywords["label"], children, size)
        return keywords

    add_objects(reading, file, row, size, image, read_object)


def _keypoints(reading: Reading, label: str, points: list[Region], size: Size) -> list[Any]:
    """The x, y, mark triples of a region's points, in the order in which its class first named
    them.
    """
    found = {}
    for point in points:
        name, repeats = label_of(point), 1
        while name in found:  # several points may share a label
            name, repeats = f"{label_of(point)} {repeats + 1}", repeats + 1
        found[name] = (*np.ravel(figure_of(point, size).get("rings", (0, 0)))[:2], Mark.VISIBLE)
    known = reading.skeletons.get(label, Skeleton(())).names
    if len(names := tuple(dict.fromkeys([*known, *found]))) > MAX_KEYPOINTS:
        raise RecordError(f"its class has over {MAX_KEYPOINTS:,} keypoints", "bad-keypoints")
    reading.skeletons[label] = Skeleton(names)
    return [found.get(name, (0, 0, 0)) for name in names]
