"""All access to a dataset's files goes through `Files`.

It keeps reading inside `root`, and records each answer that the file system gave. A cached dataset
is up to date exactly when all those answers still hold.
"""

# Plain strings, since `Path` objects would double the time to reopen 100,000 label files.
# ruff: noqa: PTH112, PTH116, PTH118, PTH123

from __future__ import annotations

import io
import json
import mmap
import os
import stat
import time
import unicodedata
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

import msgspec

from inspector.common.errors import DatasetError
from inspector.structures.images import JPEG_HEAD_BYTES, plain_jpeg_header, read_header

AnyPath: TypeAlias = str | os.PathLike[str]
Stamp: TypeAlias = tuple[int, int, int]  # size, then times of last write and last change in ns

MAX_TEXT_BYTES = 2**30
HEAD_BYTES = 2**16
# How many levels of folders below a dataset's own are searched.
MAX_DEPTH = 12
EXPORT_MARK = ".inspector-export"  # a folder with this file is no part of a dataset around it
EDITS_SUFFIX = ".edits.jsonl"  # such a file is no part of a dataset either
FOLDERS = ("/",)  # pass it to `Files.names` in place of suffixes to get the subfolders

_ABSENT = (-1, 0, 0)
# File times can be this coarse, so two writes within it may get the same time.
CLOCK_TICK_NS = 16_000_000


class Facts(msgspec.Struct):
    """What a reader learned from the file system, for `Files.confirm` to check later."""

    stamps: dict[str, Stamp] = {}  # of each file that was opened
    kinds: dict[str, int] = {}  # whether each path was a file, a folder or absent
    listings: list[tuple[str, tuple[str, ...], Stamp, int]] = []  # the answers of `Files.names`
    holders: list[tuple[str, str, list[str]]] = []  # the answers of `Files.holders`


