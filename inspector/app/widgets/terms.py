"""Rewords the library's messages for the app, which has controls in place of command options."""

from __future__ import annotations

import re

from inspector.app.state import caches
from inspector.common.text import counted, listed
from inspector.curation.statistics import regions
from inspector.datasets import Dataset
from inspector.structures.arrays import Bools, Ints

# The labels of the fields under Options on the Overview page, by `open_dataset`'s keyword.
OPTIONS = {
    "format": "Format",
    "split": "Only this split",
    "images": "Folder of images",
    "class_names": "Class names",
    "separator": "Field separator of list files",
    "sizes": "Image sizes",
    "relative": "Coordinates run from 0 to 1",
}
SIZES = {
    "declared": "As the labels say",
    "files": "From the files",
    "rescale": "From the files, and rescale the labels",
}

_COMMANDS = {
    "`inspector convert --repair`": "Export with “Repair”",
    "`inspector convert`": "Export",
    "`inspector split`": "Export with “Split anew”",
    "--recipe": "“Load or edit YAML” on Augment",
}
# An option, as in `--images`, `sizes="files" or --sizes files` and `--format labelme-grouped`.
_OPTION = re.compile(
    r"""(?:\w+=(?:"[\w-]*"|True)? or )?(?<![\w-])--"""
    r"(?:(?P<bare>images|classes|relative|separator|split)\b(?!-)"
    r"|(?P<valued>sizes|format)\b(?: (?P<value>[a-z][\w-]*))?)"
)


def in_app_words(message: object) -> str:
    """Replace the commands and options in a library's message with the app's controls."""
    text = str(message)
    for command, control in _COMMANDS.items():
        text = text.replace(command, control)
    text, count = _OPTION.subn(_control_for, text.replace("`", ""))
    if not count and (option := getattr(message, "option", None)) in OPTIONS:
        return f"{text.rstrip('.')}. See “{OPTIONS[option]}” under Options on Overview."
    return text


def _control_for(option: re.Match[str]) -> str:
    name, value = option["bare"] or option["valued"], option["value"]
    control = OPTIONS["class_names" if name == "classes" else name]
    setting = f"{control}: {SIZES.get(value, value)}" if value else control
    return f"Overview's option “{setting}”"


@caches.until_edited(4)
def crowd_noun(data: Dataset) -> str:
    """The word for this dataset's crowds and ignored regions, such as "do-not-care region"."""
    if data.ignore.any():
        return "crowd or ignored region" if data.crowd.any() else "ignored region"
    return "do-not-care region" if (data.objects["text"] != "").any() else "crowd"


def object_count(data: Dataset, rows: Bools | Ints) -> str:
    """Count rows of `data.objects` in words, as in "219 objects and 7 crowds"."""
    apart = regions(data)[rows]
    objects, crowds = int((~apart).sum()), int(apart.sum())
    parts = [counted(objects, "object")] if objects or not crowds else []
    return listed(parts + [counted(crowds, crowd_noun(data))] * bool(crowds))
