"""What every writer needs: a folder that appears whole or not at all, and a list of changes."""

from __future__ import annotations

import glob
import secrets
import shutil
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from inspector.common.errors import DatasetError, ImageError
from inspector.datasets.dataset import Dataset
from inspector.datasets.documents import IMAGE_KEYS, other_keys
from inspector.datasets.files import EXPORT_MARK, AnyPath
from inspector.datasets.schema import IMAGES, NO_ROW, OBJECTS, column, valid_text
from inspector.structures import boxes
from inspector.structures.arrays import Bools
from inspector.structures.polygons import ShapeKind

CHANGES_FILE = "changes.log"
LEFT_OUT = "left-out"  # the code of a finding by which `split` and `tile` list what they left out
FIXED = "fixed"  # the code of a finding by which `fix` lists a change

Action = Literal[
    "changed",
    "clipped",
    "converted",
    "dropped",
    "fixed",
    "lost",
    "missing",
    "note",
    "renamed",
    "renumbered",
    "reshaped",
]

_MARK_TEXT = "Inspector wrote this folder, and passes over it when it opens a folder around it.\n"
_NOT_READ = ("bad-record", "bad-polygon", "orphan-annotation", LEFT_OUT)


def require_new_folder(path: AnyPath) -> Path:
    """The absolute path of a folder to write. Raises DatasetError if anything is there already."""
    try:
        target = Path(path).expanduser().resolve()
        is_taken = target.exists() and (not target.is_dir() or any(target.iterdir()))
    except OSError as error:
        raise DatasetError(f"{path} cannot be written: {error.strerror or error}") from error
    if is_taken:
        raise DatasetError(f"{target} already exists and is never overwritten; name a new folder")
    if target == Path.cwd():  # replacing it would strand the user's shell in a deleted folder
        raise DatasetError(f"{target} is the current folder; name a new one inside it")
    return target


def mark_as_output(folder: Path) -> None:
    """Keep the files of this folder out of any dataset that lies around it."""
    (folder / EXPORT_MARK).write_text(_MARK_TEXT)


@contextmanager
def new_folder(path: AnyPath) -> Iterator[Path]:
    """Yield a hidden draft folder, and rename it to `path` in one step once it is complete."""
    target = require_new_folder(path)
    try:
        draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.draft")
        draft.mkdir(parents=True)
        try:
            mark_as_output(draft)
            yield draft
            with suppress(FileNotFoundError):
                target.rmdir()  # Windows renames nothing onto a folder, even an empty one
            draft.rename(target)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    except OSError as error:
        raise DatasetError(f"{path} cannot be written: {error.strerror or error}") from error
    # Only now is it certain that no other draft of this folder can still succeed.
    for abandoned in target.parent.glob(f".{glob.escape(target.name)}.{'[0-9a-f]' * 8}.draft"):
        shutil.rmtree(abandoned, ignore_errors=True)


class Revision:
    """A dataset that is being changed, with a list of the changes."""

    def __init__(self, data: Dataset) -> None:
        self.data = data
        self.changes: list[tuple[Action, str]] = []

    def note(self, action: Action, message: str) -> None:
        self.changes.append((action, message))

    def note_objects(self, action: Action, chosen: Bools, cause: str) -> None:
        for row in np.flatnonzero(chosen).tolist():
            self.note(action, f"{self.data.place(row)}: {cause}")

    def drop(self, chosen: Bools, cause: str) -> None:
        """Delete these objects as wrong. An image that had no others becomes background."""
        if chosen.any():
            self.note_objects("dropped", chosen, cause)
            self.data = self.data.select(objects=~chosen)


