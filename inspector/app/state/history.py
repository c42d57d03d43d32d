"""A tab's history for Undo and Redo. Every change of the recipe or the labels is noted here."""

from __future__ import annotations

import time
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import msgspec

from inspector.app.state.drafts import Draft, RefusedYaml, Setting
from inspector.common.errors import InspectorError, RecipeError
from inspector.datasets.editing.edits import Edit, as_line
from inspector.links import is_preset, pack, spelling, unpack
from inspector.pipeline import Recipe

MAX_REVISIONS = 100

Batching = tuple[int | None, bool | None]  # the Loader page's batch size and shuffling


class _Stored(msgspec.Struct, array_like=True):
    title: str
    batching: Batching
    made_at: float
    name: str = ""
    text: str | None = None
    refused: tuple[Setting, ...] = ()
    refused_yaml: RefusedYaml | None = None


@dataclass
class Revision:
    title: str = ""  # describes the change that led to this revision
    draft: Draft | None = None  # None stands for the preset that suits the dataset
    batching: Batching = None, None  # the values when this revision was last in use
    gesture: object = None  # edits with the same gesture, such as one drag, make one revision
    made_at: float = field(default_factory=time.time, compare=False)

    @cached_property
    def spelling(self) -> str | None:
        return spelling(self.draft.recipe) if self.draft else None

    @cached_property
    def text(self) -> str | None:
        return self.draft.recipe.to_yaml() if self.draft else None

    @cached_property
    def is_custom(self) -> bool:
        return self.draft is not None and not is_preset(self.draft.recipe)


@dataclass
class History:
    revisions: list[Revision] = field(default_factory=lambda: [Revision()])
    position: int = 0
    # The time at which this tab made each label edit, by the edit's checksum. The edits themselves
    # are in the edit file.
    edits_made_at: dict[int, float] = field(default_factory=dict)
    undone_edits: list[tuple[Edit, float]] = field(default_factory=list)  # each with its time

    @property
    def present(self) -> Revision:
        return self.revisions[self.position]

    @property
    def undone(self) -> Revision | None:
        """The revision that Redo would bring back, or None."""
        return next(iter(self.revisions[self.position + 1 :]), None)

    def record(self, revision: Revision) -> None:
        continued = revision.gesture is not None and revision.gesture == self.present.gesture
        past = self.revisions[: self.position + (not continued)]
        self.revisions = [*past, revision][-MAX_REVISIONS:]
        self.position = len(self.revisions) - 1
        self.undone_edits.clear()

    def record_edit(self, edit: Edit) -> None:
        self.edits_made_at[checksum(edit)] = time.time()
        del self.revisions[self.position + 1 :]
        self.undone_edits.clear()

    def move(self, steps: int) -> None:
        self.position = min(max(self.position + steps, 0), len(self.revisions) - 1)

    def visit(self, recipe: Recipe | None) -> None:
        """Switch to the recipe of an address.

        If the history has it, as after the browser's Back, only the position moves, so Redo works.
        """
        wanted = None if recipe is None else spelling(recipe)
        if wanted == self.present.spelling:
            return
        matches = [at for at, each in enumerate(self.revisions) if each.spelling == wanted]
        # An address does not hold refused values, so several revisions in a row may match it. The
        # last of them is meant.
        if lasts := [at for at in matches if at + 1 not in matches]:
            self.position = min(lasts, key=lambda at: abs(at - self.position))
        else:
            self.record(Revision("follow a link", Draft(recipe) if recipe else None))

    def custom_recipes(self) -> dict[str, Draft]:
        """The latest state of each recipe that was edited or loaded in this tab, by its name."""
        revisions = (*self.revisions, self.present)
        drafts = (each.draft for each in revisions if each.is_custom)
        return {draft.recipe.name: draft for draft in drafts if draft}

    def to_json(self) -> str:
        stored = [_Stored(each.title, each.batching, each.made_at) for each in self.revisions]
        for record, revision in zip(stored, self.revisions, strict=True):
            if draft := revision.draft:
                record.name, record.text = draft.recipe.name, revision.text
                record.refused, record.refused_yaml = draft.refused, draft.refused_yaml
        recent_edits = dict(list(self.edits_made_at.items())[-MAX_REVISIONS:])
        return msgspec.json.encode((self.position, stored, recent_edits)).decode()

    @classmethod
    def from_json(cls, text: str) -> History:
        """Restore a history, except revisions that no longer load, as when a plugin is gone."""
        history = cls([])
        with suppress(msgspec.DecodeError):
            layout = tuple[int, list[_Stored], dict[int, float]]
            position, stored, history.edits_made_at = msgspec.json.decode(text, type=layout)
            for at, record in enumerate(stored):
                with suppress(RecipeError):
                    history.revisions.append(_revision(record))
                    if at <= position:
                        history.position = len(history.revisions) - 1
        return history if history.revisions else cls()


def checksum(edit: Edit) -> int:
    return zlib.crc32(as_line(edit))


def packed_with_name(recipe: Recipe, name: str) -> str:
    """Pack a recipe and its name into one value, for a view that keeps a second recipe."""
    return f"{pack(recipe)}.{name}"


@lru_cache(maxsize=8)
def unpacked_with_name(packed: str) -> tuple[str, Recipe] | None:
    """The inverse of `packed_with_name`. Returns None if a link has garbled the value."""
    edits, _, name = packed.partition(".")
    with suppress(InspectorError):
        if edits and (recipe := unpack(name, edits)):
            return name, recipe
    return None


def _revision(record: _Stored) -> Revision:
    recipe = None if record.text is None else Recipe.from_yaml(record.text, record.name)
    draft = Draft(recipe, record.refused, record.refused_yaml) if recipe else None
    return Revision(record.title, draft, record.batching, made_at=record.made_at)
