"""The table of formats. Each has a row here, and a module with `recognises` and `read`.

A format that can also be written is a package, with `read` and `write` side by side.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from inspector.datasets.files import Files
from inspector.datasets.formats import (
    bdd100k,
    boxlist,
    cityscapes,
    createml,
    ctw1500,
    culane,
    cvat,
    dota,
    huggingface,
    icdar,
    images,
    kitti,
    labelme,
    lanelist,
    mot,
    namedboxes,
    ndjson,
    paddleocr,
    sagemaker,
    supervisely,
    textlist,
    totaltext,
    tusimple,
    via,
    visdrone,
    voc,
    widerface,
)
from inspector.datasets.formats.coco import panoptic
from inspector.datasets.formats.coco import read as coco
from inspector.datasets.formats.labelstudio import read as labelstudio
from inspector.datasets.formats.masks import read as masks
from inspector.datasets.formats.mindrecord import read as mindrecord
from inspector.datasets.formats.shards import read as shards
from inspector.datasets.formats.table import openimages
from inspector.datasets.formats.table import read as table
from inspector.datasets.formats.yolo import read as yolo
from inspector.datasets.read.reading import Reading
from inspector.datasets.read.tabular import parquet
from inspector.datasets.tables import Tables


@dataclass(frozen=True)
class Format:
    """How to recognise and read one format."""

    suffixes: tuple[str, ...]  # of its label files, in lower case
    recognises: Callable[[Path, str], bool]  # from a file's path and the start of its text
    read: Callable[[Reading, list[Path]], Tables]  # from all the label files that were found
    unit: str = "line"  # the word before an object's place in a message, as in "line 3"
    # The suffixes of files that each label one image. A sample of them decides a folder's format.
    per_image_suffixes: tuple[str, ...] = ()
    # Reads an image that is embedded in its label file. It takes (files, label file, key, part).
    fetch: Callable[[Files, str, int, str], bytes] | None = None
    sorts_classes: bool = False  # no file lists them, so they are numbered by their names
    # A folder may hold the same labels twice, such as a tool's export and YOLO files made from it.
    # Of formats that label the same images, the one with the lowest rank is read.
    rank: int = 0


_TXT, _JSON, _XML = (".txt",), (".json",), (".xml",)
_LISTS = (".txt", ".csv", ".tsv", ".lst", ".list")
_LABELME = Format(
    _JSON, labelme.recognises, labelme.read, "shape", _JSON, labelme.fetch, sorts_classes=True
)

_LINES = (".json", ".jsonl", ".ndjson")
_export = partial(Format, sorts_classes=True, rank=1)

# The first format that recognises a file gets it.
FORMATS = {
    "label-studio": _export(_JSON, labelstudio.recognises, labelstudio.read, "region"),
    "via": _export(_JSON, via.recognises, via.read, "region"),
    "sagemaker": Format(
        (".manifest", *_LINES), sagemaker.recognises, sagemaker.read, "box", rank=1
    ),
    "ndjson": Format(_LINES, ndjson.recognises, ndjson.read, "row", rank=1),
    "coco-panoptic": Format(_JSON, panoptic.recognises, panoptic.read, "segment"),
    "coco": Format(_JSON, coco.recognises, coco.read, "annotation"),
    "tusimple": Format((".json", ".jsonl"), tusimple.recognises, tusimple.read),
    "labelme": _LABELME,
    "labelme-grouped": replace(_LABELME, read=partial(labelme.read, grouped=True)),
    "createml": _export(_JSON, createml.recognises, createml.read, "box"),
    "supervisely": _export(_JSON, supervisely.recognises, supervisely.read, "object", _JSON),
    "cityscapes": _export(_JSON, cityscapes.recognises, cityscapes.read, "object", _JSON),
    "bdd100k": _export(_JSON, bdd100k.recognises, bdd100k.read, "label"),
    "open-images": _export((".csv",), openimages.recognises, openimages.read, "row"),
    "csv": _export(_LISTS, table.recognises, table.read, "row", rank=2),
    "widerface": Format(_TXT, widerface.recognises, widerface.read, "face", rank=1),
    "culane": Format(_TXT, culane.recognises, culane.read, per_image_suffixes=_TXT),
    "mot": Format(_TXT, mot.recognises, mot.read),
    "paddleocr": Format(_TXT, paddleocr.recognises, paddleocr.read),
    "visdrone": Format(_TXT, visdrone.recognises, visdrone.read, per_image_suffixes=_TXT),
    "ctw1500": Format(
        _TXT + _XML, ctw1500.recognises, ctw1500.read, per_image_suffixes=_TXT + _XML
    ),
    "cvat": Format(_XML, cvat.recognises, cvat.read, "shape"),
    "voc": Format(_XML, voc.recognises, voc.read, "object", _XML, sorts_classes=True),
    "yolo": Format((*_TXT, ".yaml", ".yml"), yolo.recognises, yolo.read, per_image_suffixes=_TXT),
    "kitti": _export(_TXT, kitti.recognises, kitti.read, per_image_suffixes=_TXT),
    "dota": Format(_TXT, dota.recognises, dota.read, per_image_suffixes=_TXT, sorts_classes=True),
    "totaltext": Format(_TXT, totaltext.recognises, totaltext.read, per_image_suffixes=_TXT),
    "icdar": Format(_TXT, icdar.recognises, icdar.read, per_image_suffixes=_TXT),
    "boxlist": Format(_LISTS, boxlist.recognises, boxlist.read),
    "lanelist": Format(_LISTS, lanelist.recognises, lanelist.read),
    "textlist": Format(_LISTS, textlist.recognises, textlist.read, per_image_suffixes=_TXT),
    "named-boxes": _export(
        _TXT, namedboxes.recognises, namedboxes.read, per_image_suffixes=_TXT, rank=2
    ),
    "shards": Format((".parquet",), shards.recognises, shards.read, "object", fetch=shards.fetch),
    "huggingface": _export(
        (".parquet", ".jsonl"), huggingface.recognises, huggingface.read, "row", fetch=parquet.fetch
    ),
    "mindrecord": Format(
        mindrecord.SUFFIXES, mindrecord.recognises, mindrecord.read, "record", (), mindrecord.fetch
    ),
    "masks": Format((), lambda path, head: False, masks.read, "value"),  # told by their folders
    "images": Format((), lambda path, head: False, images.read),
}