class Writing(Revision):
    """One dataset that is being written into `folder`, with a list of all that is lost."""

    def __init__(
        self,
        data: Dataset,
        source: Dataset,
        folder: Path,
        progress: Callable[[int, int], None] | None,
    ) -> None:
        super().__init__(data)
        self.source = source  # as it was read, before any edit, selection or cut
        self.folder = folder
        self.unread_images = 0
        self._progress = progress
        self.passes = 1  # how often the writer goes through the images
        self.keeps_unknown = False  # whether objects of a class that is not listed are written
        for finding in data.tables.findings.to_pylist():
            if finding["code"] in _NOT_READ and finding["object"] == NO_ROW:
                self.note("dropped", finding["message"])
            elif finding["code"] == "stale-edit":
                self.note("note", finding["message"])
            elif finding["code"] == "unused-record":
                self.note("lost", finding["message"])
            elif finding["code"] == FIXED:
                self.note("fixed", finding["message"])

    def leave_out(self, chosen: Bools, cause: str) -> None:
        """Drop real objects that the format cannot hold, and each image that has no others."""
        had_objects = self._has_objects()
        self.drop(chosen, cause)
        emptied = had_objects & ~self._has_objects()
        self._drop_images(
            emptied, "all its objects are left out, so it would be trained as background"
        )

    def drop_unknown_images(self) -> None:
        """Drop each image of which no label could be read, as it would pass for background."""
        unknown = self.data.unparsed & ~self._has_objects()
        self._drop_images(
            unknown, "its labels cannot be read, so it would be trained as background"
        )

    def _has_objects(self) -> Bools:
        return np.bincount(self.data.image_of, minlength=len(self.data)) > 0

    def _drop_images(self, chosen: Bools, cause: str) -> None:
        if chosen.all():
            raise DatasetError(
                f"there is nothing to write, as every image is like {self.data.path(0)}: {cause}"
            )
        for index in np.flatnonzero(chosen).tolist():
            self.note("dropped", f"{self.data.path(index)}: {cause}")
        if chosen.any():
            self.data = self.data.select(images=~chosen)

    def note_renumbering(self) -> None:
        """List the classes whose number means something else than it did in the source."""
        now = {name: number for number, name in enumerate(self.data.tables.listed_classes)}
        for number, name in enumerate(before := self.source.tables.listed_classes):
            if now.get(name, number) != number:
                self.note("renumbered", f"the class {name} was number {number}, and is {now[name]}")
            elif name not in now and len(now) < len(before):
                self.note("renumbered", f"the class {name}, number {number}, is no longer listed")

    def note_losses(self, format: str, held: Collection[str], more: dict[str, Bools]) -> None:
        """List a loss for each field in use that is not `held`, and for each entry of `more`.

        Two names in `held` are not fields. "extra" means that the format keeps every other key of
        every record. "settings" means that the writer has dealt with the keys of a YOLO source's
        YAML.
        """
        data = self.data
        counts = Counter({(what, "objects"): int(has.sum()) for what, has in more.items()})
        for part, schema in ("objects", OBJECTS), ("images", IMAGES):
            for name, field in schema.items():
                if field.noun and name not in held:
                    counts[field.noun, part] += int(
                        schema.is_set(getattr(data.tables, part), name).sum()
                    )
        if "extra" not in held:
            counts.update(self._other_keys())
            own_area = (data.kinds == ShapeKind.BOX) & ~np.isclose(
                data.area, boxes.areas(data.boxes), rtol=1e-3
            )
            counts["an area other than the box's", "objects"] = int(own_area.sum())
            self._note_lost_headers(format, "yolo" if "settings" in held else "")
        for (what, part), count in (+counts).items():
            self.note("lost", f"{format} cannot hold {what} ({count:,} of the {part})")
        if len(sources := data.tables.images["source"].unique()) > 1:
            self.note(
                "lost", f"{format} cannot hold which of {len(sources):,} sources an image is from"
            )

    def note_lost_keys(self, format: str, owner: str, keys: Collection[str]) -> None:
        change: tuple[Action, str] = (
            "lost",
            f"{format} cannot hold these keys of {owner}: {', '.join(keys)}",
        )
        if keys and change not in self.changes:  # each split's file comes upon the same ones
            self.changes.append(change)

    def _other_keys(self) -> Iterator[tuple[str, str]]:
        data = self.data
        for record in data.documents.records("objects", np.arange(len(data.boxes))):
            for key in other_keys(record):
                yield f"the {'key' if key in record else 'attribute'} {key}", "objects"
        for record in data.documents.records("images", np.arange(len(data))):
            yield from ((f"the key {key}", "images") for key in record if key not in IMAGE_KEYS)

    def _note_lost_headers(self, format: str, kept_format: str) -> None:
        of_set: dict[str, None] = {}
        of_classes = dict.fromkeys(["id"] if self.data.tables.class_ids else [])
        for document_format, header in self.headers():
            if document_format == kept_format:
                continue
            categories = header.pop("categories", None)
            of_set |= dict.fromkeys(key for key, value in header.items() if value not in ({}, []))
            for category in categories if isinstance(categories, list) else ():
                of_classes |= dict.fromkeys(category if isinstance(category, dict) else ())
        self.note_lost_keys(format, "the dataset", of_set)
        self.note_lost_keys(format, "the classes", [key for key in of_classes if key != "name"])

    def headers(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """The format and the top-level keys of each file that describes some of the images."""
        tables = self.data.tables
        documents = np.unique(column(tables.images, "document"))
        for document in documents[documents != NO_ROW].tolist():
            yield tables.documents["format"][document].as_py(), self.data.documents.header(document)

    def report(self, index: int, earlier_passes: int = 0) -> None:
        """Report that a pass has reached this image. All the passes share one count of images."""
        if self._progress:
            count = len(self.data)
            self._progress((earlier_passes * count + index + 1) // self.passes, count)

    def content(self, index: int, part: Literal["path", "binary", "instance"] = "path") -> bytes:
        """The bytes of an image or a lane map. They are empty if its file cannot be read."""
        if part == "path":
            self.report(index)
        try:
            return self.data.image_bytes(index, part)
        except ImageError as error:
            self.unread_images += part == "path"
            self.note("missing", str(error))
            return b""

    def finish(self) -> pd.DataFrame:
        changes = [(action, valid_text(text)) for action, text in self.changes]
        if changes:
            lines = [f"{action}: {' '.join(text.splitlines())}\n" for action, text in changes]
            (self.folder / CHANGES_FILE).write_text("".join(lines), encoding="utf-8")
        return pd.DataFrame(changes, columns=["action", "message"], dtype=str)
