"""JSON at the speed that a COCO file of half a gigabyte needs. Every trick for that is here.

- `JsonStream` decodes a long list a megabyte at a time, so that the Python objects of one batch
  stay in the processor's cache and are freed before the next. A batch is cut where one record
  seems to end and the next to begin. If the decoder accepts it, the cut was right, for a cut inside
  a string or a nested value cannot leave valid JSON. Only otherwise are brackets counted.
- `JsonBatch.spans` tells where undecoded values lie in the file, so that they need no copy.
- `as_array` turns a list of numbers into an array faster than NumPy does.

`python -m benchmarks.opening --tricks` times each against the plain way.
"""

from __future__ import annotations

import io
import json
import re
import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec
import numpy as np
import pyarrow as pa

from inspector.common.errors import DatasetError
from inspector.structures.arrays import Array, Ints

MAX_NESTING = 100
MAX_RECORD_BYTES = 2**26

BATCH_BYTES = 2**20
_STRING = rb'"(?:[^"\\]++|\\.)*+"'
_KEY = re.compile(rb"\s*+,?\s*+(?:(\})|(%b)\s*+:\s*+)" % _STRING, re.DOTALL)
_SCALAR = re.compile(rb"%b|[\w.+-]+" % _STRING, re.DOTALL)
_BRACKET = re.compile(rb'(?:[^"\[\]{}]++|%b)*+([\[\]{}])' % _STRING, re.DOTALL)
_BRACKET_OR_COMMA = re.compile(rb'(?:[^"\[\]{},]++|%b)*+([\[\]{},])' % _STRING, re.DOTALL)
_SEAM = re.compile(rb"\}\s*+(,)\s*+\{")

Record = TypeVar("Record")


class JsonBatch(NamedTuple, Generic[Record]):
    """Consecutive items of a list: decoded if all could be, or else as each one's text."""

    text: bytearray
    offset: int  # of `text` in the file
    records: list[Record]
    marks: list[int]  # if there are no `records`: where the bracket or comma around each item is

    def undecoded(self) -> list[tuple[int, int]]:
        """The start and end in `text` of each item that is not among `records`."""
        spans = [] if self.records else [(a + 1, b) for a, b in pairwise(self.marks)]
        return [(start, end) for start, end in spans if self.text[start:end].strip()]

    def spans(self, values: list[msgspec.Raw]) -> Ints:
        """(N, 2) start and end in `text` of values that were decoded from it; zeros if empty."""
        lengths = as_array("q", list(map(len, values)))
        # A `Raw` is a view of the decoded text, so its address tells where it lies.
        addresses = as_array("q", [buffer.address for buffer in map(pa.py_buffer, values)])
        starts = np.where(lengths > 0, addresses - pa.py_buffer(self.text).address, 0)
        return np.column_stack([starts, starts + lengths])


