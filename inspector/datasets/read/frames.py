"""Adds the frames of a video, for the formats that start each line with a frame's number."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from inspector.datasets.errors import RecordError
from inspector.datasets.read.lines import cells_of
from inspector.datasets.read.reading import Reading, number, quoted
from inspector.structures.images import IMAGE_SUFFIXES


class Frames:
    """The frames of one video, which lie as image files in `folder`.

    Args:
        file: The label file, if the video has one.
        pattern: Formats a frame's number as a file name, for a labelled frame whose file is
            missing.
        declared: The frames' width and height, if a file gives them.
        by_name: Finds a frame's number in a file's stem. It is used only if it finds one in all.
    """

    def __init__(
        self,
        reading: Reading,
        folder: Path,
        file: Path | None,
        pattern: str,
        declared: tuple[object, object] = (None, None),
        by_name: re.Pattern[str] | None = None,
    ) -> None:
        self._reading = reading
        self._folder = folder
        self._file = file
        self._pattern = pattern
        self._declared = declared
        self._by_name = by_name

    def rows(self, fewest: int) -> Iterator[tuple[int, int, list[str]]]:
        """Add every frame, then yield the image row, line number and cells of each label line.

        A line with under `fewest` cells is reported and left out.
        """
        reading, file, lines = self._reading, self._file or self._folder, []
        for line, text in reading.lines(file) if self._file else ():
            with reading.record(file, line):
                if len(cells := cells_of(text)) < fewest:
                    raise RecordError(f"it has {len(cells)} fields, and an object needs {fewest}")
                if (frame := number(cells[0])) % 1 or not 0 <= frame < 10**9:
                    raise RecordError(f"{quoted(cells[0])} is not a frame's number")
                lines.append((int(frame), line, cells))
        names = {frame: self._pattern.format(frame) for frame, _, _ in lines}
        names |= self._stored(first=0 if 0 in names else 1)
        images = {}
        for frame, name in sorted(names.items()):
            path = str(self._folder / name)
            size = reading.resolve_size(path, *self._declared, reading.next_image)
            split = reading.split_of(self._folder.parent)
            images[frame] = reading.add_image(path, *size, split=split, label_file=self._file or "")
        yield from ((images[frame], line, cells) for frame, line, cells in lines)

    def _stored(self, first: int) -> dict[int, str]:
        """Each frame's file name, by the number in that name, or else by its position counted from
        `first`.
        """
        names = self._reading.files.names(self._folder, IMAGE_SUFFIXES)
        stems = [name.rpartition(".")[0] for name in names]
        matches = list(filter(None, map(self._by_name.search, stems))) if self._by_name else []
        if len({int(match[0]) for match in matches}) == len(names):
            return {int(match[0]): name for match, name in zip(matches, names, strict=True)}
        if not all(stem.isdecimal() and len(stem) < 19 for stem in stems):
            return dict(enumerate(names, first))
        shift = first if 0 in map(int, stems) else 0
        return {int(stem) + shift: name for stem, name in zip(stems, names, strict=True)}
