"""Translates one torchvision v2 transform into steps, from its attributes or its arguments."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from inspector.components.translation import (
    Node,
    Translation,
    not_followed,
    reading,
    sometimes,
    step,
)
from inspector.trainers.arguments import (
    color,
    color_jitter,
    kernels_for_sigma,
    margins,
    pair,
    spread,
)

Arguments = Mapping[str, Any]

_ONLY_CONVERT = "ToPureTensor", "ToPILImage", "Identity", "ConvertBoundingBoxFormat", "RGB"
_ONLY_KEYPOINTS = "ClampKeyPoints", "SanitizeKeyPoints"
_IMAGE_ONLY = (
    *("RandomAutocontrast", "RandomEqualize", "RandomInvert"),
    *("RandomSolarize", "RandomAdjustSharpness", "LinearTransformation"),
)
_MOST_DISTORTION = 0.5  # beyond it, the corners may no longer form a convex shape


def steps_of(name: str, given: Arguments, into: Translation) -> list[Node]:
    with reading(name):
        for read in _moving, _recoloring:
            if (nodes := read(name, given, into)) is not None:
                return nodes
    if name in _ONLY_KEYPOINTS:
        into.notes.append(f"Left out, as only boxes are followed: {name}.")
        return []
    if name in _IMAGE_ONLY:
        return into.leave_out(name)
    raise not_followed(name)


def _moving(name: str, given: Arguments, into: Translation) -> list[Node] | None:
    get = given.get

    def fill() -> list[float]:
        value = get("fill", 0)
        if isinstance(value, Mapping):  # by the type of the input
            of_images = (v for kind, v in value.items() if "Image" in getattr(kind, "__name__", ""))
            value = next(of_images, value.get("others", 0))
        if get("padding_mode", "constant") != "constant":
            raise not_followed(name, "torchvision pads boxes only in the constant mode")
        return color(value, name, into)

    def size() -> dict[str, int]:
        height, width = map(int, pair(given["size"]))
        return {"width": width, "height": height}

    def short(rule: str, **sides: Any) -> list[Node]:
        return [step("resize_short", **sides, max_size=get("max_size") or 0, rule=rule)]

    match name:
        case "RandomHorizontalFlip" | "RandomVerticalFlip":
            direction = "vertical" if "Vertical" in name else "horizontal"
            return [step("flip", p=get("p", 0.5), direction=direction)]
        case "Resize" if given["size"] is None:
            return [step("fit", width=given["max_size"], height=given["max_size"])]
        case "Resize" if isinstance(given["size"], int) or len(given["size"]) == 1:
            return short("torchvision-resize", short=size()["width"])
        case "Resize":
            return [{"type": "resize", **size()}]
        case "RandomShortestSize":
            return short("torchvision", choices=given["min_size"])
        case "RandomResize":
            sides = given["min_size"], given["max_size"] - 1
            return [step("resize_short", short=sides, max_size=0, rule="torchvision-resize")]
        case "ScaleJitter":
            width, height = given["target_size"]  # as it uses them, whatever its manual says
            return [step("fit", width=width, height=height, scale=get("scale_range", (0.1, 2)))]
        case "Pad" if min(margins(given["padding"])) >= 0:
            return [step("add_border", margins=margins(given["padding"]), fill=fill())]
        case "CenterCrop":
            return [step("pad_to", **size()), step("crop", **size(), position="torchvision-center")]
        case "RandomCrop":
            nodes: list[Node] = []
            if get("padding"):
                left, right, top, bottom = margins(given["padding"])  # as the transform keeps them
                nodes.append(step("add_border", margins=(left, top, right, bottom), fill=fill()))
            if get("pad_if_needed"):
                nodes.append(step("pad_to", **size(), position="random", fill=fill()))
            return [*nodes, step("crop", **size(), too_small="fail")]
        case "RandomResizedCrop":
            area, ratio = get("scale", (0.08, 1)), get("ratio", (3 / 4, 4 / 3))
            return [step("area_crop", area=area, ratio=ratio, size=[*size().values()])]
        case "RandomZoomOut":
            low, high = get("side_range", (1, 4))
            return [step("zoom_out", p=get("p", 0.5), min_ratio=low, max_ratio=high, fill=fill())]
        case "RandomIoUCrop":
            options = get("options") or get("sampler_options") or (0, 0.1, 0.3, 0.5, 0.7, 0.9, 1)
            crop = step(
                "iou_crop",
                thresholds=[min(option, 1) for option in options],
                side=(get("min_scale", 0.3), get("max_scale", 1)),
                ratio=(get("min_aspect_ratio", 0.5), get("max_aspect_ratio", 2)),
                attempts=get("trials", 40),
            )
            return sometimes(get("p", 1), [crop])
        case "RandomAffine" | "RandomRotation" if not get("center"):
            low, high = spread(given["degrees"])
            shift, shear = get("translate") or (0, 0), [*(get("shear") or ()), 0, 0, 0, 0]
            affine = step(
                "random_affine",
                angle=(low, high) if name == "RandomRotation" else (-high, -low),
                scale=get("scale") or (1, 1),
                shift_x=spread(shift[0]),
                shift_y=spread(shift[1]),
                shear_x=shear[:2],
                shear_y=shear[2:4],
                canvas="grow" if get("expand") else "same",
                rule="torchvision",
                fill=fill(),
            )
            return [affine]
        case "RandomPerspective":
            if (distortion := get("distortion_scale", 0.5)) > _MOST_DISTORTION:
                raise not_followed(name, f"its `distortion_scale` is over {_MOST_DISTORTION}")
            return [step("perspective", distortion=distortion, p=get("p", 0.5), fill=fill())]
        case "ClampBoundingBoxes":
            return [step("clip")]
        case "SanitizeBoundingBoxes":
            side, area = get("min_size", 1), get("min_area", 1)
            return [step("box_filter", min_width=side, min_height=side, min_area=area)]
    return [] if name in _ONLY_CONVERT else None


def _recoloring(name: str, given: Arguments, into: Translation) -> list[Node] | None:
    get, parts = given.get, ("brightness", "contrast", "saturation", "hue")
    match name:
        case "RandomPhotometricDistort":
            ranges = {key: pair(given[key]) for key in parts if get(key)}
            return [step("photometric_distort", p=get("p", 0.5), **ranges)]
        case "ColorJitter":
            return [color_jitter({k: spread(get(k) or 0, k != "hue") for k in parts}, into)]
        case "RandomGrayscale" | "Grayscale":
            return [step("grey", p=get("p", 1))]
        case "RandomChannelPermutation":
            return [step("shuffle_channels", p=1)]
        case "GaussianBlur":
            widest = max(*pair(given["kernel_size"]), 3)
            sides = {min(side, int(widest)) for side in kernels_for_sigma(pair(given["sigma"]))}
            return [step("blur", p=1, kernels=sorted(sides))]
        case "GaussianNoise":
            sigma = min(255 * given["sigma"], 128)
            return [step("noise", sigma=sigma, min_sigma=sigma)]
        case "RandomPosterize":
            return [step("posterize", p=get("p", 0.5), bits=(given["bits"],) * 2)]
        case "JPEG":
            return [step("jpeg", p=1, quality=given["quality"])]
        case "RandomErasing":
            shape = {"area": given["scale"], "ratio": given["ratio"]}
            fill = color(given["value"] or "random values", name, into)
            return [step("erase", p=given["p"], **shape, fill=fill, trim_boxes=False)]
        case "ToImage" | "PILToTensor":
            into.normalize = {"dtype": "uint8"} | into.normalize | {"layout": "chw"}
        case "ToDtype" | "ToTensor" | "ConvertImageDtype":
            if "float" in str(get("dtype", "float")):
                scale = 255 if get("scale", True) else into.normalize.get("scale", 1)
                into.normalize |= {"dtype": "float32", "layout": "chw", "scale": scale}
        case "Normalize":
            into.normalize |= {key: margins(given[key])[:3] for key in ("mean", "std")}
            into.normalize = {"scale": 255} | into.normalize | {"dtype": "float32", "layout": "chw"}
        case _:
            return None
    return []
