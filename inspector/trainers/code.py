"""What the writers of albumentations and torchvision code share."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from inspector.common.errors import RecipeError
from inspector.components.registry import TYPES
from inspector.pipeline import Recipe

_WIDTH = 88  # characters in a line of code, as Black and Ruff have it
# These choose which labels are read, which a dataset does before it calls a transform.
_OF_THE_DATASET = (
    *("drop_flagged", "drop_images", "drop_texts", "keep_classes", "rename_classes"),
    "ultralytics_labels",
)


class Call:
    """A call of a library's class. Arguments that are None are left out."""

    def __init__(self, name: str, /, *positional: Any, **keywords: Any) -> None:
        self.name, self.positional = name, positional
        self.keywords = {key: value for key, value in keywords.items() if value is not None}


class Name(str):
    """An expression that is written as it is, such as `torch.float32`."""


@dataclass
class Writer:
    """Turns a recipe's steps into calls. A subclass knows one library."""

    recipe: Recipe
    library: str
    comments: list[str] = field(default_factory=list)

    def calls(self, step: Any) -> list[Call]:
        """The library's transforms for one step. Raises what `refusal` gives."""
        raise NotImplementedError

    def choice(self, branches: list[tuple[float, list[Call]]]) -> Call:
        """The transform that takes each of these branches with its chance."""
        raise NotImplementedError

    def refusal(self, step: Any, what: str = "", cure: str = "turn it off") -> RecipeError:
        subject = f"{what} in the {step.type} step" if what else f"the {step.type} step"
        return RecipeError(f"{self.library} has no transform for {subject}; {cure}")

    def steps(self) -> list[Any]:
        """The steps that a transform has to do, with Inspector's compound ones taken apart."""
        found: list[Any] = []
        size = None
        for step in (step for step in (*self.recipe.steps, *self.recipe.batch) if step.enabled):
            if step.type in _OF_THE_DATASET:
                self.comments.append(f"Your dataset has to do what the {step.type} step does.")
            elif step.type == "pad":
                self.comments.append("Your collate function has to pad the images of a batch.")
            elif step.per_batch or step.pictures > 1:
                raise self.refusal(step, cure="it needs more than one image, so turn it off")
            else:
                found += _in_library_terms(step, size)
                size = step.size_after(size) if not step.branch else None
        for step in (step for step in self.recipe.steps if step.enabled and step.epochs):
            raise self.refusal(step, "`epochs`", "clear them")
        return _with_late_choices(found)

    def nested(self, steps: Sequence[Any], branch: str = "") -> list[Call]:
        """The calls for the steps of one branch, with those of inner branches inside them."""
        calls, position = [], 0
        while position < len(steps):
            step, position = steps[position], position + 1
            if step.branch != branch:
                if any(step.branch in getattr(other, "branches", ()) for other in steps):
                    raise RecipeError(
                        f"{self.library} runs a choice in one place; move the {step.type} step"
                        " next to the other steps of its `choose`"
                    )
            elif step.type == "choose":
                inner = _inside(step, steps[position:])
                position += len(inner)
                branches = [
                    (chance, self.nested(_of_branch(name, inner), name))
                    for name, chance in step.branches.items()
                ]
                if branches := [(chance, part) for chance, part in branches if chance and part]:
                    calls.append(self.choice(branches))
            else:
                calls += self.calls(step)
        return calls

    def source(self, imports: str, transform: Call, prefix: str) -> str:
        remarks = dict.fromkeys([*self.recipe.notes, *self.comments])
        lines = [
            f"# {line}\n"
            for remark in remarks
            for line in textwrap.wrap("".join(filter(str.isprintable, remark)), _WIDTH - 2)
        ]
        return f"{imports}\n\n{''.join(lines)}transform = {written(transform, prefix)}\n"