class Files:
    """Read-only access to files, all of them inside `root` if one is given."""

    def __init__(self, root: AnyPath | None = None) -> None:
        self.hides_exports = True
        self.root = os.path.realpath(root) if root else ""
        self.facts = Facts()
        self.unlisted: dict[str, str] = {}  # why each folder could not be listed
        self.read_whole: set[str] = set()  # files read in full, and not only to recognise them
        self._entries: dict[str, tuple[Stamp, list[str], list[str]]] = {}
        self._by_folded_name: dict[Path, dict[str, str]] = {}
        self._names: dict[tuple[str, tuple[str, ...]], list[str]] = {}

    def allows(self, path: AnyPath) -> bool:
        if not self.root:
            return True
        try:
            return Path(os.path.realpath(path)).is_relative_to(self.root)
        except ValueError:
            return False

    def require(self, path: AnyPath) -> None:
        if not self.allows(path):
            raise DatasetError(f"{path} is outside the allowed folder {self.root}")

    def is_file(self, path: AnyPath) -> bool:
        return self._noted_kind(path) == stat.S_IFREG

    def is_folder(self, path: AnyPath) -> bool:
        return self._noted_kind(path) == stat.S_IFDIR

    def open(self, path: AnyPath) -> io.BufferedReader:
        """Open a regular file for reading. A pipe or a device is refused, as it may never end."""
        return open(self._descriptor(path)[0], "rb")

    def read(self, path: AnyPath) -> bytes:
        descriptor, size = self._descriptor(path)
        with io.FileIO(descriptor) as stream:
            if size > MAX_TEXT_BYTES:
                raise DatasetError(f"{path} is over the limit of {MAX_TEXT_BYTES:,} bytes")
            self.read_whole.add(os.fspath(path))
            return stream.readall()

    def mapped(self, path: AnyPath) -> mmap.mmap:
        """Map a file of any size into memory, without copying it.

        Raises ValueError if it is empty.
        """
        with self.open(path) as stream:
            return mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)

    def text(self, path: AnyPath, limit: int | None = None) -> str:
        """Read a file as text, or only its first `limit` bytes."""
        if limit is None:
            content = self.read(path)
        else:
            with self.open(path) as stream:
                content = stream.read(limit)
        return as_text(content)

    def image_size(self, path: AnyPath) -> tuple[int, int]:
        with io.FileIO(self._descriptor(path)[0]) as stream:
            if header := plain_jpeg_header(stream.read(JPEG_HEAD_BYTES)):
                return header[:2]
            stream.seek(0)
            with io.BufferedReader(stream) as buffered:
                return read_header(buffered)[:2]

    def mentions(self, path: AnyPath, text: str) -> bool:
        """Whether a file of any size holds this text, as it is or as JSON escapes it."""
        try:
            content = self.mapped(path)
            spellings = os.fsencode(text), json.dumps(text)[1:-1].encode()
            return any(content.find(spelling) >= 0 for spelling in spellings)
        except (DatasetError, OSError, ValueError):
            return False

    def head(self, path: AnyPath) -> str:
        """The start of a file's text, enough to tell its format, or "" if it cannot be read."""
        try:
            return self.text(path, HEAD_BYTES)
        except DatasetError:
            return ""

    def names(self, folder: AnyPath, suffixes: tuple[str, ...]) -> list[str]:
        """The sorted names in `folder` that end in one of `suffixes`, in any letter case."""
        key = os.fspath(folder), suffixes
        if key not in self._names:
            stamp, folders, files = self._scan(key[0])
            chosen = [name for name in files if name.lower().endswith(suffixes)]
            self._names[key] = folders if suffixes == FOLDERS else chosen
            self.facts.listings.append((*key, stamp, _digest(self._names[key])))
        return self._names[key]

    def subfolder(self, folder: Path, name: str) -> Path | None:
        """The subfolder of this name, ignoring letter case, or None if there is none."""
        if self.is_folder(folder / name):
            return folder / name
        if folder not in self._by_folded_name:
            self._by_folded_name[folder] = {folded(n): n for n in self.names(folder, FOLDERS)}
        match = self._by_folded_name[folder].get(folded(name))
        return folder / match if match else None

    def walk(self, top: Path, depth: int = MAX_DEPTH) -> Iterator[Path]:
        """Yield `top` and the folders below it, in order.

        A folder is not repeated through a link.
        """
        seen = set()
        pending = [(top, depth)]
        while pending:
            folder, left = pending.pop()
            if (real := os.path.realpath(folder)) not in seen:
                seen.add(real)
                yield folder
                below = self.names(folder, FOLDERS) if left else []
                inner = (folder / name for name in reversed(below))
                pending += [(path, left - 1) for path in inner if not self.is_hidden(path)]

    def is_hidden(self, folder: AnyPath) -> bool:
        """Whether a folder is one of Inspector's exports, which a dataset around it skips."""
        return self.hides_exports and self.is_file(os.path.join(folder, EXPORT_MARK))

    def holders(self, folder: AnyPath, name: str) -> list[str]:
        """The subfolders of `folder` that hold the file `name`."""
        inner = [os.path.join(folder, child) for child in self._scan(os.fspath(folder))[1]]
        found = [path for path in inner if self._kind(os.path.join(path, name)) == stat.S_IFREG]
        found = [path for path in found if not self.is_hidden(path)]
        self.facts.holders.append((os.fspath(folder), name, found))
        return found

    def stamp(self, path: AnyPath) -> Stamp:
        return _stamp_of(self._status(path))

    def version(self, path: AnyPath) -> str:
        """A text of a file's size and time when it was read, to pass to `require_unchanged`."""
        return _version(self.facts.stamps[os.fspath(path)])

    def require_unchanged(self, path: AnyPath, version: str) -> None:
        if _version(self.stamp(path)) != version:
            raise DatasetError(f"{path} has changed since it was opened; open the dataset again")

    def confirm(self, facts: Facts) -> bool:
        """Whether the file system would still give the answers that are recorded in `facts`."""
        return (
            all(self._kind(path) == kind for path, kind in facts.kinds.items())
            and all(
                self.stamp(folder) == stamp or _digest(self.names(folder, suffixes)) == digest
                for folder, suffixes, stamp, digest in facts.listings
            )
            and all(self.holders(folder, name) == found for folder, name, found in facts.holders)
            and all(self.stamp(path) == stamp for path, stamp in facts.stamps.items())
        )

    def _descriptor(self, path: AnyPath) -> tuple[int, int]:
        """Open a file, and return its descriptor and size.

        Its stamp is recorded even on failure.
        """
        self.require(path)
        status = self._status(path)
        stamp = self.facts.stamps[os.fspath(path)] = self._stable_stamp(path, _stamp_of(status))
        if not status or not stat.S_ISREG(status.st_mode):
            raise DatasetError(f"{path} {'is not a file' if status else 'does not exist'}")
        try:
            return os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0)), stamp[0]
        except OSError as error:
            raise DatasetError(f"{path} cannot be read: {error.strerror}") from error

    def _status(self, path: AnyPath) -> os.stat_result | None:
        try:
            return os.stat(path) if self.allows(path) else None
        except (OSError, ValueError):
            return None

    def _kind(self, path: AnyPath) -> int:
        status = self._status(path)
        return stat.S_IFMT(status.st_mode) if status else 0

    def _noted_kind(self, path: AnyPath) -> int:
        key = os.fspath(path)
        if key not in self.facts.kinds:
            self.facts.kinds[key] = self._kind(key)
        return self.facts.kinds[key]

    def _stable_stamp(self, path: AnyPath, stamp: Stamp) -> Stamp:
        """Return a stamp that any later write will change.

        If the file was just written, this waits one tick of the file clock, within which a second
        write would get the same time.
        """
        if 0 <= (age := time.time_ns() - stamp[2]) < CLOCK_TICK_NS:
            time.sleep((CLOCK_TICK_NS - age) / 1e9)
            return self.stamp(path)
        return stamp

    def _scan(self, folder: str) -> tuple[Stamp, list[str], list[str]]:
        """A folder's stamp, subfolders and files, without hidden ones, edit files and
        `__MACOSX`.
        """
        if folder not in self._entries:
            stamp = self._stable_stamp(folder, self.stamp(folder))
            folders: list[str] = []
            files: list[str] = []
            try:
                for entry in list(os.scandir(folder)) if stamp != _ABSENT else ():
                    if not (name := entry.name).startswith((".", "__MACOSX")) and not name.endswith(
                        EDITS_SUFFIX
                    ):
                        (folders if _leads_to_folder(entry) else files).append(name)
            except NotADirectoryError:
                pass
            except OSError as error:
                self.unlisted[folder] = str(error.strerror)
            self._entries[folder] = stamp, sorted(folders), sorted(files)
        return self._entries[folder]


