"""Checks of the class list."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from inspector.checks.balance import rare_class_findings
from inspector.checks.finding import Finding
from inspector.datasets import Dataset
from inspector.datasets.read.reading import some_of

# Spaces, the characters that stand in for them, and those that print as nothing.
_SPACING = re.compile(r"[\s_\u200b-\u200d\ufeff]|(?<=\w)-")


def class_findings(data: Dataset) -> Iterator[Finding]:
    yield from _similar_names(data.class_names)
    yield from rare_class_findings(data)
    encoded = data.tables.images["split"].combine_chunks().dictionary_encode()
    split_of, splits = encoded.indices.to_numpy(), np.array(encoded.dictionary.to_pylist(), object)
    shape = len(data.class_names), len(splits)
    cells = data.classes * np.int64(len(splits)) + (split_of[data.image_of] if shape[1] > 1 else 0)
    counts = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
    labelled = counts.any(axis=0) & (splits != "")  # a test split often has no labels at all
    strays = data.tables.findings.filter(pc.field("code") == "unknown-class")
    unknown = {data.classes[row] for row in strays["object"].to_pylist() if row >= 0}
    for number, (name, in_splits) in enumerate(zip(data.class_names, counts, strict=True)):
        absent = splits[labelled & (in_splits == 0)].tolist()
        if not in_splits.any() and name != str(number):  # such a name only keeps a number's place
            yield Finding.on_dataset("unused-class", f"no object has the class {name!r}")
        elif absent and in_splits[labelled].any() and number not in unknown:
            present = some_of(
                [f"{s} ({n:,})" for s, n in zip(splits, in_splits, strict=True) if s and n]
            )
            message = f"{name!r} has objects in {present} and none in {some_of(absent)}"
            yield Finding.on_dataset("class-missing-from-split", message)


def _similar_names(names: list[str]) -> Iterator[Finding]:
    spellings = defaultdict(list)
    for name in names:
        bare = _SPACING.sub("", unicodedata.normalize("NFKC", name).casefold())
        spellings[bare or name].append(repr(name))
    for alike in spellings.values():
        if len(alike) > 1:
            message = f"the classes {some_of(alike)} differ only in case or spacing"
            yield Finding.on_dataset("similar-class-names", message)
