"""Defines an audit as plain data, which is saved as JSON with the pictures as Base64 JPEG.

The file needs neither the dataset nor the loader, and opening it runs no code.
"""

from __future__ import annotations

from typing import Annotated, Literal, TypeAlias

import msgspec
from msgspec import Meta, Struct

from inspector.common.errors import InspectorError
from inspector.datasets.files import as_text
from inspector.loader_audit.codes import FAULTS
from inspector.structures.arrays import Array
from inspector.structures.images import decode_image, read_header

VERSION = 1
MAX_SAMPLES = 1000
MAX_BYTES = 200 * 2**20
MAX_PICTURE_SIDE = 1024  # px
MAX_DRAWN = 10_000  # boxes, outlines or poses of one sample

Verdict: TypeAlias = Literal["sound", "faulty", "cannot tell"]
Status: TypeAlias = Literal[
    "matched", "misaligned", "wrong-class", "missing", "dropped", "unchecked"
]

_PICTURE = "a picture in the audit"
_Row = Annotated[int, Meta(ge=0, le=2**53)]
_Side = Annotated[int, Meta(ge=1, le=2**28)]
_Pixel = Annotated[float, Meta(ge=-1e9, le=1e9)]
_Text = Annotated[str, Meta(max_length=4096)]
_Box = tuple[_Pixel, _Pixel, _Pixel, _Pixel]
_Points = list[tuple[_Pixel, _Pixel]]
_FEW = Meta(max_length=MAX_DRAWN)


class LabelRecord(Struct, array_like=True):
    box: _Box
    name: _Text
    is_wrong: bool
    object: _Row | None = None


class Drawing(Struct, omit_defaults=True):
    """The labels to draw on one picture, in that picture's px."""

    boxes: Annotated[list[LabelRecord], _FEW] = []
    outlines: Annotated[list[_Points], _FEW] = []
    poses: Annotated[list[list[tuple[_Row, _Pixel, _Pixel]]], _FEW] = []  # index, x, y
    gaps: Annotated[list[_Box], _FEW] = []  # lines from a keypoint to its right place


class SourceRecord(Struct, omit_defaults=True):
    image: _Row
    path: _Text
    size: tuple[_Side, _Side]
    error: _Pixel
    window: _Points = []  # the outline of the part that the sample shows
    labels: Drawing = msgspec.field(default_factory=Drawing)
    picture: bytes = b""


class ObjectRecord(Struct, array_like=True):
    object: _Row
    status: Status
    iou: Annotated[float, Meta(ge=0, le=1)] | None


class SampleRecord(Struct, omit_defaults=True):
    number: _Row
    size: tuple[_Side, _Side]
    sources: Annotated[list[SourceRecord], Meta(max_length=64)] = []  # empty if unplaced
    objects: list[ObjectRecord] = []
    served: Drawing = msgspec.field(default_factory=Drawing)
    true: Drawing = msgspec.field(default_factory=Drawing)
    picture: bytes = b""  # stored only for the worst samples


class FaultRecord(Struct):
    code: str
    message: _Text
    samples: Annotated[list[_Row], Meta(min_length=1, max_length=MAX_SAMPLES)]  # clearest first
    object: _Row | None

    def __post_init__(self) -> None:
        if self.code not in FAULTS:
            raise ValueError(f"there is no code {self.code!r:.60}")


class AuditRecord(Struct, kw_only=True):
    inspector_audit: int = VERSION
    verdict: Verdict
    headline: _Text
    faults: Annotated[list[FaultRecord], Meta(max_length=100)]
    behaviour: Annotated[dict[_Text, _Text], Meta(max_length=100)]
    numbering: dict[_Text, _Text | Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]]
    samples: Annotated[list[SampleRecord], Meta(max_length=MAX_SAMPLES)]  # worst first

    def __post_init__(self) -> None:
        if len({sample.number for sample in self.samples}) < len(self.samples):
            raise ValueError("two samples have one number")


class _Versioned(Struct):
    inspector_audit: int


def decode_record(content: bytes, name: str) -> AuditRecord:
    """Parse a saved audit, or raise an InspectorError that calls the file `name`."""
    require_size(len(content), name)
    text = as_text(content)
    try:
        version = msgspec.json.decode(text, type=_Versioned).inspector_audit
    except (ValueError, RecursionError) as error:
        raise InspectorError(
            f"{name} is not a saved audit, or is cut off; `inspector audit --output` writes one"
        ) from error
    if version != VERSION:
        raise InspectorError(f"{name} is an audit of version {version}; this reads {VERSION}")
    try:
        return msgspec.json.decode(text, type=AuditRecord)
    except ValueError as error:
        raise InspectorError(f"{name} is a damaged audit: {error}") from error


def require_size(size: int, name: str) -> None:
    if size > MAX_BYTES:
        raise InspectorError(f"{name} has {size:,} bytes; an audit's limit is {MAX_BYTES:,}")


def check_picture(content: bytes) -> None:
    header = read_header(content, _PICTURE)
    if header.format != "JPEG" or max(header[:2]) > MAX_PICTURE_SIDE:
        raise InspectorError(f"{_PICTURE} is not a JPEG of at most {MAX_PICTURE_SIDE:,} px a side")


def decode_picture(content: bytes) -> Array:
    """Decode a stored picture to uint8 (h, w, 3) RGB."""
    check_picture(content)
    return decode_image(content, _PICTURE)
