"""From albumentations' transforms, in the form in which it saves them, to steps.

Arguments may also be missing or short, as people write them. They then mean what they do in 2.0.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from itertools import combinations, product
from typing import Any

import numpy as np

from inspector.components.translation import (
    Node,
    Translation,
    not_followed,
    one_of,
    reading,
    sometimes,
    step,
)
from inspector.trainers.arguments import (
    Range,
    color,
    color_jitter,
    kernels,
    kernels_for_sigma,
    margins,
    pair,
    spread,
)

NAME = "__class_fullname__"
BLURS = {"GaussianBlur": "gaussian", "Blur": "box", "MedianBlur": "median", "MotionBlur": "motion"}
FILTERS = "min_width", "min_height", "min_area", "min_visibility"

Saved = Mapping[str, Any]

MIRRORING_BORDERS = 2, 4  # OpenCV's BORDER_REFLECT and BORDER_REFLECT_101
_MOST_COMBINATIONS = 20  # of a SomeOf, each of which becomes a branch
# The transforms whose `p` is 1 unless it is given. All others have 0.5.
_ALWAYS = frozenset(
    """Compose ReplayCompose SomeOf RandomOrder Resize LongestMaxSize SmallestMaxSize Pad D4
    PadIfNeeded Crop RandomCrop CenterCrop RandomResizedCrop RandomSizedCrop BBoxSafeRandomCrop
    RandomSizedBBoxSafeCrop AtLeastOneBBoxRandomCrop RandomCropFromBorders RandomRotate90
    SquareSymmetry Normalize""".split()  # noqa: SIM905
)
# A saved file does not say which transforms leave labels alone.
_IMAGE_ONLY = frozenset(
    """AdditiveNoise AdvancedBlur AutoContrast ChannelDropout ChromaticAberration Downscale
    Emboss Equalize FDA FancyPCA FromFloat GlassBlur HEStain HistogramMatching ISONoise
    Illumination InvertImg MultiplicativeNoise PixelDistributionAdaptation PixelDropout
    PlanckianJitter Cutout PlasmaBrightnessContrast PlasmaShadow RandomFog
    RandomGravel RandomRain RandomShadow RandomSnow RandomSunFlare RandomToneCurve
    RingingOvershoot SaltAndPepper Sharpen ShotNoise Solarize Spatter Superpixels TextImage
    ToRGB ToSepia UnsharpMask ZoomBlur RandomBrightness RandomContrast""".split()  # noqa: SIM905
)


def pipeline_steps(saved: Saved, into: Translation) -> list[Node]:
    """The steps of a whole pipeline, with the filter of its `bbox_params`."""
    nodes, given = steps_of(saved, into), saved.get("bbox_params") or {}
    limits = _limits(saved)
    # An inner Compose is saved with the `bbox_params` that it has inherited.
    if any(any(inner.values()) and inner != limits for inner in map(_limits, parts_of(saved))):
        raise not_followed("An inner Compose", "give its `bbox_params` to the outer one")
    limits_or_none = limits | {"max_aspect": given.get("max_accept_ratio")}
    if not any(limits_or_none.values()):
        return [step("clip"), *nodes]
    if not given.get("check_each_transform", True):
        return [step("clip"), *nodes, step("box_filter", **limits_or_none)]
    # The library first filters after its first transform. One without a step changes no size.
    here = not nodes or not steps_of(saved["transforms"][0], Translation())
    return [step("clip"), step("box_filter", **limits_or_none, here=here, after_each=True), *nodes]


def steps_of(saved: Saved, into: Translation, is_forced: bool = False) -> list[Node]:
    """The steps of one transform. One that `is_forced`, as by `OneOf`, runs whatever its `p`."""
    name = str(saved[NAME]).rpartition(".")[2]
    with reading(name):
        if name == "OneOrOther":
            first, second = (steps_of(saved["transforms"][at], into, True) for at in (0, -1))
            return one_of([_chance(saved), 1 - _chance(saved)], [first, second])
        nodes = (
            _composed(name, saved, into) if "transforms" in saved else _single(name, saved, into)
        )
        return sometimes(1 if is_forced and name != "SomeOf" else _chance(saved), nodes)


def _limits(saved: Saved) -> dict[str, float]:
    return {key: float((saved.get("bbox_params") or {}).get(key) or 0) for key in FILTERS}


def parts_of(saved: Saved) -> list[Saved]:
    """The transforms inside one, at any depth."""
    return [each for part in saved.get("transforms", ()) for each in (part, *parts_of(part))]


def _chance(saved: Saved) -> float:
    usual = 1 if str(saved[NAME]).rpartition(".")[2] in _ALWAYS else 0.5
    return 1 if saved.get("always_apply") else float(saved.get("p", usual))


def _composed(name: str, saved: Saved, into: Translation) -> list[Node]:
    parts = saved["transforms"]
    if name == "OneOf":
        return one_of([*map(_chance, parts)], [steps_of(part, into, True) for part in parts])
    each = [steps_of(part, into) for part in parts]
    if name in ("Compose", "ReplayCompose", "Sequential"):
        return [node for nodes in each for node in nodes]
    if name == "SelectiveChannelTransform":
        return into.leave_out(name)
    count, repeats = int(saved.get("n", 1)), saved.get("replace", False)
    count = count if repeats else min(count, len(each))
    if name != "SomeOf" and (name, count) != ("RandomOrder", 1):
        raise not_followed(name, "steps run in one order")
    ways = len(each) ** min(count, 64) if repeats else math.comb(len(each), count)
    if any(each) and max(ways, count) > _MOST_COMBINATIONS:
        raise not_followed(name, f"it has over {_MOST_COMBINATIONS} combinations")
    places = range(len(each) * any(each))
    picks = list(product(places, repeat=count) if repeats else combinations(places, count))
    return one_of(
        [1] * len(picks), [[n for at in sorted(pick) for n in each[at]] for pick in picks]
    )


def _single(name: str, saved: Saved, into: Translation) -> list[Node]:
    for read in _sizing, _moving, _recoloring:
        if (nodes := read(name, saved, into)) is not None:
            return nodes
    if name in _IMAGE_ONLY or saved.get("image_only"):
        return into.leave_out(name)
    raise not_followed(name)


def border_mode(saved: Saved) -> Any:
    return saved.get("border_mode", saved.get("mode", 0)) or 0


def _border(name: str, saved: Saved, into: Translation) -> dict[str, Any]:
    """The parameters of a step that say what lies beyond the image."""
    if border_mode(saved) in MIRRORING_BORDERS:
        return {"border": "reflect"}
    return {"fill": _fill(name, saved, into)}


def _fill(name: str, saved: Saved, into: Translation) -> list[float]:
    if border_mode(saved) not in (0, *MIRRORING_BORDERS):
        into.notes.append(f"{name} fills its border with one colour here.")
    keys = "fill", "value", "cval", "fill_value"  # the last three are those of releases before 2.0
    return color(next((saved[key] for key in keys if key in saved), 0), name, into)


def _sizing(name: str, saved: Saved, into: Translation) -> list[Node] | None:
    """Resizes, pads and crops."""
    get = saved.get

    def size() -> list[int]:
        return list(saved["size"])[::-1] if get("size") else [saved["width"], saved["height"]]

    def padded(key: str, **sides: Any) -> Node:
        position = str(get(key, "center")).replace("_", "-")
        return step("pad_to", **sides, position=position, **_border(name, saved, into))

    match name:
        case "Resize":
            return [{"type": "resize", "width": size()[0], "height": size()[1]}]
        case "LongestMaxSize" if get("max_size_hw") and all(saved["max_size_hw"]):
            height, width = saved["max_size_hw"]
            return [step("fit", width=width, height=height, rounding="nearest")]
        case "LongestMaxSize" | "SmallestMaxSize" if not get("max_size_hw"):
            sides = (
                saved["max_size"]
                if isinstance(get("max_size"), list | tuple)
                else [saved["max_size"]]
            )
            if name == "LongestMaxSize":
                return one_of(
                    [1] * len(sides), [[{"type": "resize_long", "long": n}] for n in sides]
                )
            short = {"choices": sides} if len(sides) > 1 else {"short": sides[0]}
            return [step("resize_short", **short, max_size=0, rule="albumentations")]
        case "RandomScale":
            scale = [1 + end for end in spread(get("scale_limit", 0.1))]
            return [step("rescale", scale=scale, step=0, rounding="down")]
        case "PadIfNeeded":
            multiple = get("pad_width_divisor") or 1
            if multiple != (get("pad_height_divisor") or 1):
                raise not_followed(name, "its two divisors differ")
            width, height = (get(key, 1024) or 0 for key in ("min_width", "min_height"))
            return [padded("position", width=width, height=height, multiple=multiple)]
        case "Pad":
            border = _border(name, saved, into)
            return [step("add_border", margins=margins(get("padding", 0)), **border)]
        case "Crop":
            left, top = get("x_min", 0), get("y_min", 0)
            right, bottom = get("x_max", 1024), get("y_max", 1024)
            place = {"position": "corner", "corner": (left, top), "too_small": "fail"}
            crop = step("crop", width=right - left, height=bottom - top, **place)
            if get("pad_if_needed"):
                return [padded("pad_position", width=right, height=bottom), crop]
            return [crop]
        case "RandomCrop" | "CenterCrop":
            sides = {"width": size()[0], "height": size()[1]}
            position = "random" if name == "RandomCrop" else "center"
            crop = step("crop", **sides, position=position, too_small="fail")
            return [padded("pad_position", **sides), crop] if get("pad_if_needed") else [crop]
        case "RandomResizedCrop":
            area, ratio = get("scale", (0.08, 1)), get("ratio", (3 / 4, 4 / 3))
            return [step("area_crop", area=area, ratio=ratio, size=size())]
        case "RandomSizedCrop":
            side, ratio = saved["min_max_height"], get("w2h_ratio", 1)
            return [step("side_crop", side=side, ratio=ratio, within_image=False, size=size())]
        case "BBoxSafeRandomCrop" | "RandomSizedBBoxSafeCrop":
            resized = size() if "Sized" in name else None
            return [step("box_safe_crop", erosion=get("erosion_rate", 0), size=resized)]
        case "AtLeastOneBBoxRandomCrop":
            width, height = size()
            return [
                step("one_box_crop", width=width, height=height, erosion=get("erosion_factor", 0))
            ]
        case "RandomCropFromBorders":
            edges = "left", "top", "right", "bottom"
            return [step("trim", most=[get(f"crop_{edge}", 0.1) for edge in edges])]
    return None


def _moving(name: str, saved: Saved, into: Translation) -> list[Node] | None:
    """Flips, turns, affine and perspective maps, and holes."""
    get = saved.get

    def axes(key: str, default: float) -> list[Range]:
        value = default if get(key) is None else saved[key]
        return [
            pair(value.get(axis, default) if isinstance(value, dict) else value) for axis in "xy"
        ]

    def affine(**parts: Any) -> list[Node]:
        fitted = "ellipse" if get("rotate_method") == "ellipse" else "corners"
        return [step("random_affine", **parts, boxes=fitted, **_border(name, saved, into))]

    def holes(kind: str, **shape: Any) -> list[Node]:
        fill, trims = _fill(name, saved, into), not get("keeps_boxes")
        return [step(kind, p=1, **shape, fill=fill, trim_boxes=trims)]

    match name:
        case "Flip":  # of releases before 2.0, which flips one way, the other, or both
            across, down = step("flip", p=1), step("flip", p=1, direction="vertical")
            return one_of([1, 1, 1], [[across], [down], [across, down]])
        case "HorizontalFlip" | "VerticalFlip":
            return [step("flip", p=1, direction=name.removesuffix("Flip").lower())]
        case "Transpose":
            return [step("transpose", p=1)]
        case "RandomRotate90":
            return [step("quarter_turn", p=0.75)]  # one of its four turns is none
        case "D4" | "SquareSymmetry":
            return [step("flip"), step("quarter_turn", p=0.75)]
        case "Rotate":
            canvas = "inside" if get("crop_border") else "same"
            return affine(angle=spread(get("limit", 90)), canvas=canvas)
        case "SafeRotate":
            return affine(angle=spread(get("limit", 90)), canvas="squeeze")
        case "ShiftScaleRotate":
            scale = [1 + end for end in spread(get("scale_limit", 0.1))]
            x, y = (
                spread(get(f"shift_limit_{axis}") or get("shift_limit", 0.0625)) for axis in "xy"
            )
            angle = spread(get("rotate_limit", 45))
            return affine(angle=angle, scale=scale, scale_y=scale, shift_x=x, shift_y=y)
        case "Affine":
            scale_x, scale_y = axes("scale", 1)
            pixels = [int(end) for ends in axes("translate_px", 0) for end in ends]
            is_even = get("keep_ratio") or (scale_x == scale_y and scale_x[0] == scale_x[1])
            return affine(
                angle=pair(get("rotate") or 0),
                scale=scale_x,
                scale_y=None if is_even else scale_y,
                balanced=get("balanced_scale", False),
                **dict(zip(("shift_x", "shift_y"), axes("translate_percent", 0), strict=True)),
                shift_px=pixels if any(pixels) else None,
                **dict(zip(("shear_x", "shear_y"), axes("shear", 0), strict=True)),
                canvas="grow" if get("fit_output") else "same",
            )
        case "Perspective":
            scale = get("scale", (0.05, 0.1))
            ends = scale if isinstance(scale, list | tuple) else (0, scale)
            sizing = {"keep_size": get("keep_size", True), "whole": get("fit_output", False)}
            return [step("perspective_crop", p=1, spread=ends, **sizing)]
        case "CoarseDropout" if not get("max_holes"):
            sides = {key: get(f"hole_{key}_range", (0.1, 0.2)) for key in ("width", "height")}
            return holes("dropout", count=get("num_holes_range", (1, 2)), **sides)
        case "Erasing":
            area, ratio = get("scale", (0.02, 0.33)), get("ratio", (0.3, 3.3))
            return holes("erase", area=area, ratio=ratio)
        case "NoOp":
            return []
    return None


def _recoloring(name: str, saved: Saved, into: Translation) -> list[Node] | None:
    get = saved.get

    def ranged(kind: str, **keys: tuple[str, float]) -> list[Node]:
        return [step(kind, p=1, **{part: spread(get(*key)) for part, key in keys.items()})]

    match name:
        case "RandomBrightnessContrast":
            limits = {part: (f"{part}_limit", 0.2) for part in ("brightness", "contrast")}
            return ranged("brightness_contrast", **limits)
        case "HueSaturationValue":
            usual = {"hue": 20, "saturation": 30, "value": 20}
            return ranged("hsv_shift", **{k: (f"{k[:3]}_shift_limit", n) for k, n in usual.items()})
        case "RGBShift":
            channels = "red", "green", "blue"
            return ranged("rgb_shift", **{key: (f"{key[0]}_shift_limit", 20) for key in channels})
        case "ColorJitter":
            ranges = {
                key: spread(get(key, 0.2), 1) for key in ("brightness", "contrast", "saturation")
            }
            return [color_jitter(ranges | {"hue": spread(get("hue", 0.5))}, into)]
        case "RandomGamma":
            return [
                step("gamma", p=1, gamma=[n / 100 for n in pair(get("gamma_limit", (80, 120)))])
            ]
        case "CLAHE":
            limit = get("clip_limit", 4)
            return [
                step("clahe", p=1, limit=limit if isinstance(limit, list | tuple) else (1, limit))
            ]
        case "Posterize":
            bits = np.ravel(get("num_bits", 4))  # it may have a range for each channel
            return [step("posterize", p=1, bits=(int(bits.min()), int(bits.max())))]
        case "Sharpen" if get("method", "kernel") == "kernel":
            strength, lightness = pair(get("alpha", (0.2, 0.5))), pair(get("lightness", (0.5, 1)))
            return [step("sharpen", p=1, strength=strength, lightness=lightness)]
        case "Defocus":
            into.notes.append("Defocus blurs with a square here, in place of a disc.")
            low, high = (2 * radius + 1 for radius in pair(get("radius", (3, 10))))
            return [step("blur", p=1, kernels=kernels(low, high), kind="box")]
        case "ImageCompression" | "JpegCompression":
            ends = get("quality_lower") or 99, get("quality_upper") or 100  # before release 2.0
            return [step("jpeg", p=1, quality=get("quality_range") or ends)]
        case "ToGray" | "ChannelShuffle":
            return [step("grey" if name == "ToGray" else "shuffle_channels", p=1)]
        case "GaussNoise":
            low, high = (min(255 * end, 128) for end in pair(get("std_range", (0.2, 0.44))))
            if get("var_limit") and "std_range" not in saved:
                low, high = map(math.sqrt, pair(saved["var_limit"]))
            return [step("noise", sigma=high, min_sigma=low)]
        case _ if name in BLURS:
            limit = get("blur_limit", 0 if name == "GaussianBlur" else 7)
            low, high = limit if isinstance(limit, list | tuple) else (3, limit)
            sides = (
                kernels(low, high)
                if high
                else kernels_for_sigma(pair(get("sigma_limit", (0.5, 3))))
            )
            return [step("blur", p=1, kernels=sides, kind=BLURS[name])]
        case "Normalize" if get("normalization", "standard") == "standard":
            usual_values = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
            for key, values in usual_values.items():
                into.normalize[key] = margins(get(key, values))[:3]
            into.normalize["scale"] = get("max_pixel_value", 255) * into.normalize.get("scale", 1)
            into.normalize["dtype"] = "float32"
        case "Normalize":
            into.leave_out(name)
        case "ToFloat":
            into.normalize |= {"scale": get("max_value") or 255, "dtype": "float32"}
        case "ToTensorV2":
            into.normalize = {"dtype": "uint8"} | into.normalize | {"layout": "chw"}
        case _:
            return None
    return []
