"""The table of formats. Each is one module with `recognises` and `read`, and one row here."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from inspector.datasets.files import Files
from inspector.datasets.formats import coco, images, lanelist, textlist
from inspector.datasets.reading import Reading
from inspector.datasets.tables import Tables


@dataclass(frozen=True)
class Format:
    """How to tell and read one format."""

    suffixes: tuple[str, ...]  # of its label files, in lower case
    recognises: Callable[[Path, str], bool]  # from a file's path and the start of its text
    read: Callable[[Reading, list[Path]], Tables]  # from all the label files that were found
    unit: str = "line"  # what an object's place counts
    # Suffixes of files that each label one image. A few of them speak for their whole folder.
    one_an_image: tuple[str, ...] = ()
    # Bytes of an image that lies inside its label file, from (files, label file, key, part).
    fetch: Callable[[Files, str, int, str], bytes] | None = None


_TXT, _JSON, _XML = (".txt",), (".json",), (".xml",)
_LISTS = (".txt", ".csv", ".tsv", ".lst", ".list")

# The first format that recognises a file gets it.
FORMATS = {
    "coco": Format(_JSON, coco.recognises, coco.read, "annotation"),
    "lanelist": Format(_LISTS, lanelist.recognises, lanelist.read),
    "textlist": Format(_LISTS, textlist.recognises, textlist.read, one_an_image=_TXT),
    "images": Format((), lambda path, head: False, images.read),
}
