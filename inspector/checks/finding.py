"""One thing that is wrong."""

from __future__ import annotations

from typing import NamedTuple

from inspector.datasets import Dataset
from inspector.datasets.schema import NO_ROW


class Finding(NamedTuple):
    code: str
    image: int
    object: int
    message: str
    other: int = NO_ROW

    @classmethod
    def on_dataset(cls, code: str, message: str) -> Finding:
        return cls(code, NO_ROW, NO_ROW, message)

    @classmethod
    def on_image(cls, code: str, index: int, message: str, other: int = NO_ROW) -> Finding:
        return cls(code, index, NO_ROW, message, other)

    @classmethod
    def on_object(
        cls, code: str, data: Dataset, row: int, cause: str, other: int = NO_ROW
    ) -> Finding:
        return cls(code, data.image_of[row], row, f"{data.place(row)}: {cause}", other)