def as_text(content: bytes) -> str:
    """Decode UTF-8, or UTF-16 as Windows saves it. Bytes that are neither become U+FFFD."""
    return content.decode(json.detect_encoding(content), "replace")


def base_name(path: str) -> str:
    """The last part of a path that may come from Windows."""
    return path.replace("\\", "/").rpartition("/")[2]


def short_path(path: str) -> str:
    """The last folder and the file name of a path that may come from Windows."""
    return "/".join(path.replace("\\", "/").split("/")[-2:])


def folded(name: str) -> str:
    """Normalise a name so that it compares as on Windows and macOS: case and accent encoding are
    ignored.
    """
    return name.lower() if name.isascii() else unicodedata.normalize("NFC", name).casefold()


def _stamp_of(status: os.stat_result | None) -> Stamp:
    return (status.st_size, status.st_mtime_ns, status.st_ctime_ns) if status else _ABSENT


def _version(stamp: Stamp) -> str:
    """A stamp's size and time of writing.

    It ignores changes of owner or mode, which move no byte.
    """
    return f"{stamp[0]} {stamp[1]}"


def _leads_to_folder(entry: os.DirEntry[str]) -> bool:
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()


def _digest(names: list[str]) -> int:
    return zlib.crc32(os.fsencode("/".join(names)))
