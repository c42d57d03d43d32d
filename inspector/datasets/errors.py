"""Errors that callers tell apart. `option` names the keyword of `open_dataset` that mends one."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from inspector.common.errors import DatasetError, ImageError


class ImageSizeError(ImageError):
    """An image is not of the size that its labels declare."""

    option = "sizes"


class ImagesNotFoundError(DatasetError):
    """Labels that need their images' sizes were found without those images."""

    option = "images"


class RecordError(DatasetError):
    """One record cannot be used. Readers turn it into a finding of this `code`."""

    def __init__(self, message: str, code: str = "bad-record") -> None:
        super().__init__(message)
        self.code = code


@contextmanager
def naming(file: Path) -> Iterator[None]:
    """Put the file's name before the message of a refusal."""
    try:
        yield
    except DatasetError as error:
        raise DatasetError(f"{file}: {error}") from error
