"""Reads the long lists of a large JSON object a megabyte at a time.

A chunk is cut where one record seems to end and the next to begin. If the decoder accepts it,
the cut was right, for a cut inside a string or a nested value cannot leave valid JSON. Only
otherwise are the brackets counted one by one.
"""

from __future__ import annotations

import io
import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Generic, NamedTuple, TypeVar

from inspector.core.errors import DatasetError

MAX_NESTING = 100
MAX_RECORD_BYTES = 2**26

_CHUNK_BYTES = 2**20
_STRING = rb'"(?:[^"\\]++|\\.)*+"'
_KEY = re.compile(rb"\s*+,?\s*+(?:(\})|(%b)\s*+:\s*+)" % _STRING, re.DOTALL)
_SCALAR = re.compile(rb"%b|[\w.+-]+" % _STRING, re.DOTALL)
_BRACKET = re.compile(rb'(?:[^"\[\]{}]++|%b)*+([\[\]{}])' % _STRING, re.DOTALL)
_BRACKET_OR_COMMA = re.compile(rb'(?:[^"\[\]{},]++|%b)*+([\[\]{},])' % _STRING, re.DOTALL)
_SEAM = re.compile(rb"\}\s*+(,)\s*+\{")

Record = TypeVar("Record")


class Chunk(NamedTuple, Generic[Record]):
    """Consecutive items of a list: decoded if all could be, or else as each one's text."""

    text: bytearray
    offset: int  # of `text` in the file
    records: list[Record]
    undecoded: list[bytes]


class JsonStream:
    """A cursor over one JSON object. After each key, call `chunks` or `value`."""

    def __init__(self, stream: io.BufferedIOBase, name: str) -> None:
        self._stream = stream
        self._name = name
        self._position = 0

    def keys(self) -> Iterator[bytes]:
        head = self._read(0, _CHUNK_BYTES)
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

    def chunks(self, decode: Callable[[bytearray], list[Record]]) -> Iterator[Chunk[Record]]:
        """The items of the list at the cursor. `decode` raises ValueError on what it rejects."""
        ended = False
        while not ended:
            offset = self._position
            text = self._read(offset, _CHUNK_BYTES)
            seam = _SEAM.search(text, len(text) * 31 // 32) or _SEAM.search(text, len(text) // 2)
            marks = [0, seam.start(1) if seam else 0]
            if not (records := _decoded(text, marks[-1], decode)):
                text, marks, ended = self._delimit()
                records = _decoded(text, marks[-1], decode)
            items = [] if records else [bytes(text[a + 1 : b]) for a, b in pairwise(marks)]
            self._position = offset + marks[-1] + ended
            yield Chunk(text, offset, records, [item for item in items if item.strip()])

    def _delimit(self) -> tuple[bytearray, list[int], bool]:
        """Text from the bracket or comma at the cursor, the marks between its items, and
        whether the last mark is the closing bracket."""
        size = _CHUNK_BYTES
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
