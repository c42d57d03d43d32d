"""Small datasets and pipelines, built in memory."""

import numpy as np

from inspector.common.errors import ImageError
from inspector.datasets import Builder, Dataset
from inspector.pipeline import Pipeline, Recipe
from inspector.structures.polygons import ShapeKind
from inspector.structures.skeleton import Skeleton


class Painted(Dataset):
    """A dataset whose pixels and lane maps are arrays rather than files."""

    def __init__(self, tables, images):
        super().__init__(tables)
        self.given = images

    def __reduce__(self):
        return Painted, (self.tables, self.given)

    def read_image(self, index, *, alpha=False, shrink=1):
        width, height = self.sizes[index]
        if self.given[index].get("broken"):
            raise ImageError(f"{self.path(index)} is broken")
        return self.given[index].get("image", np.zeros((height, width, 3 + alpha), np.uint8))

    def lane_maps(self, index, thickness=5):
        return self.given[index].get("maps") or super().lane_maps(index, thickness)


def dataset(*images, num_classes=None, skeleton=None):
    """Each image is a dict of `width` and `height`, and any of: `boxes`, `classes`, `is_crowd`,
    `scores`, `segmentation` (rings for each object), `masks`, `corners`, `keypoints`, `image`,
    `maps`, `broken`, `source`, `split`. `skeleton` names the keypoints.
    """
    highest = max((max(image.get("classes", []), default=0) for image in images), default=0)
    builder = Builder(class_names=map(str, range(num_classes or highest + 1)))
    if skeleton:
        builder.skeletons = dict.fromkeys(builder.classes, Skeleton(tuple(skeleton)))
    for number, image in enumerate(images):
        row = builder.add_image(
            f"{number}.png",
            image["width"],
            image["height"],
            source=image.get("source", ""),
            split=image.get("split", ""),
        )
        shapes = (image.get(key) for key in ("boxes", "segmentation", "masks", "corners"))
        for position in range(
            max((len(listed) for listed in shapes if listed is not None), default=0)
        ):

            def field(key, default=None, image=image, position=position):
                value = None if image.get(key) is None else image[key][position]
                return default if value is None else value

            builder.add_object(
                row,
                str(field("classes", 0)),
                None if field("boxes") is None else [float(side) for side in field("boxes")],
                rings=field("segmentation", ()) if field("corners") is None else [field("corners")],
                kind=ShapeKind.POLYGON if field("corners") is None else ShapeKind.ROTATED,
                keypoints=field("keypoints"),
                mask=field("masks"),
                crowd=bool(field("is_crowd")),
                score=field("scores", np.nan),
            )
    return Painted(builder.tables(), images)


def pipeline(*images, num_classes=None, skeleton=None, seed=0, splits=None, **recipe):
    data = dataset(*images, num_classes=num_classes, skeleton=skeleton)
    return Pipeline(data, Recipe(recipe), seed, splits)
