"""torchvision's transforms behind the trainers' interface."""

from __future__ import annotations

from typing import Any

from inspector.components.trainer import Trainer, register_trainer
from inspector.components.translation import (
    OWN_CODE,
    Node,
    Translation,
    flattened,
    not_followed,
    one_of,
    sometimes,
)
from inspector.pipeline import Recipe
from inspector.trainers.torchvision.reading import steps_of
from inspector.trainers.torchvision.writing import code_of

_V2 = "torchvision.transforms.v2"
_CUTTING = "RandomIoUCrop", "RandomCrop", "CenterCrop", "RandomResizedCrop", "RandomAffine"


@register_trainer
class Torchvision(Trainer):
    name, key, writes_code = "torchvision", "torchvision", True

    def read_transform(self, transform: object, into: Translation) -> list[Node] | None:
        if not any(kind.__module__.startswith("torchvision.") for kind in type(transform).__mro__):
            return None
        seen: list[str] = []
        nodes = _walk(transform, into, seen)
        cuts = [name for name in seen if name in (*_CUTTING, "SanitizeBoundingBoxes")]
        if cuts and cuts[-1] in _CUTTING:
            into.notes.append(
                f"No SanitizeBoundingBoxes follows {cuts[-1]}, so torchvision serves the boxes that"
                " it cuts away, with no area. Here they count as dropped."
            )
        return nodes

    def write_code(self, recipe: Recipe) -> str:
        return code_of(recipe)


def _walk(transform: Any, into: Translation, seen: list[str]) -> list[Node]:
    """The steps of a live transform. The names of its parts are added to `seen`."""
    module, name = (
        type(transform).__module__,
        getattr(transform, "__name__", type(transform).__name__),
    )
    if not module.startswith("torchvision.") or name == "Lambda":
        raise not_followed(name, OWN_CODE)
    if not module.startswith(_V2):
        raise not_followed(name, f"it is not from {_V2}, so it leaves boxes where they were")
    seen.append(name)
    if not hasattr(transform, "transforms"):
        return steps_of(name, vars(transform), into)
    each = [_walk(part, into, seen) for part in transform.transforms]
    if name == "RandomChoice":
        return one_of(transform.p, each)
    nodes = [node for part in each for node in part]
    if name == "RandomOrder":
        if sum(step.moves_picture for step in Recipe({"steps": flattened(nodes)}).steps) > 1:
            raise not_followed(name, "steps that move the picture run in one order")
        into.notes.append("The parts of RandomOrder run in the order in which they are written.")
    return sometimes(transform.p if name == "RandomApply" else 1, nodes)
