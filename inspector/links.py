"""Builds and parses the addresses of the app's pages.

A link holds everything that a view needs, so the server stores nothing about it.
"""

from __future__ import annotations

import base64
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import PurePath
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias
from urllib.parse import urlencode

import msgspec
import numpy as np
from msgspec.structs import replace

from inspector.common import shell
from inspector.common.errors import InspectorError
from inspector.common.yamltext import MAX_BYTES
from inspector.datasets.read.reading import Sizes
from inspector.datasets.schema import NO_ROW
from inspector.pipeline.recipe.recipe import Recipe, presets

if TYPE_CHECKING:
    from inspector.datasets import Dataset
    from inspector.pipeline.pipeline import Pipeline

DEFAULT_PORT = 8501

Query: TypeAlias = Mapping[str, Sequence[str]]
# The largest integer that JavaScript holds exactly.
_Count = Annotated[int, msgspec.Meta(ge=0, le=2**53 - 1)]
_Size = Annotated[int, msgspec.Meta(ge=1, le=65_536)]

_OPTIONS = {"class_names": "classes", "label_edits": "edits"}


class DatasetArguments(msgspec.Struct, frozen=True, omit_defaults=True):
    """A dataset, as the arguments of `open_dataset`."""

    path: tuple[str, ...] = msgspec.field(default=(), name="data")
    format: str | None = None
    images: str | None = None
    split: str | None = None
    class_names: tuple[str, ...] | str | None = None
    relative: bool = False
    separator: str | None = None
    sizes: Sizes = "declared"
    # In a link, `edits` is the edited recipe.
    edits: str | None = msgspec.field(default=None, name="label_edits")

    @classmethod
    def of(cls, **arguments: Any) -> DatasetArguments:
        """Take the keywords of `open_dataset`, with `path` as a list. `root` is left out."""
        named = {"data": arguments["path"], "label_edits": arguments.get("edits"), **arguments}
        return msgspec.convert(msgspec.to_builtins(named, enc_hook=str), cls)

    @property
    def arguments(self) -> dict[str, Any]:
        return msgspec.structs.asdict(self)

    @property
    def in_a_command(self) -> str:
        return shell.join(self.words)

    @property
    def words(self) -> list[str]:
        """The arguments and options that open this dataset in a command."""
        words = list(self.path or ["DATASET"])
        for name, value in msgspec.to_builtins(replace(self, path=())).items():
            option = f"--{_OPTIONS.get(name, name)}"
            text = ",".join(value) if isinstance(value, list | tuple) else value
            words += [option] if value is True else [option, text]
        return words


class Place(msgspec.Struct, omit_defaults=True):
    """Which sample is in view. The fields from `step` on choose a batch on the Loader page."""

    seed: Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)] = 0
    splits: tuple[str, ...] = ()  # names, or just "all"; empty means the recipe's default
    model: str = ""  # the path of an ONNX model that picks the positives among the candidates
    epoch: _Count = 0
    image: _Count = 0
    copy: _Count = 0
    object: _Count | None = None
    step: _Count = 0
    batch_size: _Size | None = None  # here and in `shuffle`, None means the recipe's value
    shuffle: bool | None = None
    rank: _Count = 0
    world_size: _Size = 1
    unreadable: Literal["raise", "replace"] = "raise"

    def leave_edits(self, data: Dataset) -> None:
        """Convert `image` and `object` from rows of `data` to rows of its unedited source.

        A link holds the latter, since they stay the same when an earlier object or image is
        deleted.
        """
        if edited := data.edited:
            if self.image < len(data):
                self.image = int(edited.images[self.image])
            if self.object is not None and self.object < len(data.boxes):
                self.object = int(edited.objects[self.object])

    def enter_edits(self, data: Dataset) -> None:
        """Undo `leave_edits`. If the image was dropped, the next one takes its place."""
        if edited := data.edited:
            self.image = max(min(int(np.searchsorted(edited.images, self.image)), len(data) - 1), 0)
            if self.object is not None:
                (row,) = edited.object_rows(np.array([self.object])).tolist()
                self.object = None if row == NO_ROW else row


