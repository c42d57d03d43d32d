"""The result of an audit: its verdict and tables, its file, and its view in a notebook."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import msgspec
import pandas as pd

from inspector.common.writing import replacing
from inspector.loader_audit.codes import FAULTS
from inspector.loader_audit.record import AuditRecord, Verdict, require_size
from inspector.loader_audit.views import audit_html, example_of


class Audit:
    """The result of `audit`. It is true if the loader is sound, so it can be asserted in a test."""

    def __init__(self, record: AuditRecord) -> None:
        self.record = record

    def __bool__(self) -> bool:
        return self.verdict == "sound"

    def __repr__(self) -> str:
        faults = (f"{f.code}: {f.message} {example_of(self.record, f)}" for f in self.record.faults)
        return "\n".join([self.record.headline, *faults])

    def __str__(self) -> str:
        seen = (f"  {name}: {phrase}" for name, phrase in self.behaviour.items())
        return "\n".join([repr(self), *seen])

    def _repr_html_(self) -> str:
        return audit_html(self.record)

    @property
    def verdict(self) -> Verdict:
        """The conclusion: `sound`, `faulty` or `cannot tell`."""
        return self.record.verdict

    @property
    def behaviour(self) -> dict[str, str]:
        """What the loader was seen to do: its scales, rotations, shifts, mirrors and losses."""
        return dict(self.record.behaviour)

    @property
    def numbering(self) -> dict[str, int | str]:
        """The label that the loader serves for each class name that was seen."""
        return dict(self.record.numbering)

    @cached_property
    def findings(self) -> pd.DataFrame:
        """One row per fault, the most severe first: code, severity, sample, object, message, count.

        `sample` and `object` are the clearest example. `count` is how many samples show the fault.
        """
        rows = [
            (f.code, FAULTS[f.code].severity, f.samples[0], f.object, f.message, len(f.samples))
            for f in self.record.faults
        ]
        types = {"code": str, "severity": str, "sample": "Int64", "object": "Int64"}
        return _table(rows, types | {"message": str, "count": int})

    @cached_property
    def samples(self) -> pd.DataFrame:
        """One row per source image in a sample: sample, image, and the map's error in px.

        A sample whose sources were not found has one row, with NA as its image.
        """
        rows: list[Sequence[object]] = []
        for sample in sorted(self.record.samples, key=lambda sample: sample.number):
            found = [(sample.number, one.image, one.error) for one in sample.sources]
            rows += found or [(sample.number, None, None)]
        return _table(rows, {"sample": int, "image": "Int64", "error": float})

    @cached_property
    def objects(self) -> pd.DataFrame:
        """One row per true object in view: sample, object, status and iou."""
        rows = [
            (sample.number, one.object, one.status, one.iou)
            for sample in sorted(self.record.samples, key=lambda sample: sample.number)
            for one in sample.objects
        ]
        return _table(rows, {"sample": int, "object": int, "status": str, "iou": float})

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the JSON file that the app's Audit page opens. It holds the samples' pictures."""
        content = msgspec.json.encode(self.record)
        require_size(len(content), "this audit")
        with replacing(path) as file:
            file.write(content)


def _table(rows: Sequence[Sequence[object]], types: dict[str, Any]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=list(types), dtype=object).astype(types)
