"""The app's own words for what the library and the command line call otherwise."""

from __future__ import annotations

from functools import lru_cache

from inspector.datasets import Dataset

IMAGE_SIZES = "Image sizes"
IMAGE_FOLDER = "Folder of images"
RELATIVE = "Coordinates run from 0 to 1"

_OPTIONS = {"sizes from the files": IMAGE_SIZES, "--images": IMAGE_FOLDER, "--relative": RELATIVE}


def with_option(message: object) -> str:
    """A message that advises an option of `open_dataset` also says where the app has it."""
    text = str(message)
    for cue, option in _OPTIONS.items():
        if cue in text:
            return f"{text.rstrip('.')}. In the app, see “{option}” under Options on Overview."
    return text


@lru_cache(maxsize=4)
def crowd_noun(data: Dataset) -> str:
    """Text datasets use the crowd flag for words that cannot be read."""
    return "do-not-care region" if (data.objects["text"] != "").any() else "crowd"
