"""Defines a finding, which is one thing that is wrong, and the table of findings."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from inspector.checks.codes import CODES
from inspector.datasets import Dataset
from inspector.datasets.schema import NO_ROW
from inspector.structures.arrays import Ints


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


def as_table(found: list[Finding]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "code": pd.array([finding.code for finding in found], dtype=str),
            "severity": pd.array([CODES[finding.code].severity for finding in found], dtype=str),
            "image": nullable(np.array([finding.image for finding in found], np.int64)),
            "object": nullable(np.array([finding.object for finding in found], np.int64)),
            "message": pd.array([finding.message for finding in found], dtype=str),
            "advice": pd.array([CODES[finding.code].advice for finding in found], dtype=str),
            "other": nullable(np.array([finding.other for finding in found], np.int64)),
        }
    )


def in_order(findings: pd.DataFrame) -> pd.DataFrame:
    """Sort findings with the gravest first, and within a kind by image and object."""
    ranks = pd.Index(list(CODES)).get_indexer(pd.Index(findings["code"]))
    order = np.lexsort((rows_in(findings["object"]), rows_in(findings["image"]), ranks))
    return findings.take(order).reset_index(drop=True)


def not_approved(data: Dataset, cases: pd.DataFrame) -> pd.DataFrame:
    """The cases that no edit has called fine."""
    if not len(approved := data.tables.approved):
        return cases
    fine = set(zip(*(approved[n].to_pylist() for n in ("code", "image", "object")), strict=True))
    images, objects = rows_in(cases["image"]), rows_in(cases["object"])
    near = np.flatnonzero(np.isin(images, approved["image"].to_numpy()))
    subjects = zip(
        cases["code"].iloc[near], images[near].tolist(), objects[near].tolist(), strict=True
    )
    kept = np.ones(len(cases), bool)
    kept[near] = [fine.isdisjoint({(code, *rows), ("", *rows)}) for code, *rows in subjects]
    return cases[kept].reset_index(drop=True)


def rows_in(cells: pd.Series[int]) -> Ints:
    """A nullable column of rows as an array, with `NO_ROW` for NA."""
    return cells.to_numpy(np.int64, na_value=NO_ROW)


def nullable(rows: Ints) -> pd.arrays.IntegerArray:
    return pd.arrays.IntegerArray(rows.astype(np.int64), rows == NO_ROW)
