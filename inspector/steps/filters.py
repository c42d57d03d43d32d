"""Steps that clip, drop or relabel objects."""

from dataclasses import replace
from difflib import get_close_matches
from typing import Annotated, ClassVar, Literal

import numpy as np
from msgspec import Meta

from inspector.common.errors import RecipeError
from inspector.components.component import MAX_SIDE, param
from inspector.components.context import Context
from inspector.components.registry import register
from inspector.components.step import Step
from inspector.structures import boxes
from inspector.structures.arrays import Arrays, Bools, Floats
from inspector.structures.objects import Objects
from inspector.structures.scenes import Scenes

# YAML reads the class names "0" and "1" as numbers unless they are quoted.
ClassName = str | int

_ROUNDING = 1e-6  # px; how far x2 − x1 may be from the width that a file states


@register("clip")
class Clip(Step, frozen=True, kw_only=True):
    """Clip boxes to the image. A box that lies outside is left with no area."""

    treats_objects_alone: ClassVar[bool] = True

    def apply(self, scenes: Scenes, draws: Arrays, context: Context) -> Scenes:
        return scenes.boxes_clipped()


@register("min_area")
class MinArea(Step, frozen=True, kw_only=True):
    """Drop objects whose area, width or height is too small."""

    area: Annotated[float, param("Drop an object of this area or less, in px².", 0, 1e6)] = 0.0
    side: Annotated[
        float, param("Drop an object whose width or height is this or less, in px.", 0, 1e3)
    ] = 0.0
    keep_equal_side: Annotated[bool, param("Keep an object whose side is exactly `side`.")] = False
    measure: Annotated[
        Literal["box", "file"],
        param("Which area counts: the box's at this step, or the one in the label file."),
    ] = "box"

    treats_objects_alone: ClassVar[bool] = True

    def apply(self, scenes: Scenes, draws: Arrays, context: Context) -> Scenes:
        objects = scenes.objects
        shorter = np.minimum(*boxes.sides(objects.boxes).T)
        if self.keep_equal_side:
            thin, why = shorter < self.side - _ROUNDING, f"a side is under {self.side:g} px"
        else:
            thin, why = shorter <= self.side, f"a side is {self.side:g} px or less"
        area = objects.area if self.measure == "file" else boxes.areas(objects.boxes)
        small = self.reason(f"its area is {self.area:g} px² or less")
        objects = objects.drop(thin, self.reason(why)).drop(area <= self.area, small)
        return scenes.with_objects(objects)


@register("box_filter")
class BoxFilter(Step, frozen=True, kw_only=True):
    """Drop boxes below a limit, as `BboxParams` and `SanitizeBoundingBoxes` do."""

    min_width: Annotated[float, param("Drop a narrower box, in px.", 0, 1e4)] = 0
    min_height: Annotated[float, param("Drop a lower box, in px.", 0, 1e4)] = 0
    min_area: Annotated[float, param("Drop a smaller box, in px².", 0, 1e8)] = 0
    min_visibility: Annotated[
        float,
        param(
            "Drop a box with less of its area left: after one step if `after_each`, else in all.",
            0,
            1,
        ),
    ] = 0
    max_aspect: Annotated[
        Annotated[float, Meta(ge=1, le=1e4)] | None,
        param("Drop a box whose long side is more than this times its short one."),
    ] = None
    here: Annotated[bool, param("Filter at this place in the recipe.")] = True
    after_each: Annotated[
        bool,
        param("Filter after each later step up to the next `box_filter`, as albumentations does."),
    ] = False

    def __post_init__(self) -> None:
        if self.after_each and self.branch:
            raise ValueError("with `after_each`, it takes no `branch`")

    def apply(self, scenes: Scenes, draws: Arrays, context: Context) -> Scenes:
        return self._filtered(scenes, scenes.objects.visible, np.full(len(scenes), self.here))

    def after_step(self, before: Scenes, after: Scenes, chosen: Bools) -> Scenes:
        """Filter the `chosen` scenes (S,) by what one later step has made of them."""
        earlier = before.objects.visible
        if len(before.objects) != len(after.objects):
            earlier = _visible_before(before.objects, after.objects)
        return self._filtered(after, boxes.ratio(after.objects.visible, earlier), chosen)

    def _filtered(self, scenes: Scenes, visible: Floats, chosen: Bools) -> Scenes:
        objects = scenes.objects
        width, height = boxes.sides(objects.boxes).T + _ROUNDING
        shorter, longer = np.minimum(width, height), np.maximum(width, height)
        cut = objects.visible < 1
        rules = [
            (visible < self.min_visibility, f"less than {self.min_visibility:.0%} of it is left"),
            (shorter <= _ROUNDING, "it has no area"),
            (width < self.min_width, f"its width is under {self.min_width:g} px"),
            (height < self.min_height, f"its height is under {self.min_height:g} px"),
            (width * height < self.min_area, f"its area is under {self.min_area:g} px²"),
        ]
        if self.max_aspect:
            why = f"one side is over {self.max_aspect:g} times the other"
            rules.append((longer > self.max_aspect * shorter, why))
        for unwanted, why in rules:
            objects = objects.drop(unwanted & chosen[objects.scene], self.reason(why), cut)
        return scenes.with_objects(objects)


