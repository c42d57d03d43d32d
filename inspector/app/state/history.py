"""The one history of a tab's recipe, which every change from every page goes through."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import msgspec

from inspector.app.state.drafts import Draft, Setting
from inspector.common.errors import InspectorError, RecipeError
from inspector.pipeline import Recipe
from inspector.pipeline.links import is_preset, pack, spelling, unpack

MAX_REVISIONS = 100

Batching = tuple[int | None, bool | None]  # the Loader page's batch size and shuffling


class _Stored(msgspec.Struct, array_like=True):
    title: str
    batching: Batching
    name: str = ""
    text: str | None = None
    refused: tuple[Setting, ...] = ()
    refused_yaml: str | None = None


@dataclass
class Revision:
    title: str = ""  # of the change that led to it
    draft: Draft | None = None  # None stands for the preset that suits the dataset
    batching: Batching = None, None  # as it was when this revision was left
    gesture: object = None  # the edits of one gesture, such as a drag, make one revision

    @cached_property
    def spelling(self) -> str | None:
        return spelling(self.draft.recipe) if self.draft else None

    @cached_property
    def text(self) -> str | None:
        return self.draft.recipe.to_yaml() if self.draft else None

    @cached_property
    def is_own(self) -> bool:
        return self.draft is not None and not is_preset(self.draft.recipe)


@dataclass
class History:
    revisions: list[Revision] = field(default_factory=lambda: [Revision()])
    position: int = 0

    @property
    def present(self) -> Revision:
        return self.revisions[self.position]

    @property
    def undone(self) -> Revision | None:
        """What Redo would bring back."""
        return next(iter(self.revisions[self.position + 1 :]), None)

    def record(self, revision: Revision) -> None:
        continued = revision.gesture is not None and revision.gesture == self.present.gesture
        past = self.revisions[: self.position + (not continued)]
        self.revisions = [*past, revision][-MAX_REVISIONS:]
        self.position = len(self.revisions) - 1

    def move(self, steps: int) -> None:
        self.position = min(max(self.position + steps, 0), len(self.revisions) - 1)

    def visit(self, recipe: Recipe | None) -> None:
        """Turn to the recipe of an address. After Back it is an earlier one, and Redo leads on."""
        wanted = None if recipe is None else spelling(recipe)
        if wanted == self.present.spelling:
            return
        matches = [at for at, own in enumerate(self.revisions) if own.spelling == wanted]
        # An address does not hold what was refused, so of a run of matches the last is meant.
        if lasts := [at for at in matches if at + 1 not in matches]:
            self.position = min(lasts, key=lambda at: abs(at - self.position))
        else:
            self.record(Revision("follow a link", Draft(recipe) if recipe else None))

    def own_recipes(self) -> dict[str, Draft]:
        """By name, the latest state of each recipe that was edited or loaded, and the present."""
        revisions = (*self.revisions, self.present)
        return {own.draft.recipe.name: own.draft for own in revisions if own.draft and own.is_own}

    def to_json(self) -> str:
        stored = [_Stored(own.title, own.batching) for own in self.revisions]
        for record, own in zip(stored, self.revisions, strict=True):
            if own.draft:
                record.name, record.text = own.draft.recipe.name, own.text
                record.refused, record.refused_yaml = own.draft.refused, own.draft.refused_yaml
        return msgspec.json.encode((self.position, stored)).decode()

    @classmethod
    def from_json(cls, text: str) -> History:
        """What cannot be read any more, as when a plugin is gone, is left out."""
        history = cls([])
        with suppress(msgspec.DecodeError):
            position, stored = msgspec.json.decode(text, type=tuple[int, list[_Stored]])
            for at, record in enumerate(stored):
                with suppress(RecipeError):
                    history.revisions.append(_revision(record))
                    if at <= position:
                        history.position = len(history.revisions) - 1
        return history if history.revisions else cls()


def packed_with_name(recipe: Recipe, name: str) -> str:
    """For a view that keeps a recipe in the address, beside the one in use."""
    return f"{pack(recipe)}.{name}"


@lru_cache(maxsize=8)
def unpacked_with_name(packed: str) -> tuple[str, Recipe] | None:
    """None if a link has garbled it."""
    edits, _, name = packed.partition(".")
    with suppress(InspectorError):
        if edits and (recipe := unpack(name, edits)):
            return name, recipe
    return None


def _revision(record: _Stored) -> Revision:
    recipe = None if record.text is None else Recipe.from_yaml(record.text, record.name)
    draft = Draft(recipe, record.refused, record.refused_yaml) if recipe else None
    return Revision(record.title, draft, record.batching)
