"""The groups of images that a split must not divide."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from inspector.checks.duplicates.copies import Link, Tie
from inspector.checks.duplicates.leaks import name_links
from inspector.checks.survey import Survey, survey_pictures
from inspector.common.errors import InspectorError
from inspector.common.parallel import Progress
from inspector.common.text import listed
from inspector.datasets import Dataset

BACKGROUND = "background"  # as `group_by`, it keeps the pictures of a fixed camera together


def related_images(
    data: Dataset, group_by: Any, pixels: bool, progress: Progress | None
) -> tuple[list[Link], int]:
    """The links between images that have to share a split, and how many files could not be read."""
    by_background = isinstance(group_by, str) and group_by == BACKGROUND
    if by_background and not pixels:
        raise InspectorError("grouping by background takes the pixels; leave them on")
    given = [] if group_by is None or by_background else list(_links_by(_keys(data, group_by)))
    survey = survey_pictures(data, progress=progress) if pixels else Survey()
    unread = len(data) - len(survey.digests) if pixels else 0
    found = [link for link in survey.links(data) if by_background or link.tie != Tie.BACKGROUND]
    return [*given, *found, *name_links(data.images["path"].tolist())], unread


def _keys(data: Dataset, group_by: Any) -> pd.Series[Any]:
    """Values by image row. One image may have several, or none."""
    if not isinstance(group_by, str | re.Pattern):
        if np.ndim(group_by) != 1 or len(group_by) != len(data):
            raise InspectorError(
                f"`group_by` is a column, a pattern, or a value for each of {len(data):,} images"
            )
        return pd.Series(list(group_by), dtype=object)
    if isinstance(group_by, str):
        if group_by in data.images:
            return data.images[group_by]
        for table in data.objects[["track", "text"]], data.attributes:
            if group_by in table:
                return table[group_by].set_axis(data.image_of)
    return _matches(data, group_by)


def _matches(data: Dataset, pattern: str | re.Pattern[str]) -> pd.Series[Any]:
    try:
        pattern = re.compile(pattern)
    except re.error as error:
        raise InspectorError(f"{pattern!r} is no column, and no valid pattern: {error}") from error
    paths = [path.replace("\\", "/") for path in data.images["path"].tolist()]
    # On the name first, so that `^` and digits mean what they seem to.
    found = [pattern.search(path.rpartition("/")[2]) for path in paths]
    found = found if any(found) else [pattern.search(path) for path in paths]
    if not any(found) or (not pattern.groups and re.fullmatch(r"\w+", pattern.pattern)):
        columns = listed([*map(str, [*data.images, BACKGROUND, "track", *data.attributes][:30])])
        raise InspectorError(
            f"{pattern.pattern!r} is no column ({columns}), and as a pattern it groups no paths"
        )
    return pd.Series([match and (match.groups() or match[0]) for match in found], dtype=object)


def _links_by(keys: pd.Series[Any]) -> Iterator[Link]:
    firsts: dict[Any, int] = {}
    known = keys.dropna()
    for image, key in zip(known.index.tolist(), known.tolist(), strict=True):
        if key != "":
            yield Link(firsts.setdefault(str(key), image), image, "is in one group with")
