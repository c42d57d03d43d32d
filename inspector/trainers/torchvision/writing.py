"""Writes a recipe as torchvision v2 code."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from inspector.pipeline import Recipe
from inspector.steps.geometry.crops import Crop
from inspector.trainers.code import Call, Name, Writer, fill_of, unless

_IMPORTS = "import torch\nfrom torchvision.transforms import v2"


def code_of(recipe: Recipe) -> str:
    writer = TorchvisionWriter(recipe, "torchvision")
    steps = writer.steps()
    calls = [
        Call("ToImage"),
        *writer.nested(writer.joined([s for s in steps if s.type != "normalize"])),
    ]
    if writer.may_leave_empty_boxes:
        calls.append(Call("SanitizeBoundingBoxes"))
    calls += writer.nested([step for step in steps if step.type == "normalize"])
    writer.comments.append(
        'Call it as transform(image, {"boxes": boxes, "labels": labels}), with a PIL image and'
        " the boxes as tv_tensors.BoundingBoxes in XYXY."
    )
    uses_torch = any(call.name == "ToDtype" for call in calls)
    imports = _IMPORTS if uses_torch else _IMPORTS.partition("\n")[2]
    return writer.source(imports, Call("Compose", calls), "v2.")


@dataclass
class TorchvisionWriter(Writer):
    may_leave_empty_boxes: bool = False  # a step has cut the picture since the last filter
    standing_filter: Call | None = None  # of a `box_filter` with `after_each`
    padding: Any = None  # a `pad_to` step that the crop after it has yet to do

    def choice(self, branches: list[tuple[float, list[Call]]]) -> Call:
        if len(branches) == 1:
            return Call("RandomApply", branches[0][1], p=branches[0][0])
        parts = [calls[0] if len(calls) == 1 else Call("Compose", calls) for _, calls in branches]
        chances = [chance for chance, _ in branches]
        choice = Call("RandomChoice", parts, p=chances if len(set(chances)) > 1 else None)
        return _sometimes(round(sum(chances), 6), choice)

    def joined(self, steps: list[Any]) -> list[Any]:
        """The steps with a crop after each `pad_to`, as torchvision pads to a size only in one."""
        joined = []
        padded: list[Any] = [None, *steps, None]
        for before, step, after in zip(padded, steps, padded[2:], strict=False):
            joined.append(step)
            if step.type != "pad_to":
                continue
            sides = {"width": step.width, "height": step.height}
            crop = Crop(**sides, position="center", branch=step.branch)
            is_cropped = isinstance(after, Crop) and after.branch == step.branch
            is_cropped = is_cropped and after.size_after(None) == crop.size_after(None)
            is_fitted = before and before.type == "resize_long" and before.branch == step.branch
            is_fitted = is_fitted and before.long == step.width == step.height
            if step.multiple > 1 or not (is_cropped or (is_fitted and step.position == "center")):
                raise self.refusal(step, cure="it pads to a size only within a crop of that size")
            joined += [crop] * (not is_cropped)
        return joined

    def calls(self, step: Any) -> list[Call]:
        if step.type == "box_filter":
            return self._filter(step)
        if step.adds_objects:
            raise self.refusal(step, "a reflected border", "set its `border` to fill")
        if step.type == "crop" and step.position == "corner":
            raise self.refusal(step, "a fixed `corner`", "choose another `position`")
        if step.type == "pad_to":
            self.padding = step
            return []
        if not (found := self._moving(step) or self._recoloring(step)):
            raise self.refusal(step)
        is_cutting = step.type.endswith("crop") or step.type == "random_affine"
        self.may_leave_empty_boxes |= is_cutting and not self.standing_filter
        is_unchanged = step.type in ("clip", "normalize", "pad_to")
        return (
            [*found, self.standing_filter] if self.standing_filter and not is_unchanged else found
        )

    def _filter(self, step: Any) -> list[Call]:
        if step.min_visibility or step.max_aspect or step.min_width != step.min_height:
            what = "`min_visibility`, `max_aspect` or unequal least sides"
            raise self.refusal(step, what, "clear them")
        limits = {"min_size": step.min_width, "min_area": step.min_area}
        call = Call("SanitizeBoundingBoxes", **{key: n for key, n in limits.items() if n > 1})
        self.standing_filter = call if step.after_each else None
        self.may_leave_empty_boxes &= bool(step.branch) or not step.here
        return [call] * step.here

    def _moving(self, step: Any) -> list[Call]:
        limit = unless(max(getattr(step, "max_size", 0), 0), 0)
        match step.type:
            case "clip":
                return [Call("ClampBoundingBoxes")]
            case "flip":
                return [Call(f"Random{step.direction.title()}Flip", p=step.p)]
            case "quarter_turn":
                turns = [Call("RandomRotation", (n, n), expand=True) for n in (90, 180, 270)]
                return [_sometimes(step.p, Call("RandomChoice", turns))]
            case "resize" if step.choices:
                return [Call("RandomChoice", [Call("Resize", size=(n, n)) for n in step.choices])]
            case "resize":
                return [Call("Resize", size=(step.height, step.width))]
            case "resize_long" if isinstance(step.long, int):
                return [Call("Resize", None, max_size=step.long)]
            case "resize_short" if step.choices:
                return [Call("RandomShortestSize", list(step.choices), max_size=limit)]
            case "resize_short" if isinstance(step.short, int):
                name = "Resize" if not limit or limit > step.short else "RandomShortestSize"
                return [Call(name, step.short, max_size=limit)]
            case "resize_short":
                sides = Name(f"range({step.short[0]}, {step.short[1] + 1})")
                return [Call("RandomShortestSize", sides, max_size=limit)]
            case "fit":
                return [Call("ScaleJitter", (step.width, step.height), scale_range=step.scale)]
            case "add_border":
                return [Call("Pad", list(step.margins), fill=fill_of(step))]
            case "crop":
                return [self._crop(step)]
            case "area_crop" if step.size:
                return [
                    Call("RandomResizedCrop", step.size[::-1], scale=step.area, ratio=step.ratio)
                ]
            case "zoom_out":
                sides_range = unless((step.min_ratio, step.max_ratio), (1, 4))
                return [Call("RandomZoomOut", fill=fill_of(step), side_range=sides_range, p=step.p)]
            case "min_iou_crop":
                raise self.refusal(step, cure="use iou_crop, which is its RandomIoUCrop")
            case "iou_crop":
                usual = type(step)()
                names = "min_scale", "max_scale", "min_aspect_ratio", "max_aspect_ratio", "trials"
                values = (
                    (*step.side, *step.ratio, step.attempts),
                    (*usual.side, *usual.ratio, usual.attempts),
                )
                given = dict(zip(names, map(unless, *values), strict=True))
                options = unless(list(step.thresholds), list(usual.thresholds))
                return [_sometimes(step.p, Call("RandomIoUCrop", **given, sampler_options=options))]
            case "random_affine":
                return [_sometimes(step.p, self._affine(step))]
            case "perspective" if step.boxes == "corners":
                return [Call("RandomPerspective", step.distortion, p=step.p, fill=fill_of(step))]
        return []

    def _crop(self, step: Any) -> Call:
        pad, self.padding = self.padding, None
        if pad and pad.position != ("random" if step.position == "random" else "center"):
            self.comments.append("torchvision puts a small image elsewhere on its padding.")
        if step.position != "random":
            if pad and fill_of(pad):
                self.comments.append("CenterCrop pads with black, whatever the recipe's fill.")
            return Call("CenterCrop", (step.height, step.width))
        padding = {"pad_if_needed": True, "fill": fill_of(pad)} if pad else {}
        return Call("RandomCrop", (step.height, step.width), **padding)

    def _affine(self, step: Any) -> Call:
        shear = unless((*step.shear_x, *step.shear_y), (0, 0, 0, 0))
        shift, scale = (
            unless((step.shift_x[1], step.shift_y[1]), (0, 0)),
            unless(step.scale, (1, 1)),
        )
        for what, is_used in {
            "`scale_y`": step.scale_y,
            "`balanced`": step.balanced,
            "`shift_px`": step.shift_px,
            "boxes around ellipses": step.boxes == "ellipse",
            "a shift that goes further one way": sum(step.shift_x) or sum(step.shift_y),
            "this `canvas`": step.canvas in ("squeeze", "inside")
            or (step.canvas == "grow" and (shear or shift or scale)),
        }.items():
            if is_used:
                raise self.refusal(step, what, "change that")
        if not (shear or shift or scale):
            expand = step.canvas == "grow" or None
            return Call("RandomRotation", step.angle, expand=expand, fill=fill_of(step))
        clockwise = -step.angle[1], -step.angle[0]
        return Call(
            "RandomAffine", clockwise, translate=shift, scale=scale, shear=shear, fill=fill_of(step)
        )

    def _recoloring(self, step: Any) -> list[Call]:
        parts = "brightness", "contrast", "saturation", "hue"
        match step.type:
            case "color_jitter":
                call = Call("ColorJitter", **{key: getattr(step, key) or None for key in parts})
            case "brightness_contrast" | "hsv_shift":
                self.comments.append(f"ColorJitter is the nearest to the {step.type} step.")
                call = Call("ColorJitter", **_jitter(step))
            case "photometric_distort":
                usual = type(step)()
                ranges = {key: unless(getattr(step, key), getattr(usual, key)) for key in parts}
                return [Call("RandomPhotometricDistort", **ranges, p=step.p)]
            case "grey":
                return [Call("RandomGrayscale", p=step.p)]
            case "shuffle_channels":
                call = Call("RandomChannelPermutation")
            case "posterize":
                low, high = step.bits
                if low == high:
                    return [Call("RandomPosterize", low, p=step.p)]
                depths = [Call("RandomPosterize", bits, p=1) for bits in range(low, high + 1)]
                call = Call("RandomChoice", depths)
            case "jpeg":
                call = Call("JPEG", step.quality)
            case "blur" if step.kind == "gaussian":
                sides = min(step.kernels), max(step.kernels)
                call = Call("GaussianBlur", sides[1], sigma=tuple(0.15 * n + 0.35 for n in sides))
            case "noise":
                self.comments.append("GaussianNoise has one strength, the middle of the range.")
                call = Call("GaussianNoise", sigma=round((step.sigma + step.min_sigma) / 510, 4))
            case "erase" if not step.trim_boxes:
                return [
                    Call(
                        "RandomErasing",
                        p=step.p,
                        scale=step.area,
                        ratio=step.ratio,
                        value=fill_of(step),
                    )
                ]
            case "normalize" if step.channel_order == "rgb" and step.scale in (1, 255):
                if step.dtype == "uint8":
                    return [Call("ToPureTensor")]
                calls = [Call("ToDtype", Name("torch.float32"), scale=step.scale == 255)]
                is_plain = not any(step.mean) and set(step.std) == {1}
                return (
                    calls if is_plain else [*calls, Call("Normalize", mean=step.mean, std=step.std)]
                )
            case _:
                return []
        return [_sometimes(step.p, call)]


def _jitter(step: Any) -> dict[str, float]:
    """ColorJitter's strengths for a step that adds constants."""
    if step.type == "brightness_contrast":
        return {key: max(map(abs, getattr(step, key))) for key in ("brightness", "contrast")}
    hue, saturation, value = (
        max(map(abs, ends)) for ends in (step.hue, step.saturation, step.value)
    )
    shares = {"brightness": value / 255, "saturation": saturation / 255, "hue": min(hue / 180, 0.5)}
    return {key: round(share, 3) for key, share in shares.items()}


def _sometimes(chance: float, call: Call) -> Call:
    return call if chance >= 1 else Call("RandomApply", [call], p=chance)
