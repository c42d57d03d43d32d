"""The file of edits: a line that gives its version, then one decision a line, in JSON."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal, TypeAlias

import msgspec
from filelock import FileLock, Timeout

from inspector.common.errors import DatasetError
from inspector.common.text import counted
from inspector.common.writing import replacing
from inspector.datasets.files import EDITS_SUFFIX, AnyPath, Files
from inspector.datasets.reading import numbered_lines
from inspector.structures.masks import MAX_COORDINATE

VERSION = 1
MAX_BYTES = 2**27

Action: TypeAlias = Literal["delete", "relabel", "flag", "move", "add", "drop", "fine", "rename"]
_Number = Annotated[float, msgspec.Meta(ge=-MAX_COORDINATE, le=MAX_COORDINATE)]
_Name = Annotated[str, msgspec.Meta(min_length=1, max_length=1000)]
Box: TypeAlias = tuple[_Number, _Number, _Number, _Number]
Corners: TypeAlias = Annotated[tuple[_Number, ...], msgspec.Meta(min_length=8, max_length=8)]

_HEADER = f'{{"inspector_edits": {VERSION}}}'
_LOCK_WAIT_S = 20
_NEEDS: dict[Action, tuple[str, ...]] = {"relabel": ("label",), "rename": ("was", "label")}
_OF_OBJECTS = "delete", "relabel", "flag", "move"


class Target(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """An image or, with `label` and `box`, an object, as it was when the decision was made."""

    image: _Name  # the end of its path
    size: tuple[int, int] | None = None
    split: str = ""
    image_id: int | str | None = None  # it counts only where a path and split are listed twice
    label: _Name | None = None
    box: Box | None = None  # x1, y1, x2, y2 in pixels
    # Only where the image has others of that label and box:
    id: int | str | None = None
    rest: str = ""  # a checksum of all else that is known of it
    twins: int = 1  # how many agree in that too, itself included
    # For "move" and "add": its new box and, of a rotated one, its corners.
    to: Box | None = None
    corners: Corners | None = None

    def __str__(self) -> str:
        if self.label is None or self.box is None:
            return self.image
        x1, y1, x2, y2 = self.box
        return f"the {self.label!r} at ({x1:g}, {y1:g}, {x2:g}, {y2:g}) on {self.image}"


class Edit(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """One decision, which Undo takes back as a whole."""

    do: Action
    label: _Name | None = None  # the new class
    was: _Name | None = None  # the class that is renamed
    crowd: bool | None = None
    ignore: bool | None = None
    code: str = ""  # the kind of finding or suspect that is fine; by default, all
    on: tuple[Target, ...] = ()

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

    def __str__(self) -> str:
        """It completes "Undo: …"."""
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


class _Header(msgspec.Struct):
    inspector_edits: int


_decode_edit = msgspec.json.Decoder(Edit).decode


def beside(dataset: AnyPath) -> Path:
    """The usual place of a dataset's edits: `cups.edits.jsonl` for `cups/` or `cups.json`."""
    path = Path(os.path.normpath(Path(dataset).absolute()))
    return path.parent / ((path.name if path.is_dir() else path.stem) + EDITS_SUFFIX)


class EditFile:
    """Each change rewrites it whole under a lock, so neither a kill nor another tab can tear it."""

    def __init__(self, path: AnyPath, root: AnyPath | None = None) -> None:
        self.path = Path(path)
        self._root = root

    def lines(self) -> list[tuple[int, str]]:
        """Each decision's line number and text. A file that is not there yet has none."""
        files = Files(self._root)
        files.require(self.path)
        if (size := files.stamp(self.path)[0]) > MAX_BYTES:
            raise DatasetError(f"{self.path} is over the limit of {MAX_BYTES:,} bytes of edits")
        content = files.read(self.path) if size > 0 else b""
        try:  # strictly, or the next decision would save the damage
            lines = numbered_lines(content.decode(json.detect_encoding(content)))
        except UnicodeDecodeError as error:
            raise DatasetError(f"{self.path} is not UTF-8; save it as that") from error
        if not lines:
            return []
        try:
            version = msgspec.json.decode(lines[0][1], type=_Header).inspector_edits
        except (ValueError, RecursionError) as error:
            cause = f"is no file of edits, as it does not start with {_HEADER}"
            raise DatasetError(f"{self.path} {cause}") from error
        if version != VERSION:
            cause = f"and this release reads version {VERSION}; upgrade Inspector"
            raise DatasetError(f"{self.path} holds edits of version {version}, {cause}")
        return lines[1:]

    def parsed(self, number: int, text: str) -> Edit:
        try:
            return _decode_edit(text)
        except (ValueError, RecursionError) as error:
            cause = str(error).replace("`", "").replace("$.", "")
            raise DatasetError(f"{self.path}, line {number}: {cause}; mend or delete it") from error

    @contextmanager
    def changing(self) -> Iterator[list[str]]:
        """The decisions' texts, which are saved as they are left."""
        lock = self.path.with_name(f".{self.path.name}.lock")
        for path in self.path, lock:
            Files(self._root).require(path)
        try:
            with FileLock(lock, timeout=_LOCK_WAIT_S):
                texts = [text for _, text in self.lines()]
                yield texts
                content = "".join(f"{text}\n" for text in (_HEADER, *texts)).encode()
                if len(content) > MAX_BYTES:
                    raise DatasetError(f"edits are limited to {MAX_BYTES:,} bytes; export first")
                with replacing(self.path, DatasetError) as stream:
                    stream.write(content)
        except Timeout as error:
            raise DatasetError(f"{self.path} is being written by another program") from error
        except OSError as error:
            cause = f"{error.strerror}; name another file with --edits"
            raise DatasetError(f"{self.path} cannot be written: {cause}") from error


def as_line(edit: Edit) -> str:
    return msgspec.json.format(msgspec.json.encode(edit), indent=0).decode()
