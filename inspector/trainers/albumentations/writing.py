"""From a recipe to albumentations code."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from inspector.pipeline import Recipe
from inspector.trainers.albumentations.reading import BLURS, FILTERS
from inspector.trainers.code import Call, Name, Writer, fill_of, unless

_HARMLESS = 1  # px; a filter this small drops nearly the same boxes wherever it runs
_TURNING = 0.75  # RandomRotate90 turns this share of the images that it is applied to
_REFLECT = 4  # as a number, since RF-DETR's `aug_config` takes only plain data
_NEVER_CUT = "flip", "transpose", "quarter_turn", "resize", "resize_short", "resize_long", "fit"


def code_of(recipe: Recipe) -> str:
    writer = AlbumentationsWriter(recipe, "albumentations")
    steps = writer.steps()
    calls = writer.nested([step for step in steps if step.type != "normalize"])
    calls += writer.nested([step for step in steps if step.type == "normalize"])
    boxes = Call(
        "BboxParams",
        format="pascal_voc",
        label_fields=["labels"],
        clip=True,
        filter_invalid_bboxes=True,
        **writer.limits(steps),
    )
    writer.comments.append("Call it as transform(image=image, bboxes=boxes, labels=labels).")
    return writer.source(
        "import albumentations as A", Call("Compose", calls, bbox_params=boxes), "A."
    )


class AlbumentationsWriter(Writer):
    def choice(self, branches: list[tuple[float, list[Call]]]) -> Call:
        def grouped(chance: float, calls: list[Call]) -> Call:
            if len(calls) == 1 and calls[0].keywords.get("p", 1) == 1:
                return Call(
                    calls[0].name, *calls[0].positional, **calls[0].keywords | {"p": chance}
                )
            return Call("Sequential", calls, p=chance)

        if len(branches) == 1:
            return grouped(*branches[0])
        total = min(sum(chance for chance, _ in branches), 1)
        return Call("OneOf", [grouped(*branch) for branch in branches], p=round(total, 6))

    def limits(self, steps: Sequence[Any]) -> dict[str, Any]:
        """The arguments of the one `BboxParams` that does what all the recipe's filters do."""
        filters = [at for at, step in enumerate(steps) if step.type == "box_filter"]
        strict = [at for at in filters if not _is_harmless(steps[at])]
        if not filters:
            return {}
        first = steps[at := (strict or filters)[0]]
        limits = {key: getattr(first, key) or None for key in FILTERS}
        limits["max_accept_ratio"] = first.max_aspect
        if not strict:
            return limits
        before, after = ([s for s in part if s.moves_picture] for part in (steps[:at], steps[at:]))
        ends = next((later for later in filters if later > at), len(steps))
        if len(strict) == 1 and not first.branch:
            if first.after_each and not before and not any(s.moves_picture for s in steps[ends:]):
                return limits
            # Without its checks, the library does not clip boxes between one cut and the next.
            cuts = [s for s in before if s.type not in _NEVER_CUT]
            is_last = all(s.type in _NEVER_CUT[:3] for s in after)
            only_pads = (
                s.type in ("pad_to", "add_border") and not s.adds_objects for s in cuts[:-1]
            )
            if is_last and all(only_pads):
                return limits | {"check_each_transform": False}
        cure = "use one box_filter, put it first and turn on its `after_each`"
        raise self.refusal(first, "filtering at this place", cure)

    def calls(self, step: Any) -> list[Call]:
        if step.type == "box_filter":
            return [Call("NoOp")] * (step.here and step.after_each)  # the filter runs after it
        if step.type == "clip":
            return []
        if found := self._sizing(step) or self._moving(step) or self._recoloring(step):
            return found
        raise self.refusal(step)

    def _sizing(self, step: Any) -> list[Call]:
        size = step.size[::-1] if isinstance(getattr(step, "size", None), tuple) else None
        match step.type:
            case "resize" if step.choices:
                return [Call("OneOf", [Call("Resize", side, side) for side in step.choices], p=1)]
            case "resize":
                return [Call("Resize", height=step.height, width=step.width)]
            case "resize_long":
                return [Call("LongestMaxSize", max_size=_lengths(step.long))]
            case "resize_short" if step.max_size > 0:
                raise self.refusal(step, "`max_size`", "set it to 0")
            case "resize_short":
                return [
                    Call("SmallestMaxSize", max_size=list(step.choices) or _lengths(step.short))
                ]
            case "fit" | "rescale" if not getattr(step, "step", 0):
                scale = [Call("RandomScale", scale_limit=tuple(end - 1 for end in step.scale), p=1)]
                if step.type == "rescale":
                    return scale
                fit = Call("LongestMaxSize", max_size_hw=(step.height, step.width))
                return [fit, *scale * (step.scale != (1, 1))]
            case "pad_to":
                place = {
                    "position": unless(step.position.replace("-", "_"), "center"),
                    **self._border(step),
                }
                least = Call(
                    "PadIfNeeded", min_height=step.height or 1, min_width=step.width or 1, **place
                )
                if step.multiple == 1:
                    return [least]
                divisors = dict.fromkeys(("pad_height_divisor", "pad_width_divisor"), step.multiple)
                rounding = Call("PadIfNeeded", None, None, **divisors, **place)
                return [least, rounding] if step.width or step.height else [rounding]
            case "add_border":
                return [Call("Pad", padding=step.margins, **self._border(step))]
            case "crop" if step.position == "corner":
                edges = zip(
                    ("x_min", "y_min", "x_max", "y_max"),
                    (*step.corner, *step.least_size),
                    strict=True,
                )
                return [Call("Crop", **dict(edges))]
            case "crop":
                name = "RandomCrop" if step.position == "random" else "CenterCrop"
                return [Call(name, height=step.height, width=step.width)]
            case "area_crop" if size:
                area = tuple(min(end, 1) for end in step.area)
                return [Call("RandomResizedCrop", size=size, scale=area, ratio=step.ratio)]
            case "side_crop" if size and step.ratio and not step.within_image:
                ratio = unless(step.ratio, 1)
                return [
                    Call("RandomSizedCrop", min_max_height=step.side, size=size, w2h_ratio=ratio)
                ]
            case "box_safe_crop":
                name = "RandomSizedBBoxSafeCrop" if size else "BBoxSafeRandomCrop"
                sides = dict(zip(("height", "width"), size or (), strict=False))
                return [Call(name, **sides, erosion_rate=step.erosion or None)]
            case "one_box_crop" if not size:
                sides = {"height": step.height, "width": step.width}
                return [Call("AtLeastOneBBoxRandomCrop", **sides, erosion_factor=step.erosion)]
            case "trim" if not size:
                names = "crop_left", "crop_top", "crop_right", "crop_bottom"
                return [Call("RandomCropFromBorders", **dict(zip(names, step.most, strict=True)))]
        return []

    def _moving(self, step: Any) -> list[Call]:
        match step.type:
            case "flip":
                return [Call(f"{step.direction.title()}Flip", p=step.p)]
            case "transpose":
                return [Call("Transpose", p=step.p)]
            case "quarter_turn" if step.p > _TURNING:
                raise self.refusal(step, f"a `p` over {_TURNING}", "lower it")
            case "quarter_turn":
                return [Call("RandomRotate90", p=step.p / _TURNING)]
            case "random_affine":
                return [self._affine(step)]
            case "perspective_crop":
                keeps, fits = unless(step.keep_size, True), unless(step.whole, False)
                sizing = {"keep_size": keeps, "fit_output": fits}
                return [Call("Perspective", scale=step.spread, **sizing, p=step.p)]
            case "dropout" if step.trim_boxes:
                holes = {"hole_height_range": step.height, "hole_width_range": step.width}
                return [
                    Call(
                        "CoarseDropout",
                        num_holes_range=step.count,
                        **holes,
                        fill=fill_of(step),
                        p=step.p,
                    )
                ]
            case "erase" if step.trim_boxes:
                return [
                    Call("Erasing", scale=step.area, ratio=step.ratio, fill=fill_of(step), p=step.p)
                ]
        return []

    def _border(self, step: Any) -> dict[str, Any]:
        if step.border == "fill":
            return {"fill": fill_of(step)}
        self.comments.append(f"A border_mode of {_REFLECT} is cv2.BORDER_REFLECT_101.")
        return {"border_mode": _REFLECT}

    def _affine(self, step: Any) -> Call:
        def axes(x: Any, y: Any, default: float) -> Any:
            return unless(x if x == y else {"x": x, "y": y}, (default, default))

        common = {
            "rotate_method": "ellipse" if step.boxes == "ellipse" else None,
            **self._border(step),
            "p": step.p,
        }
        parts = {
            "scale": axes(step.scale, step.scale_y or step.scale, 1),
            "keep_ratio": (not step.scale_y and step.scale != (1, 1)) or None,
            "balanced_scale": step.balanced or None,
            "translate_percent": None if step.shift_px else axes(step.shift_x, step.shift_y, 0),
            "translate_px": step.shift_px and axes(step.shift_px[:2], step.shift_px[2:], 0),
            "shear": axes(step.shear_x, step.shear_y, 0),
            "fit_output": step.canvas == "grow" or None,
        }
        if not any(parts.values()):
            name = "SafeRotate" if step.canvas == "squeeze" else "Rotate"
            return Call(
                name, limit=step.angle, crop_border=step.canvas == "inside" or None, **common
            )
        if step.canvas in ("squeeze", "inside"):
            raise self.refusal(step, "this `canvas` with more than a turn", "choose another")
        return Call("Affine", rotate=unless(step.angle, (0, 0)), **parts, **common)

    def _recoloring(self, step: Any) -> list[Call]:
        match step.type:
            case "color_jitter":
                parts = {
                    key: getattr(step, key)
                    for key in ("brightness", "contrast", "saturation", "hue")
                }
                return [Call("ColorJitter", **parts, p=step.p)]
            case "photometric_distort":
                none = {"brightness": 0, "contrast": 0, "saturation": 0, "hue": 0}
                each = [
                    Call("ColorJitter", **none | {key: getattr(step, key)}, p=step.p)
                    for key in none
                ]
                return [*each, Call("ChannelShuffle", p=step.p)]
            case "brightness_contrast":
                limits = {"brightness_limit": step.brightness, "contrast_limit": step.contrast}
                return [Call("RandomBrightnessContrast", **limits, p=step.p)]
            case "hsv_shift":
                limits = {
                    f"{key[:3]}_shift_limit": getattr(step, key)
                    for key in ("hue", "saturation", "value")
                }
                return [Call("HueSaturationValue", **limits, p=step.p)]
            case "rgb_shift":
                limits = {
                    f"{key[0]}_shift_limit": getattr(step, key) for key in ("red", "green", "blue")
                }
                return [Call("RGBShift", **limits, p=step.p)]
            case "gamma":
                return [
                    Call("RandomGamma", gamma_limit=tuple(100 * n for n in step.gamma), p=step.p)
                ]
            case "clahe":
                return [Call("CLAHE", clip_limit=step.limit, p=step.p)]
            case "posterize":
                if not 1 <= step.bits[0] <= step.bits[1] <= 7:
                    raise self.refusal(step, "0 or 8 `bits`", "keep them from 1 to 7")
                return [Call("Posterize", num_bits=step.bits, p=step.p)]
            case "sharpen":
                return [Call("Sharpen", alpha=step.strength, lightness=step.lightness, p=step.p)]
            case "jpeg":
                return [Call("ImageCompression", quality_range=step.quality, p=step.p)]
            case "grey" | "shuffle_channels":
                return [Call("ToGray" if step.type == "grey" else "ChannelShuffle", p=step.p)]
            case "blur":
                name = next(name for name, kind in BLURS.items() if kind == step.kind)
                return [Call(name, blur_limit=(min(step.kernels), max(step.kernels)), p=step.p)]
            case "noise":
                deviations = (
                    round(min(step.min_sigma, step.sigma) / 255, 4),
                    round(step.sigma / 255, 4),
                )
                return [Call("GaussNoise", std_range=deviations, p=step.p)]
            case "normalize" if step.channel_order == "rgb":
                scale = unless(step.scale, 255)
                scaling = [Call("Normalize", mean=step.mean, std=step.std, max_pixel_value=scale)]
                tensor = [Call("ToTensorV2")] * (step.layout == "chw")
                return scaling * (step.dtype != "uint8") + tensor or [Call("NoOp")]
        return []


def _is_harmless(step: Any) -> bool:
    largest = max(step.min_width, step.min_height, step.min_area)
    return largest <= _HARMLESS and not step.min_visibility and not step.max_aspect


def _lengths(side: Any) -> Any:
    """A length, or every length of a range."""
    from_range = isinstance(side, tuple)
    return Name(f"list(range({side[0]}, {side[1] + 1}))") if from_range else side
