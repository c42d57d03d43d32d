"""Reads and writes an edit file: a line with its version, then one edit per line, in JSON.

An edit names objects and classes as they are in the unedited dataset. It therefore keeps its
meaning when an earlier edit is undone.
"""

from __future__ import annotations

import json
import math
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias

import msgspec
from filelock import FileLock, Timeout
from msgspec.structs import replace

from inspector.common.errors import DatasetError
from inspector.common.text import counted
from inspector.common.writing import replacing
from inspector.datasets.files import AnyPath, Files
from inspector.datasets.read.reading import numbered_lines
from inspector.structures.masks import MAX_COORDINATE

VERSION = 2
MAX_BYTES = 2**27

Action: TypeAlias = Literal["delete", "relabel", "flag", "move", "add", "drop", "fine", "rename"]
_Number = Annotated[float, msgspec.Meta(ge=-MAX_COORDINATE, le=MAX_COORDINATE)]
_Name = Annotated[str, msgspec.Meta(min_length=1, max_length=1000)]
Box: TypeAlias = tuple[_Number, _Number, _Number, _Number]
Corners: TypeAlias = Annotated[tuple[_Number, ...], msgspec.Meta(min_length=8, max_length=8)]

_LOCK_WAIT_S = 20
_NEEDS: dict[Action, tuple[str, ...]] = {"relabel": ("label",), "rename": ("was", "label")}
_OF_OBJECTS = "delete", "relabel", "flag", "move"


