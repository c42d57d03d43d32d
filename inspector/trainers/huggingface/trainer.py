"""The image processors of Hugging Face's DETRs, live or as `preprocessor_config.json`."""

from __future__ import annotations

import re
from typing import Any

from inspector.common.errors import RecipeError
from inspector.components.trainer import Document, Settings, Trainer, register_trainer
from inspector.components.translation import Node, Translation, not_followed, reading, step

# These all resize, pad and read annotations as DETR's does.
_FAMILY = (
    "Detr",
    "ConditionalDetr",
    "DeformableDetr",
    "Deta",
    "GroundingDino",
    "RTDetr",
    "RfDetr",
    "Yolos",
)


@register_trainer
class HuggingFace(Trainer):
    name, key = "Hugging Face", "huggingface"

    def read_transform(self, transform: Any, into: Translation) -> list[Node] | None:
        if not type(transform).__module__.startswith("transformers."):
            return None
        processor = getattr(transform, "image_processor", transform)
        name = type(processor).__name__
        with reading(name):
            return _steps(name, processor.to_dict(), into)

    def settings_document(self, settings: Settings, changes: Settings) -> Document | None:
        if not (
            name := settings.get("image_processor_type", settings.get("feature_extractor_type"))
        ):
            return None
        if changes:
            raise RecipeError(f"it is a saved image processor, so it has no `{min(changes)}`")
        translation = Translation()
        with reading(str(name)):
            return translation.document(_steps(name, settings, translation))


def _steps(name: str, given: Settings, into: Translation) -> list[Node]:
    if re.split("ImageProcessor|FeatureExtractor", name)[0] not in _FAMILY:
        raise not_followed(name, f"the processors that are known are those of {', '.join(_FAMILY)}")
    nodes: list[Node] = [step("drop_flagged"), step("clip"), step("box_filter")]
    if given.get("do_resize", True):
        size = given["size"]
        if isinstance(size, int):  # as the files of the first models have it
            size = {"shortest_edge": size, "longest_edge": given.get("max_size", 1333)}
        nodes.append(_resize(dict(size), "yolos" if "Yolos" in name else "transformers"))
    scale = 1 / float(given.get("rescale_factor", 1 / 255)) if given.get("do_rescale", True) else 1
    into.normalize = {"scale": round(scale, 3), "layout": "chw"}
    if given.get("do_normalize"):
        into.normalize |= {"mean": given["image_mean"], "std": given["image_std"]}
    pads = given.get("do_pad", True)
    if pads and (padded := given.get("pad_size")):
        # It pads with zeros after normalising, which is the mean colour.
        fill = [round(mean * scale) for mean in into.normalize.get("mean", (0, 0, 0))]
        sides = {key: padded[key] for key in ("width", "height")}
        nodes.append(step("pad_to", **sides, position="top-left", fill=fill))
    elif pads:
        into.batch.append(step("pad"))
    return nodes


def _resize(size: Settings, rule: str) -> Node:
    if size.get("shortest_edge"):
        longest = size.get("longest_edge") or 0
        return step("resize_short", short=size["shortest_edge"], max_size=longest, rule=rule)
    if size.get("max_height"):
        return step("fit", width=size["max_width"], height=size["max_height"])
    return {"type": "resize", "width": size["width"], "height": size["height"]}
