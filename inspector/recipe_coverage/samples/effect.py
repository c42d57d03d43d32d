"""What a recipe's steps do to the labels, on a sample of the dataset. No image is decoded."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from inspector.curation.statistics import regions
from inspector.pipeline import Pipeline
from inspector.pipeline.chunk import Chunk
from inspector.pipeline.fates import still_visible, swell
from inspector.structures.arrays import Floats, Ints, expand

CHANGES = ("whole", "cut", "loosened", "dropped", "dropped but visible")
SIZE_BARS = 24
CUT_BELOW = 0.99  # of its box left
LOOSENED_ABOVE = 1.1  # times the area that scaling alone would give its box


@dataclass(frozen=True)
class Effect:
    images: int
    samples: int  # more than `images` where a step makes several of each, such as tiles
    objects: pd.DataFrame  # as `object_changes` gives, without crowds
    failures: pd.DataFrame  # a row for each sample that cannot be made: sample, copy, reason

    def shares(self) -> pd.DataFrame:
        """A row for each of `CHANGES`: change, objects, share."""
        counts = self.objects["change"].value_counts(sort=False).reset_index(name="objects")
        return counts.assign(share=counts["objects"] / max(len(self.objects), 1))

    def sizes(self) -> pd.DataFrame:
        """A histogram of object sizes on a log scale: low and high in px, before, after."""
        before, after = self._sizes("before").to_numpy(), self._sizes("after").to_numpy()
        both = np.concatenate([before, after])
        edges = np.geomspace(both.min(initial=8), both.max(initial=16), SIZE_BARS + 1)
        counts = {"before": np.histogram(before, edges)[0], "after": np.histogram(after, edges)[0]}
        return pd.DataFrame({"low": edges[:-1], "high": edges[1:], **counts})

    def sized(self, when: str, low: float, high: float) -> Ints:
        """The objects behind one bar of `sizes`. `when` is "before" or "after"."""
        sizes = self._sizes(when)
        return np.unique(sizes.index[sizes.between(low, high)])

    def _sizes(self, when: str) -> pd.Series:
        present = self.objects if when == "before" else self.objects[self.objects["reason"] == ""]
        sizes = present.set_index("object")[f"size_{when}"]
        return sizes.where(sizes < np.inf).dropna().clip(lower=1)


def effect(pipeline: Pipeline, samples: int = 500, epoch: int = 0) -> Effect:
    """The steps' effect on about `samples` samples, the same ones whatever the parameters."""
    indices, copies = _choose(pipeline.subset.images, pipeline.variants(epoch), samples)
    steps_alone = pipeline.with_recipe(pipeline.recipe.replace(targets=[]))
    chunk = steps_alone.chunk(indices, epoch, copies, batched=False)
    failed = list(chunk.failures)
    failures = {"sample": indices[failed], "copy": copies[failed]}
    return Effect(
        images=len(np.unique(indices)),
        samples=len(indices),
        objects=object_changes(chunk)[~regions(pipeline.data)[chunk.scenes.objects.row]],
        failures=pd.DataFrame(failures | {"reason": list(chunk.failures.values())}),
    )


def object_changes(chunk: Chunk, position: int | None = None) -> pd.DataFrame:
    """A row for each object of a chunk, or of its sample at `position`.

    The columns are object, sample, copy, image, label, change, reason, size_before, size_after,
    visible and swell. A size is the square root of the box's area, in px.
    """
    objects, data, growth = chunk.scenes.objects, chunk.data, swell(chunk)
    conditions = {
        "dropped but visible": still_visible(chunk),
        "dropped": ~objects.kept,
        "cut": objects.visible < CUT_BELOW,
        "loosened": growth > LOOSENED_ABOVE,
    }
    codes = np.select([*conditions.values()], [*map(CHANGES.index, conditions)], 0)
    columns = {
        "object": objects.row,
        "sample": chunk.scenes.index[objects.scene],
        "copy": chunk.copies[objects.scene],
        "image": data.image_of[objects.row],
        "label": np.array(data.class_names, object)[data.classes[objects.row]],
        "change": pd.Categorical.from_codes(codes, pd.Index(CHANGES)),
        "reason": pd.array(objects.reason, dtype="str"),
        "size_before": _sizes(data.sides[objects.row]),
        "size_after": _sizes(objects.sides),
        "visible": objects.visible,
        "swell": growth,
    }
    table = pd.DataFrame(columns, copy=False)
    return table if position is None else table[objects.scene == position].reset_index(drop=True)


def _choose(images: Ints, variants: Ints, samples: int) -> tuple[Ints, Ints]:
    """Random images, each with all its copies, so that an object's tiles are seen together."""
    order = np.random.default_rng(0).permutation(images)
    chosen = np.sort(order[: np.searchsorted(np.cumsum(variants[order]), samples) + 1])
    owner, copies = expand(variants[chosen])
    return chosen[owner], copies


def _sizes(sides: Floats) -> Floats:
    sizes: Floats = np.sqrt(sides.clip(0).prod(axis=1))
    return sizes