def written(value: Any, prefix: str = "", indent: str = "") -> str:
    """A value as Python source. Calls get the `prefix`, and are broken over lines if long."""
    inner = indent + "    "
    if isinstance(value, Call):
        ends = f"{prefix}{value.name}(", ")"
        parts = [written(part, prefix, inner) for part in value.positional]
        parts += [f"{key}={written(part, prefix, inner)}" for key, part in value.keywords.items()]
    elif isinstance(value, dict):
        ends, parts = ("{", "}"), [f'"{key}": {written(part)}' for key, part in value.items()]
    elif isinstance(value, list | tuple):
        ends = ("[", "]") if isinstance(value, list) or len(value) == 1 else ("(", ")")
        parts = [written(part, prefix, inner) for part in value]
    elif isinstance(value, float):
        return f"{value + 0:.9g}"
    else:
        return str(value) if isinstance(value, Name) or not isinstance(value, str) else f'"{value}"'
    line = ends[0] + ", ".join(parts) + ends[1]
    lists_calls = isinstance(value, list) and len(value) > 1 and isinstance(value[0], Call)
    if not lists_calls and "\n" not in line and len(indent + line) < _WIDTH:
        return line
    return "\n".join([ends[0], *(f"{inner}{part}," for part in parts), indent + ends[1]])


def unless(value: Any, default: Any) -> Any:
    """The value, or None if it is the library's default and so need not be written."""
    return None if value == default else value


def fill_of(step: Any) -> Any:
    levels = tuple(round(level) for level in step.fill[:3])
    return unless(levels[0] if len(set(levels)) == 1 else levels, 0)


def _with_late_choices(steps: list[Any]) -> list[Any]:
    """The steps with each `choose` just before the first step of its branches, as code has it."""
    ordered: list[Any] = []
    for step in reversed(steps):
        names = getattr(step, "branches", ())
        at = next((at for at, later in enumerate(ordered) if later.branch in names), 0)
        ordered.insert(at, step)
    return ordered


def _inside(choose: Any, later: Sequence[Any]) -> Sequence[Any]:
    """The steps right after a `choose` that belong to its branches, or to branches within them."""
    names = set(choose.branches)
    for count, step in enumerate(later):
        if step.branch not in names:
            return later[:count]
        names.update(getattr(step, "branches", ()))
    return later


def _of_branch(name: str, steps: Sequence[Any]) -> list[Any]:
    names, found = {name}, []
    for step in steps:
        if step.branch in names:
            found.append(step)
            names.update(getattr(step, "branches", ()))
    return found


def _in_library_terms(step: Any, size: tuple[int, int] | None) -> Iterator[Any]:
    """The step as the simpler ones that the libraries have. `size` is its input's, if fixed."""

    def made(kind: str, **parameters: Any) -> Any:
        return TYPES[kind](branch=step.branch, **parameters)

    def both_ways(reach: float) -> tuple[float, float]:
        return -reach, reach

    match step.type:
        case "letterbox" if not step.jitter:
            yield made("resize_long", long=step.size)
            yield made("pad_to", width=step.size, height=step.size, fill=step.fill)
        case "scale_jitter":
            sides = {"width": step.size, "height": step.size}
            yield made("fit", **sides, scale=step.scale)
            yield from _in_library_terms(made("crop", **sides, fill=step.fill), None)
        case "crop" if step.too_small == "pad" and step.position != "torchvision-center":
            width, height = step.least_size
            yield made("pad_to", width=width, height=height, position="top-left", fill=step.fill)
            yield step
        case "rotate" if step.boxes == "corners":
            angle = both_ways(step.max_angle)
            yield made("random_affine", p=step.p, angle=angle, canvas="grow", fill=step.fill)
        case "affine" if not step.perspective and (not step.size or size == (step.size,) * 2):
            ranges = {
                f"{key}_{axis}": both_ways(getattr(step, key))
                for key in ("shift", "shear")
                for axis in "xy"
            }
            scale = step.scale_range or (max(1 - step.scale, 0.01), 1 + step.scale)
            yield made(
                "random_affine",
                angle=both_ways(step.max_angle),
                scale=scale,
                **ranges,
                fill=step.fill,
            )
            sides = {"min_width": step.min_side, "min_height": step.min_side}
            yield made(
                "box_filter", **sides, min_visibility=step.min_visible, max_aspect=step.max_aspect
            )
        case "min_area" if step.measure == "box":
            yield made("box_filter", min_width=step.side, min_height=step.side, min_area=step.area)
        case "hsv_jitter":
            hue = min(step.hue, 0.5)
            yield made(
                "color_jitter",
                brightness=step.value,
                contrast=0,
                saturation=step.saturation,
                hue=hue,
            )
        case "to_float32":
            return
        case _:
            yield step
