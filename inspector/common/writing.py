"""Writing a file so that a failure leaves the old one whole."""

from __future__ import annotations

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from inspector.common.errors import InspectorError


@contextmanager
def replacing(
    path: str | os.PathLike[str], failure: type[InspectorError] = InspectorError
) -> Iterator[BinaryIO]:
    """A new file, which takes the place of `path` only when all of it has been written."""
    try:
        if Path(path).exists() and not Path(path).is_file():  # such as /dev/stdout
            with Path(path).open("wb") as file:
                yield file
            return
        target = Path(path).resolve()
        draft = target.with_name(f".{secrets.token_hex(8)}.part")
        try:
            with draft.open("xb") as file:
                yield file
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise failure(f"{path}: {error.strerror or error}") from error
