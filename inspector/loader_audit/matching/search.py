"""Finds each sample's source images. A path, id or index is only a hint; the pixels decide."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from inspector.common.parallel import Progress, map_chunks
from inspector.datasets.naming import ImageNames
from inspector.loader_audit.items.fetching import Feed, Fetched
from inspector.loader_audit.matching.expected import extent, window_of
from inspector.loader_audit.matching.pairing import Placed
from inspector.registration.locating import Located, Part, locate
from inspector.registration.sources import MAX_INDEXED, Sources
from inspector.structures import affine, boxes

ALWAYS_INDEXED = 1000  # images; a larger dataset is indexed only if the hints fail

_TRIAL = 8  # samples on which the hints are tried
_HINTS_SUFFICE = 0.75  # no index is built if the hints explain this share of those samples
_MAX_HINTS = 4
_REACH = 8  # px of the source within which two boxes have the same centre
_MAX_COMPARED = 8  # served boxes that are sought among the dataset's
_MIN_CLOSENESS = 0.4  # the mean closeness of those boxes that makes an image a candidate


class Search:
    def __init__(self, sources: Sources, feed: Feed) -> None:
        self.sources, self.data, self.feed = sources, sources.data, feed
        self.by_hints = False  # whether the hints suffice, so that no index is needed
        self._located: dict[tuple[int, ...], Located] = {}  # by checksum and hints

    def find_all(self, fetched: Sequence[Fetched], progress: Progress | None) -> list[Located]:
        if len(self.data) > ALWAYS_INDEXED and not self._located:  # the first call decides
            self.by_hints = True
            spread = np.unique(np.linspace(0, len(fetched) - 1, _TRIAL).astype(int))
            found = [self.find(fetched[at]) for at in spread if self._hints(fetched[at])]
            explained = sum(one.is_whole for one in found)
            can_index = len(self.data) <= MAX_INDEXED
            self.by_hints = (
                explained >= _HINTS_SUFFICE * len(spread) if can_index else explained > 0
            )
        if not self.by_hints:
            self.sources.index  # noqa: B018  # made once, before the threads ask for it
        located = []
        for one in map_chunks(Search.find, self, fetched):
            located.append(one)
            if progress:
                progress(len(located), len(fetched))
        return located

    def second_look(self, one: Fetched, placed: Placed) -> Placed:
        """Place a sample again if its boxes look like another image's, whose pixels may fit too."""
        known = {source.image for part in placed.parts for source in (part, *part.twins)}
        if placed.stray.any() or any(part.rivals for part in placed.parts):
            labelled = (_labelled_alike(placed, part) for part in placed.parts)
            images = [image for image in labelled if image is not None and image not in known]
            if images and (located := self.find(one, images)).parts:
                placed = Placed.of(self.data, one.number, one.served, located, placed.boxes)
        return placed.among_twins()

    def find(self, one: Fetched, more_hints: Sequence[int] = ()) -> Located:
        served, hints = one.served, [*more_hints, *self._hints(one)]
        key = served.checksum, self.by_hints, *hints
        if key not in self._located:
            search = not self.by_hints
            self._located[key] = locate(served.picture, served.size, self.sources, hints, search)
        return self._located[key]

    def _hints(self, one: Fetched) -> list[int]:
        found = []
        for name in one.served.names:
            if isinstance(name, str):
                found += [*self._names.find(name), *self._names.namesakes(name)]
            found += self._by_id.get(str(name), [])
        for number in *one.served.names, one.number if self.feed.length else None:
            if isinstance(number, int):
                found += [rows[number] for rows in self._orders if 0 <= number < len(rows)]
        return list(dict.fromkeys(found))[:_MAX_HINTS]

    @cached_property
    def _orders(self) -> list[Sequence[int]]:
        """The lists of rows that a loader's index may refer to: all images, or one split's."""
        return [range(len(self.data)), *_rows_by(self.data.images["split"].tolist()).values()]

    @cached_property
    def _names(self) -> ImageNames:
        return ImageNames(self.data.images["path"].tolist())

    @cached_property
    def _by_id(self) -> dict[str, list[int]]:
        return _rows_by(map(str, self.data.images["id"].tolist()))


def _labelled_alike(placed: Placed, part: Part) -> int | None:
    """Find another image whose boxes are centred where this part's served boxes are, if any."""
    data, served = placed.data, placed.boxes
    window = extent(window_of(part, placed.size))
    inside = served[boxes.intersection(served, window) > 0.5 * boxes.areas(served)]
    inside = inside[
        (inside[:, :2] > 1).all(axis=1) & (inside[:, 2:] < placed.size - 1).all(axis=1)
    ][:_MAX_COMPARED]
    back = affine.move_boxes(np.linalg.inv(part.alignment.matrix), inside)
    middles, scores = boxes.centers(data.boxes), np.zeros(len(data))
    for x, y in boxes.centers(back):
        near = np.flatnonzero(np.abs(middles[:, 0] - x) < _REACH)
        closeness = np.zeros(len(data))
        apart = np.hypot(*(middles[near] - [x, y]).T)
        np.maximum.at(closeness, data.image_of[near], 1 - apart / _REACH)
        scores += closeness
    scores *= (data.sizes == data.sizes[part.image]).all(axis=1)
    needed = max(_MIN_CLOSENESS * len(back), scores[part.image])
    return int(scores.argmax()) if scores.max() > needed else None


def _rows_by(keys: Iterable[str]) -> dict[str, list[int]]:
    rows = defaultdict(list)
    for row, key in enumerate(keys):
        rows[key].append(row)
    return rows