class Target(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Identifies an image or, with `label` and `box`, an object of the unedited dataset."""

    image: _Name  # the end of its path
    size: tuple[int, int] | None = None
    split: str = ""
    image_id: int | str | None = None  # used only if the path and split fit several images
    label: _Name | None = None
    box: Box | None = None  # x1, y1, x2, y2 in pixels
    added: bool = False  # whether an earlier edit added it, with this label and box
    # These four are set only if the image has other objects with the same label and box.
    id: int | str | None = None
    rest: str = ""  # a checksum of its shape, keypoints, flags and attributes
    twins: int = 1  # how many objects have that checksum too, including this one
    twin: int = 0  # this object's position among those
    # These are for "move" and "add": the new box, and optionally a shape.
    to: Box | None = None
    corners: Corners | None = None  # of a rotated box
    shape: list[list[_Number]] | dict[str, Any] | None = None  # as COCO's "segmentation"
    keypoints: tuple[_Number, ...] | None = None  # x, y, mark triples, for "add" only

    def __str__(self) -> str:
        if self.label is None or self.box is None:
            return self.image
        x1, y1, x2, y2 = self.box
        return f"the {self.label!r} at ({x1:g}, {y1:g}, {x2:g}, {y2:g}) on {self.image}"


class Edit(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """One decision about labels. Undo takes it back as a whole."""

    do: Action
    label: _Name | None = None  # the new class
    was: _Name | None = None  # the class that is renamed
    # The original names of `label` and `was`, if those classes existed when the edit was made.
    first_label: _Name | None = None
    first_was: _Name | None = None
    crowd: bool | None = None
    ignore: bool | None = None
    code: str = ""  # for "fine": the kind of finding or suspect; by default, all kinds
    on: tuple[Target, ...] = ()
    # True for a line of a version 1 file, which named each object as earlier edits had left it.
    as_edited: bool = False

    def __post_init__(self) -> None:
        needed = _NEEDS.get(self.do, ("label",) if self.do == "add" else ())
        if missing := [name for name in needed if getattr(self, name) is None]:
            raise ValueError(f'"{self.do}" needs "{missing[0]}"')
        for target in self.on:
            named = (target.label is not None) + (target.box is not None)
            if named != (2 if self.do in _OF_OBJECTS or (self.do == "fine" and named) else 0):
                what = "both" if self.do in (*_OF_OBJECTS, "fine") else "neither"
                raise ValueError(f'the targets of "{self.do}" need {what} of "label" and "box"')
            if self.do in ("move", "add") and not (target.to and math.isfinite(sum(target.to))):
                raise ValueError(f'the targets of "{self.do}" need a box in "to"')
            if len(target.keypoints or ()) % 3:
                raise ValueError('"keypoints" needs an x, a y and a mark for each point')

    def __str__(self) -> str:
        """Describe the edit in words that can follow "Undo:"."""
        of_objects = any(target.box for target in self.on)
        several = counted(len(self.on), "object" if of_objects else "image")
        what = str(self.on[0]) if len(self.on) == 1 else several
        flags = {"a crowd": self.crowd, "ignored": self.ignore}
        marks = " and ".join(
            ("" if on else "not ") + n for n, on in flags.items() if on is not None
        )
        return {
            "delete": f"delete {what}",
            "relabel": f"relabel {what} as {self.label!r}",
            "flag": f"mark {what} as {marks}",
            "move": f"move the edges of {what}",
            "add": f"add a {self.label!r} to {what}",
            "drop": f"drop {what}",
            "fine": f"call {what} fine",
            "rename": f"rename the class {self.was!r} as {self.label!r}",
        }[self.do]


_decode_edit = msgspec.json.Decoder(Edit).decode


class _Header(msgspec.Struct, omit_defaults=True):
    inspector_edits: int
    after: tuple[str, ...] = ()  # the dataset's earlier edit files, relative to this one


class Line(NamedTuple):
    file: Path
    number: int
    edit: Edit

    @property
    def place(self) -> str:
        return f"{self.file}, line {self.number}"


class EditFile:
    """One edit file.

    Every change rewrites the whole file under a lock, so neither a crash nor another tab can leave
    it half written.
    """

    def __init__(self, path: AnyPath, root: AnyPath | None = None) -> None:
        self.path = Path(os.path.realpath(path))  # so that all its names share one lock
        self.root = root
        self.lines: list[Line] = []
        self.earlier_files: list[Path] = []
        self._content = b""
        self._parsed: dict[tuple[int, str], Edit] = {}  # by version and text

    def refresh(self) -> EditFile:
        """Read the file again into `lines` and `earlier_files`. A missing file counts as empty."""
        files = Files(self.root)
        files.require(self.path)
        if (size := files.stamp(self.path)[0]) > MAX_BYTES:
            raise DatasetError(f"{self.path} is over the limit of {MAX_BYTES:,} bytes of edits")
        content = files.read(self.path) if size > 0 else b""
        if content != self._content:
            self._parse(content)
        return self

    @contextmanager
    def changing(self, earlier_files: Iterable[Path] = ()) -> Iterator[list[Edit]]:
        """Lock the file and yield its list of edits, then save that list as the caller left it.

        Args:
            earlier_files: Other edit files of the same dataset, to name in this file's header.
        """
        lock = self.path.with_name(f".{self.path.name}.lock")
        for path in self.path, lock:
            Files(self.root).require(path)
        try:
            with FileLock(lock, timeout=_LOCK_WAIT_S):
                edits = [line.edit for line in self.refresh().lines]
                yield edits
                self._write(edits, dict.fromkeys([*self.earlier_files, *earlier_files]))
        except Timeout as error:
            raise DatasetError(f"{self.path} is being written by another program") from error
        except OSError as error:
            cause = f"{error.strerror}; start the app with --edits and another file"
            raise DatasetError(f"{self.path} cannot be written: {cause}") from error

    def _write(self, edits: list[Edit], earlier_files: Iterable[Path]) -> None:
        after = [_named_from(self.path.parent, path) for path in earlier_files]
        content = as_line(_Header(VERSION, tuple(after))) + b"".join(map(as_line, edits))
        if len(content) > MAX_BYTES:
            raise DatasetError(f"edits are limited to {MAX_BYTES:,} bytes; export first")
        with replacing(self.path, DatasetError) as stream:
            stream.write(content)

    def _parse(self, content: bytes) -> None:
        try:  # strict, or the next save would write the damaged text back
            texts = numbered_lines(content.decode(json.detect_encoding(content)))
        except UnicodeDecodeError as error:
            raise DatasetError(f"{self.path} is not UTF-8; save it in that encoding") from error
        header = self._header(texts[0][1]) if texts else _Header(VERSION)
        parsed, lines = {}, []
        for number, text in texts[1:]:
            key = header.inspector_edits, text
            parsed[key] = self._parsed.get(key) or self._edit(number, *key)
            lines.append(Line(self.path, number, parsed[key]))
        self.earlier_files = [(self.path.parent / name).resolve() for name in header.after]
        self.lines, self._parsed, self._content = lines, parsed, content

    def _header(self, text: str) -> _Header:
        try:
            header = msgspec.json.decode(text, type=_Header)
        except (ValueError, RecursionError) as error:
            start = as_line(_Header(VERSION)).decode().strip()
            cause = f"is not a file of edits, as it does not start with {start}"
            raise DatasetError(f"{self.path} {cause}") from error
        if not 1 <= (version := header.inspector_edits) <= VERSION:
            cause = f"and this release reads up to version {VERSION}; upgrade Inspector"
            raise DatasetError(f"{self.path} holds edits of version {version}, {cause}")
        return header

    def _edit(self, number: int, version: int, text: str) -> Edit:
        try:
            edit = _decode_edit(text)
        except (ValueError, RecursionError) as error:
            cause = str(error).replace("`", "").replace("$.", "")
            raise DatasetError(f"{self.path}, line {number}: {cause}; mend or delete it") from error
        return replace(edit, as_edited=True) if version == 1 else edit


def as_line(record: Edit | _Header) -> bytes:
    return msgspec.json.format(msgspec.json.encode(record), indent=0) + b"\n"


def _named_from(folder: Path, file: Path) -> str:
    """A file's path from a folder, so that both can move together, if they share a drive."""
    try:
        return Path(os.path.relpath(file, folder)).as_posix()
    except ValueError:
        return file.as_posix()
