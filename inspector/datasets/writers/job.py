"""What every writer needs: a folder that appears whole or not at all, and a list of changes."""

from __future__ import annotations

import glob
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from inspector.core.arrays import Bools
from inspector.core.errors import DatasetError, ImageError
from inspector.datasets.dataset import Dataset
from inspector.datasets.files import AnyPath
from inspector.datasets.tables import NO_ROW

CHANGES_FILE = "changes.log"

Action = Literal["clipped", "dropped", "lost", "missing", "renamed", "reshaped"]

_LEFT_OUT = ("bad-record", "bad-polygon", "orphan-annotation")


@contextmanager
def new_folder(path: AnyPath) -> Iterator[Path]:
    """A hidden draft beside `path`, which gets that name in one step once it is complete."""
    try:
        target = Path(path).expanduser().resolve()
        if target.exists() and (not target.is_dir() or any(target.iterdir())):
            raise DatasetError(
                f"{target} already exists and is never overwritten; name a new folder"
            )
        if target == Path.cwd():  # replacing it would strand the user's shell in a deleted folder
            raise DatasetError(f"{target} is the current folder; name a new one inside it")
        draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.draft")
        draft.mkdir(parents=True)
        try:
            yield draft
            draft.rename(target)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    except OSError as error:
        raise DatasetError(f"{path} cannot be written: {error.strerror or error}") from error
    # Only now is it certain that no other draft of this folder can still succeed.
    for abandoned in target.parent.glob(f".{glob.escape(target.name)}.{'[0-9a-f]' * 8}.draft"):
        shutil.rmtree(abandoned, ignore_errors=True)


class Job:
    """One dataset on its way into `folder`."""

    def __init__(
        self, data: Dataset, folder: Path, progress: Callable[[int, int], None] | None
    ) -> None:
        self.data = data
        self.folder = folder
        self.unread_images = 0
        self._progress = progress
        self._changes: list[tuple[Action, str]] = [
            ("dropped", finding["message"])
            for finding in data.tables.findings.to_pylist()
            if finding["code"] in _LEFT_OUT and finding["object"] == NO_ROW
        ]

    def note(self, action: Action, message: str) -> None:
        self._changes.append((action, message))

    def note_objects(self, action: Action, chosen: Bools, cause: str) -> None:
        for row in np.flatnonzero(chosen).tolist():
            self.note(action, f"{self.data.place(row)}: {cause}")

    def note_losses(self, format: str, losses: dict[str, Bools]) -> None:
        """One line for each thing that `format` cannot hold, from which objects have it."""
        for what, affected in losses.items():
            if count := np.count_nonzero(affected):
                self.note("lost", f"{format} cannot hold {what} ({count:,} of the objects)")

    def content(self, index: int, part: Literal["path", "binary", "instance"] = "path") -> bytes:
        """The bytes of an image or a lane map, or none if its file cannot be read."""
        if self._progress and part == "path":
            self._progress(index + 1, len(self.data))
        try:
            return self.data.image_bytes(index, part)
        except ImageError as error:
            self.unread_images += part == "path"
            self.note("missing", str(error))
            return b""

    def finish(self) -> pd.DataFrame:
        if self._changes:
            lines = [f"{action}: {' '.join(text.splitlines())}\n" for action, text in self._changes]
            (self.folder / CHANGES_FILE).write_text("".join(lines), encoding="utf-8")
        return pd.DataFrame(self._changes, columns=["action", "message"], dtype=str)


def extras(data: Dataset) -> dict[str, Bools]:
    """Which objects have each of the things that a bare class and box leave out."""
    return {
        "transcriptions": (data.objects["text"] != "").to_numpy(bool),
        "scores": ~np.isnan(data.score),
        "the difficult flag": data.difficult,
    }
