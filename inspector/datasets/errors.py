"""The errors of reading a dataset that callers handle differently from one another.

An error's `option` names the keyword of `open_dataset` that would fix it.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from inspector.common.errors import DatasetError, ImageError
from inspector.structures.images import Header

if TYPE_CHECKING:
    from inspector.datasets.dataset import Dataset

_LABEL_OVERHANG = 2  # px by which a sound box may pass the edge of its image


class ImageSizeError(ImageError):
    """An image is not of the size that its labels declare."""

    option = "sizes"


class ImagesNotFoundError(DatasetError):
    """The labels need their images' sizes, and the images were not found."""

    option = "images"


class RecordError(DatasetError):
    """One record of a label file cannot be used. Readers report it as a finding of this `code`."""

    def __init__(self, message: str, code: str = "bad-record") -> None:
        super().__init__(message)
        self.code = code


def size_fault(data: Dataset, index: int, header: Header) -> str:
    """Describe how an image's file differs from its declared size, and what to do about it.

    Returns "" if the sizes agree.
    """
    declared, actual = data.sizes[index], np.array(header[:2])
    if (declared == actual).all():
        return ""
    fault = "{} is {} × {}, not the declared {} × {}".format(data.path(index), *actual, *declared)
    rescale = 'scale the labels to it with sizes="rescale" or --sizes rescale'
    keep = 'keep the labels and take its size with sizes="files" or --sizes files'
    is_transposed = (declared == actual[::-1]).all()
    if header.orientation > 4 and is_transposed:  # the EXIF values that swap width and height
        return f"{fault}; it seems to have been labelled without its EXIF turn, so remove the tag"
    if not declared.all() or is_transposed:
        return f"{fault}; {keep}"
    rows, _ = data.rows_of(np.array([index]))
    reach = data.boxes[rows, 2:].max(axis=0, initial=0) - _LABEL_OVERHANG
    if (reach > declared).any() and (reach <= actual).all():
        return f"{fault}; the labels fit the file, so {keep}"
    has_same_aspect = abs(declared @ (actual[::-1] * (1, -1))) <= max(*declared, *actual)
    if has_same_aspect or (reach > actual).any():
        return f"{fault}; it seems to have been resized after labelling, so {rescale}"
    return f"{fault}; if it was resized after labelling, {rescale}, or else {keep}"


@contextmanager
def naming(file: Path) -> Iterator[None]:
    """Put the file's name before the message of any `DatasetError` raised in this block."""
    try:
        yield
    except DatasetError as error:
        raise DatasetError(f"{file}: {error}") from error
