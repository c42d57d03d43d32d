"""Record what albumentations, torchvision, transformers and RF-DETR serve: `make transforms`.

Arguments name the libraries to record again. By default, all are.
"""

import json
import sys
import warnings

import numpy as np
from PIL import Image

from inspector import Recipe
from inspector.common.errors import RecipeError
from tests.reference import transform_cases as cases


def albumentations_pipeline(name):
    import albumentations

    transforms, limits = cases.ALBUMENTATIONS[name]
    boxes = f"A.BboxParams('pascal_voc', ['labels'], {limits})"
    return eval(f"A.Compose([{transforms}], bbox_params={boxes}, seed=0)", {"A": albumentations})


def torchvision_pipeline(name):
    import torch
    from torchvision.transforms import v2

    source = f"v2.Compose([v2.ToImage(), {cases.TORCHVISION[name]}, v2.SanitizeBoundingBoxes()])"
    return eval(source, {"v2": v2, "torch": torch})


def albumentations_boxes(transform, picture, boxes):
    return transform(image=picture, bboxes=boxes, labels=[0] * len(boxes))["bboxes"]


def torchvision_boxes(transform, picture, boxes):
    import torch
    from torchvision.tv_tensors import BoundingBoxes

    given = BoundingBoxes(boxes, format="XYXY", canvas_size=picture.shape[:2], dtype=torch.float32)
    target = {"boxes": given, "labels": torch.zeros(len(boxes))}
    return transform(Image.fromarray(picture), target)[1]["boxes"]


def processor_boxes(processor, picture, boxes):
    records = [
        {"bbox": [*box[:2], *box[2:] - box[:2]], "category_id": 0, "area": 1} for box in boxes
    ]
    served = processor(picture, {"image_id": 0, "annotations": records}, return_tensors="pt")
    return _corners(served["labels"][0]["boxes"], served["pixel_values"].shape)


def rf_detr_boxes(transform, picture, boxes):
    import torch

    target = {"boxes": torch.tensor(boxes).float(), "labels": torch.zeros(len(boxes)).long()}
    image, target = transform(Image.fromarray(picture), target)
    return _corners(target["boxes"], image.shape)


def _corners(fractions, shape):
    center, size = np.hsplit(fractions.numpy().reshape(-1, 4) * np.tile(shape[:-3:-1], 2), 2)
    return np.hstack([center - size / 2, center + size / 2])


def measured(name, serve, transform):
    """The boxes of a fixed pipeline. Of a random one, the figures and their standard errors."""
    is_fixed = name.startswith("fixed")
    samples = [
        np.asarray(
            serve(transform, np.zeros((image["height"], image["width"], 3), "u1"), image["boxes"]),
            float,
        ).reshape(-1, 4)
        for _ in range(1 if is_fixed else cases.EPOCHS)
        for image in cases.IMAGES
    ]
    if is_fixed:
        return {"boxes": np.concatenate(samples[:4]).round(2).ravel().tolist()}
    draws = np.random.default_rng(0).integers(len(samples), size=(100, len(samples)))
    errors = np.std([cases.figures([samples[at] for at in draw]) for draw in draws], axis=0)
    return {"figures": cases.figures(samples).round(3).tolist(), "errors": errors.round(3).tolist()}


SERVE = {"albumentations": albumentations_boxes, "torchvision": torchvision_boxes}
PIPELINES = {
    "albumentations": (cases.ALBUMENTATIONS, albumentations_pipeline),
    "torchvision": (cases.TORCHVISION, torchvision_pipeline),
}


def transform_of(code):
    exec(code, names := {})
    return names["transform"]


def record_library(library):
    """Each pipeline, and the code that goes out for it in either library and comes back in."""
    names, make = PIPELINES[library]
    for name in names:
        recipe = Recipe.from_transforms(transform := make(name))
        yield name, {"recipe": recipe.to_dict(), **measured(name, SERVE[library], transform)}
        for target, serve in SERVE.items():
            try:
                code = recipe.to_code(target)
            except RecipeError as error:
                print(f"{library} {name}: {error}")
                continue
            transform = transform_of(code)
            if target == "albumentations":
                transform.set_random_seed(0)
            back = {"back": Recipe.from_transforms(transform).to_dict(), "library": target}
            kind = name if target == library else "random"  # the libraries round differently
            yield (
                f"{name} as {target}",
                {"recipe": recipe.to_dict(), **back, **measured(kind, serve, transform)},
            )


def record_processors():
    import transformers

    for name, source in cases.PROCESSORS.items():
        kind, _, arguments = source.partition("(")
        processor = eval(f"kind({arguments}", {"kind": getattr(transformers, kind)})
        recipe = Recipe.from_transforms(processor).to_dict()
        yield name, {"recipe": recipe, **measured(name, processor_boxes, processor)}


def record_rf_detr():
    from rfdetr.datasets import coco

    for name, given in cases.RF_DETR.items():
        mode, is_square = (
            given.get("multi_scale", "per-batch"),
            given.get("square_resize_div_64", True),
        )
        make = coco.make_coco_transforms_square_div_64 if is_square else coco.make_coco_transforms
        transform = make(
            "train",
            **cases.RF_DETR_MODEL,
            multi_scale=mode != "off",
            skip_random_resize=mode != "per-sample",
            expanded_scales=given.get("expanded_scales", True),
            aug_config=given.get("aug_config"),
            scale_jitter=given.get("scale_jitter", True),
        )
        yield name, {"settings": given, **measured(name, rf_detr_boxes, transform)}


if __name__ == "__main__":
    import torch

    warnings.simplefilter("ignore")
    for library in sys.argv[1:] or [*PIPELINES, "transformers", "rfdetr"]:
        torch.manual_seed(0)
        others = {"transformers": record_processors, "rfdetr": record_rf_detr}
        found = others[library]() if library in others else record_library(library)
        fresh = {f"{library}: {name}": case for name, case in found}
        kept = json.loads(cases.RECORDED.read_text()) if cases.RECORDED.exists() else {}
        kept = {name: case for name, case in kept.items() if not name.startswith(library)} | fresh
        lines = (f"{json.dumps(name)}: {json.dumps(case)}" for name, case in sorted(kept.items()))
        cases.RECORDED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
