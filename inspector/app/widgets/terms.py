"""The app's own words for what the library and the command line call otherwise."""

from __future__ import annotations

from inspector.analysis.dataset.statistics import regions
from inspector.app.state import caches
from inspector.common.text import counted, listed
from inspector.datasets import Dataset
from inspector.structures.arrays import Bools, Ints

OPTIONS = {
    "sizes": "Image sizes",
    "images": "Folder of images",
    "relative": "Coordinates run from 0 to 1",
}


def with_option(message: object, option: str | None = None) -> str:
    """Where an option of `open_dataset` mends an error, it also says where the app has that."""
    text, option = str(message).replace("`", ""), option or getattr(message, "option", None)
    if option not in OPTIONS:
        return text
    return f"{text.rstrip('.')}. In the app, see “{OPTIONS[option]}” under Options on Overview."


@caches.until_edited(4)
def crowd_noun(data: Dataset) -> str:
    """For what is counted apart from objects. In text, a crowd is a word that cannot be read."""
    if data.ignore.any():
        return "crowd or ignored region" if data.crowd.any() else "ignored region"
    return "do-not-care region" if (data.objects["text"] != "").any() else "crowd"


def object_count(data: Dataset, rows: Bools | Ints) -> str:
    """The one way of counting rows of `data.objects`, as in "219 objects and 7 crowds"."""
    apart = regions(data)[rows]
    objects, crowds = int((~apart).sum()), int(apart.sum())
    parts = [counted(objects, "object")] if objects or not crowds else []
    return listed(parts + [counted(crowds, crowd_noun(data))] * bool(crowds))
