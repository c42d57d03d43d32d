"""The part of Inspector in which a problem's next step is taken, and the sentence that names it."""

from __future__ import annotations

from collections.abc import Mapping
from enum import Enum
from typing import NamedTuple


class Tool(Enum):
    """Each value is the sentence for it, with a field for each of the `Commands`."""

    NONE = ""
    FIX = "Run `{fix}`."
    SUGGESTIONS = "Run `{suggest}`, which tries larger inputs and other changes."
    HEALTH = "Open the Health page of `{app}` to review this."
    PREDICTIONS = "Review the suspects on the Predictions page of `{app}`."


class Commands(NamedTuple):
    """The lines to type. The command line spells them out for the project that it was given."""

    fix: str = "inspector fix"
    suggest: str = "inspector coverage --suggest"
    app: str = "inspector"


class Addition(Enum):
    """How to have a further part of a project looked at. Each value says it for the command."""

    PIXELS = "omit --no-pixels"
    RECIPE = "add --recipe, or name a training run"
    PREDICTIONS = "add --predictions"
    CONTENT = "add --content"
    SPLITS = "open a training and a validation split together"


class Unexamined(NamedTuple):
    """A part of a project that was not looked at."""

    part: str
    cause: Addition | str  # how to add it, or why that cannot be done

    def words(self, ways: Mapping[Addition, str] | None = None) -> str:
        """The part and its cause. `ways` words additions otherwise than the command does."""
        if isinstance(self.cause, str):
            return f"{self.part} ({self.cause})"
        return f"{self.part} ({(ways or {}).get(self.cause, self.cause.value)})"