class JsonStream:
    """A cursor over one JSON object. After each key, call `batches` or `value`."""

    def __init__(self, stream: io.BufferedIOBase, name: str) -> None:
        self._stream = stream
        self._name = name
        self._position = 0

    def keys(self) -> Iterator[bytes]:
        head = self._read(0, BATCH_BYTES)
        if not (opening := re.match(rb"(?:\xef\xbb\xbf)?\s*\{", head)):
            raise DatasetError(f"{self._name} does not hold a JSON object, as a COCO file does")
        self._position = opening.end()
        while not (match := self._match(_KEY))[1]:
            yield match[2][1:-1]
        if self._read(self._position, 4096).strip(b" \t\r\n\0\x1a"):
            raise self._fault("more text follows its end", self._position)

    def at_list(self) -> bool:
        return self._read(self._position, 1) == b"["

    def value(self) -> bytes:
        """The text of the value at the cursor."""
        start = self._position
        if not self._read(start, 1).startswith((b"[", b"{")):
            return bytes(self._match(_SCALAR)[0])
        ended = False
        while not ended:
            _, marks, ended = self._delimit()
            self._position += marks[-1]
        self._position += 1
        return bytes(self._read(start, self._position - start))

    def batches(self, decode: Callable[[bytearray], list[Record]]) -> Iterator[JsonBatch[Record]]:
        """The items of the list at the cursor. `decode` raises ValueError on what it rejects."""
        ended = False
        while not ended:
            offset = self._position
            text = self._read(offset, BATCH_BYTES)
            seam = _SEAM.search(text, len(text) * 31 // 32) or _SEAM.search(text, len(text) // 2)
            marks = [0, seam.start(1) if seam else 0]
            if not (records := _decoded(text, marks[-1], decode)):
                text, marks, ended = self._delimit()
                records = _decoded(text, marks[-1], decode)
            self._position = offset + marks[-1] + ended
            yield JsonBatch(text, offset, records, marks)

    def spans(self) -> Ints:
        """(N, 2) start and end in the file of each item of the list at the cursor."""
        parts = [
            batch.offset
            + (
                batch.spans(batch.records)
                if batch.records
                else np.array(batch.undecoded(), np.int64).reshape(-1, 2)
            )
            for batch in self.batches(msgspec.json.Decoder(list[msgspec.Raw]).decode)
        ]
        return np.vstack(parts)

    def _delimit(self) -> tuple[bytearray, list[int], bool]:
        """Text from the bracket or comma at the cursor, the marks between its items, and
        whether the last mark is the closing bracket."""
        size = BATCH_BYTES
        while True:
            text = self._read(self._position, size)
            marks, depth, at = [0], 1, 1
            while match := (_BRACKET if depth > 1 else _BRACKET_OR_COMMA).match(text, at):
                at = match.end()
                depth += (match[1] in b"[{") - (match[1] in b"]}")
                if depth > MAX_NESTING:
                    raise DatasetError(f"{self._name} nests JSON over {MAX_NESTING} levels deep")
                if depth == 0:
                    return text, [*marks, at - 1], True
                if match[1] == b",":
                    marks.append(at - 1)
            if len(marks) > 1:
                return text, marks, False
            if len(text) < size:
                raise self._fault("it is cut off, or a quote or bracket is open", self._position)
            if (size := size * 8) > MAX_RECORD_BYTES:
                raise DatasetError(f"{self._name} has a record of over {MAX_RECORD_BYTES:,} bytes")

    def _match(self, pattern: re.Pattern[bytes]) -> re.Match[bytes]:
        for size in 2**10, 2**24:
            text = bytes(self._read(self._position, size))
            if (match := pattern.match(text)) and match.end() < size:
                self._position += match.end()
                return match
        cause = "a key or value is malformed" if text.strip() else "it is cut off"
        raise self._fault(cause, self._position)

    def _read(self, start: int, size: int) -> bytearray:
        self._stream.seek(start)
        text = bytearray(size)
        del text[self._stream.readinto(text) :]
        return text

    def _fault(self, cause: str, position: int) -> DatasetError:
        return DatasetError(f"{self._name} is not valid JSON: {cause}, after byte {position:,}")


def as_array(code: str, values: list[Any]) -> Array:
    """Read-only. `code` is the type's letter in `struct`, which raises if a value does not fit."""
    return np.frombuffer(struct.pack(f"{len(values)}{code}", *values), code)


def parse_json(text: bytes) -> Any:
    """Parse JSON, including what Python's own `json` writes and msgspec refuses, such as NaN."""
    try:
        return msgspec.json.decode(text)
    except (ValueError, RecursionError):
        try:
            return json.loads(text.decode(errors="replace"))
        except (ValueError, RecursionError) as error:
            raise DatasetError(f"it is not valid JSON ({error})") from error


def to_json(value: Any) -> bytes:
    """Write JSON in ASCII, since pycocotools reads in the system's encoding. NaN stays NaN."""
    with suppress(TypeError, UnicodeEncodeError):
        if (text := msgspec.json.encode(value)).isascii() and b"null" not in text:
            return text
    return json.dumps(value, separators=(",", ":"), default=_plain).encode()


def _plain(value: object) -> object:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)


def _decoded(
    text: bytearray, end: int, decode: Callable[[bytearray], list[Record]]
) -> list[Record]:
    """Turn `text` into a list that closes at `end`, in place, and decode it; [] on failure."""
    if not end:
        return []
    del text[end + 1 :]
    text[0], text[end] = b"[]"
    try:
        return decode(text)
    except (ValueError, RecursionError):
        return []