@register("drop_images")
class DropImages(Step, frozen=True, kw_only=True):
    """Drop every object of an image that is too small, or that has only tiny boxes.

    With `skip_empty` under `order`, such an image is then left out of training.
    """

    min_side: Annotated[
        int, param("Drop an image whose width or height is under this, in px.", 0, MAX_SIDE)
    ] = 0
    tiny_box: Annotated[
        float, param("Drop an image in which every box has a side of this or less, in px.", 0, 1e3)
    ] = 0.0

    def apply(self, scenes: Scenes, draws: Arrays, context: Context) -> Scenes:
        objects = scenes.objects
        small = np.minimum(*scenes.size.T) < self.min_side
        why = self.reason(f"its image has a side under {self.min_side} px")
        objects = objects.drop(small[objects.scene], why)
        if self.tiny_box:
            sound = np.minimum(*boxes.sides(objects.boxes).T) > self.tiny_box + _ROUNDING
            count = np.bincount(objects.scene[sound & objects.kept], minlength=len(scenes))
            why = self.reason(f"every box of its image has a side of {self.tiny_box:g} px or less")
            objects = objects.drop(count[objects.scene] == 0, why)
        return scenes.with_objects(objects)


@register("drop_flagged")
class DropFlagged(Step, frozen=True, kw_only=True):
    """Drop crowds, or objects that the file marks as ignored or difficult."""

    flags: Annotated[
        tuple[Literal["crowd", "ignore", "difficult"], ...],
        param("Drop an object that has any of these flags."),
    ] = ("crowd",)

    treats_objects_alone: ClassVar[bool] = True

    def apply(self, scenes: Scenes, draws: Arrays, context: Context) -> Scenes:
        objects = scenes.objects
        for flag in self.flags:
            objects = objects.drop(getattr(objects, flag), self.reason(f"marked as {flag}"))
        return scenes.with_objects(objects)


@register("drop_texts")
class DropTexts(Step, frozen=True, kw_only=True):
    """Drop regions whose text is a tag rather than a word, as tensorpack's text variant does."""

    texts: Annotated[
        tuple[str, ...], param("Drop a region whose text, up to any `@`, is one of these.")
    ] = ("arc_seal", "rect_seal", "watermark_cross", "arc_text", "dots", "hard")

    def apply(self, scenes: Scenes, draws: Arrays, context: Context) -> Scenes:
        objects = scenes.objects
        written = context.source.texts(objects.row)
        tags = np.array([text.partition("@")[0] for text in written], object)
        for tag in set(self.texts).intersection(tags):
            objects = objects.drop(tags == tag, self.reason(f"its text is {tag!r}"))
        return scenes.with_objects(objects)


@register("keep_classes")
class KeepClasses(Step, frozen=True, kw_only=True):
    """Drop objects of other classes, and number the classes in the order of the list."""

    names: Annotated[tuple[ClassName, ...], param("The classes to keep; all if empty.")] = ()

    def __post_init__(self) -> None:
        _check_relabelling(self, self.names)

    def apply(self, scenes: Scenes, draws: Arrays, context: Context) -> Scenes:
        if not self.names:
            return scenes
        names = _known(self.names, scenes, self.type)
        return _relabelled(scenes, names, scenes.class_names, self.reason("its class is not kept"))


@register("rename_classes")
class RenameClasses(Step, frozen=True, kw_only=True):
    """Rename classes. Classes that get the same name are merged."""

    names: Annotated[
        tuple[tuple[ClassName, ClassName], ...], param("Pairs of an old and a new name.")
    ] = ()

    def __post_init__(self) -> None:
        _check_relabelling(self, tuple(old for old, _ in self.names))

    def apply(self, scenes: Scenes, draws: Arrays, context: Context) -> Scenes:
        old = _known(tuple(old for old, _ in self.names), scenes, self.type)
        renames = dict(zip(old, (str(new) for _, new in self.names), strict=True))
        renamed = tuple(renames.get(name, name) for name in scenes.class_names)
        return _relabelled(scenes, tuple(dict.fromkeys(renamed)), renamed, "")


def _visible_before(before: Objects, after: Objects) -> Floats:
    """How much was visible of each object before a step that added some.

    A mirror image takes its original's share, and an object from another image counts as whole.
    """
    rows = max(before.row.max(initial=0), after.row.max(initial=0)) + 1
    known, first = np.unique(before.scene * rows + before.row, return_index=True)
    names = after.scene * rows + after.row
    is_known, visible = np.isin(names, known), np.ones(len(after))
    visible[is_known] = before.visible[first[known.searchsorted(names[is_known])]]
    return visible


def _check_relabelling(step: Step, names: tuple[ClassName, ...]) -> None:
    if len(set(map(str, names))) < len(names):
        raise ValueError("`names` holds a class twice")
    if step.epochs:
        raise ValueError("it takes no `epochs`, since a class must keep its number in all of them")
    if step.branch:
        raise ValueError("it takes no `branch`, since a class must keep its number in every sample")


def _known(names: tuple[ClassName, ...], scenes: Scenes, step: str) -> tuple[str, ...]:
    known = set(scenes.class_names)
    for name in map(str, names):
        if name not in known:
            close = get_close_matches(name, known, n=1)
            hint = f" Did you mean {close[0]!r}?" if close else ""
            raise RecipeError(f"{step}: the dataset has no class {name!r}.{hint}")
    return tuple(map(str, names))


def _relabelled(
    scenes: Scenes, class_names: tuple[str, ...], called: tuple[str, ...], reason: str
) -> Scenes:
    """Number classes by `class_names`, where each present class is now `called` as given."""
    numbers = {name: number for number, name in enumerate(class_names)}
    # The extra entry serves the −1 of objects whose class an earlier step removed.
    table = np.array([*(numbers.get(name, -1) for name in called), -1])
    objects = replace(scenes.objects, classes=table[scenes.objects.classes])
    return replace(
        scenes, class_names=class_names, objects=objects.drop(objects.classes < 0, reason)
    )
