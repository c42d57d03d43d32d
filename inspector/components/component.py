"""What steps and encoders share: parameters declared once, and a name that recipes use.

Validation, the app's controls and the reference page are all made from these declarations.
"""

from __future__ import annotations

import inspect
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, ClassVar, Literal

import msgspec
from msgspec import Meta

from inspector.components.training import Adaptation, TrainingSet

MAX_ENTRIES = 64  # steps, batch steps or encoders of one recipe
MAX_SIDE = 16_384  # px; of a canvas that a recipe asks for

Origin = Literal["tensorpack", "tensorpack-text", "mx-rcnn", "paddlers", "mindspore", "lanenet"]
Side = Annotated[int, Meta(ge=1, le=MAX_SIDE)]
# Not tuple[Side, Side]: msgspec crashes the process on a union of that and a bounded number.
SidePair = Annotated[tuple[Side, ...], Meta(min_length=2, max_length=2)]
Share = Annotated[float, Meta(ge=0, le=1)]


def param(help: str, low: float | None = None, high: float | None = None) -> Meta:
    """Declare a parameter, as in `p: Annotated[float, param("Chance of it.", 0, 1)] = 0.5`."""
    return Meta(description=help, ge=low, le=high)


def quirk(tag: str, help: str, only_for: Origin | None = None) -> Meta:
    """Declare a switch, off by default, that brings back one mistake of an origin.

    `faithful: true` turns it on. Where several origins share the type, `only_for` limits that to
    recipes whose `origin` made the mistake.
    """
    return Meta(description=help, extra={"quirk": tag, "only_for": only_for})


@dataclass(frozen=True)
class Parameter:
    name: str
    type: msgspec.inspect.Type  # with its range or choices
    default: Any
    help: str
    quirk: str | None  # the tag under which the mistake is documented
    only_for: Origin | None


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True, dict=True):
    """An immutable, hashable set of declared parameters, each with a default.

    A rule between parameters goes in `__post_init__`, and raises `ValueError`.
    """

    @classmethod
    def parameters(cls) -> tuple[Parameter, ...]:
        return _parameters(cls)

    @classmethod
    def summary(cls) -> str:
        return inspect.cleandoc(cls.__doc__ or "").partition("\n\n")[0].replace("\n", " ")


class Component(Settings, frozen=True, kw_only=True):
    """A step or an encoder."""

    type: ClassVar[str]  # its name in recipes, given by `register`

    @property
    def needs_outlines(self) -> bool:
        """Whether it reads `objects.polygons`, which are loaded on demand."""
        return False

    @property
    def needs_uncut(self) -> bool:
        """Likewise for `objects.uncut`, in addition to `needs_outlines`."""
        return False

    @property
    def needs_keypoints(self) -> bool:
        """Likewise for `objects.keypoints`."""
        return False

    @property
    def needs_corners(self) -> bool:
        """Likewise for `objects.rotated`, with a rectangle for every kind of object."""
        return False

    def adapted(self, training: TrainingSet) -> Adaptation:
        """What has to change in it for this dataset, as its trainer would change it."""
        return Adaptation({})

    def rescaled(self, factor: float) -> dict[str, Any]:
        """The parameters to change for an input `factor` times as large. Suggestions use this."""
        return {}


@cache
def _parameters(settings: type[Settings]) -> tuple[Parameter, ...]:
    declared = msgspec.inspect.type_info(settings)
    assert isinstance(declared, msgspec.inspect.StructType)
    defaults = settings()
    return tuple(_parameter(field, getattr(defaults, field.name)) for field in declared.fields)


def _parameter(field: msgspec.inspect.Field, default: Any) -> Parameter:
    if not isinstance(field.type, msgspec.inspect.Metadata):
        return Parameter(field.name, field.type, default, "", None, None)
    extra = field.type.extra or {}
    help = (field.type.extra_json_schema or {}).get("description", "")
    return Parameter(
        field.name, field.type.type, default, help, extra.get("quirk"), extra.get("only_for")
    )