@dataclass
class Address:
    source: DatasetArguments = field(default_factory=DatasetArguments)
    recipe: Recipe | None = None
    place: Place = field(default_factory=Place)
    # The parameters of one page, such as its filters.
    extras: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def parse(cls, query: Query) -> Address:
        rest = {name: list(values) for name, values in query.items() if values}
        paths, names = rest.pop("data", []), rest.pop("class_names", None)
        last = {name: values[-1] for name, values in rest.items()}
        listed = {"data": paths, "class_names": names or last.get("class_file")}
        try:
            source = msgspec.convert(last | listed, DatasetArguments, strict=False)
            place = msgspec.convert(last | {"splits": rest.get("splits", ())}, Place, strict=False)
        except msgspec.ValidationError as error:
            cause = str(error).replace("$.", "").replace("`", "")
            raise InspectorError(f"this link is damaged: {cause}") from error
        known = {"recipe", "edits", "class_file", "label_edits"}
        known |= {*DatasetArguments.__struct_fields__, *Place.__struct_fields__}
        extras = {name: values for name, values in rest.items() if name not in known}
        return cls(source, unpack(last.get("recipe"), last.get("edits")), place, extras)

    def query(self) -> dict[str, list[str]]:
        values = msgspec.to_builtins(self.source)
        if isinstance(self.source.class_names, str):
            values["class_file"] = values.pop("class_names")
        values |= msgspec.to_builtins(self.place) | self.extras
        if self.recipe is not None:
            values |= _recipe_values(self.recipe, spelling(self.recipe))
        return in_query(values)

    def url(self, page: str = "", base: str = f"http://localhost:{DEFAULT_PORT}") -> str:
        return f"{base.rstrip('/')}/{page}?{urlencode(self.query(), doseq=True, safe='/')}"


def link(pipeline: Pipeline, page: str, port: int = DEFAULT_PORT, **place: Any) -> str | None:
    """The address of a page for this pipeline. `place` takes the fields of `Place`.

    Returns None for a dataset that was not opened from files, such as a selection.
    """
    if (opened_with := pipeline.data.opened_with) is None:
        return None
    splits = ("all",) if pipeline.splits == "all" else pipeline.splits or ()
    where = Place(seed=pipeline.seed, splits=splits, **msgspec.to_builtins(place, enc_hook=int))
    where.leave_edits(pipeline.data)
    address = Address(DatasetArguments.of(**opened_with), pipeline.recipe, where)
    return address.url(page, f"http://localhost:{port}")


def in_query(values: Mapping[str, Any]) -> dict[str, list[str]]:
    return {
        name: [*value] if isinstance(value, list | tuple) else [_in_url(value)]
        for name, value in values.items()
    }


@cache
def preset(name: str) -> Recipe | None:
    return Recipe.load(name) if name in presets() else None


def is_preset(recipe: Recipe) -> bool:
    """Whether the recipe is one of the presets, without any edit."""
    original = preset(recipe.name)
    return original is not None and original.to_dict() == recipe.to_dict()


def spelling(recipe: Recipe) -> str:
    """A key that differs for recipes which do the same, but are named or written differently."""
    return repr((recipe.name, recipe.to_dict()))


def pack(recipe: Recipe) -> str:
    """Compress a recipe's YAML into letters, digits, `-` and `_`, to go in a link."""
    packed = zlib.compress(recipe.to_yaml().encode(), level=9)
    return base64.urlsafe_b64encode(packed).decode().rstrip("=")


def unpack(name: str | None, edits: str | None) -> Recipe | None:
    """Restore a link's recipe from a preset's name or from the text that `pack` made.

    A link never names a recipe's file, so it cannot make the server read one.
    """
    if edits is None:
        if name is not None and name not in presets():
            raise InspectorError(f"this link names the preset {name!r}, and there is none such")
        return None if name is None else preset(name)
    inflater = zlib.decompressobj()
    try:
        text = inflater.decompress(base64.urlsafe_b64decode(edits + "=="), MAX_BYTES)
    except (ValueError, zlib.error) as error:
        raise InspectorError("this link's recipe is damaged; copy the link again") from error
    if not inflater.eof:
        raise InspectorError(f"this link's recipe is cut off, or over {MAX_BYTES:,} bytes")
    return Recipe.from_yaml(text, name or "recipe")


@lru_cache(maxsize=32)
def _recipe_values(recipe: Recipe, _spelling: str) -> dict[str, str]:
    if is_preset(recipe):
        return {"recipe": recipe.name}
    return {"recipe": PurePath(recipe.name).name, "edits": pack(recipe)}


def _in_url(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
