"""Keypoints as they lie on the network's input."""

from typing import ClassVar

import numpy as np

from inspector.components.context import Context
from inspector.components.encoder import Output, Shapes, Size
from inspector.components.registry import register
from inspector.structures import boxes
from inspector.structures.arrays import Arrays, Floats, Ints
from inspector.structures.assignment import Assignment, Fate, Verdicts
from inspector.structures.keypoints import Keypoints
from inspector.structures.scenes import Scenes
from inspector.targets.plain import RowEncoder


@register("keypoints")
class KeypointEncoder(RowEncoder, frozen=True, kw_only=True):
    """Each object's `keypoints` as x, y in px and a mark, and its class as `keypoint_labels`.

    The mark is 2 for visible and 1 for hidden. A point that is unlabelled or off the image is all
    zeros.
    """

    assigns: ClassVar[bool] = True

    @property
    def needs_keypoints(self) -> bool:
        return True

    def outputs(self, num_classes: int) -> dict[str, Output]:
        return {
            "keypoints": Output(np.float32, (None, None, 3)),
            "keypoint_labels": Output(np.int32, (None,), pad=-1),
        }

    def judge(self, scenes: Scenes, assignment: Assignment, context: Context) -> Verdicts:
        objects, verdicts = scenes.objects, Verdicts.unmatched(len(scenes.objects))
        verdicts.positives = in_view(scenes).labelled.sum(axis=1)
        written = context.source.keypoints_of(objects.row)[..., 2].sum(axis=1) > 0
        verdicts.rule(objects.ignored, Fate.IGNORED, "a crowd or do-not-care region")
        verdicts.rule(~written & ~objects.ignored, Fate.IGNORED, "it has no labelled keypoint")
        verdicts.rule(verdicts.positives > 0, Fate.TRAINED, "")
        verdicts.rule(written, Fate.UNMATCHED, "none of its labelled keypoints is left in view")
        return verdicts

    def encode(
        self, scenes: Scenes, assignment: Assignment, position: int, context: Context
    ) -> Arrays:
        listed = self._listed(scenes, position)
        return {
            "keypoints": in_view(scenes, listed).triples.astype(np.float32),
            "keypoint_labels": self._labels(scenes, listed),
        }

    def decode(self, arrays: Arrays, canvas: Size, min_score: float) -> Shapes:
        """A point counts if its third number, a mark or a probability, reaches `min_score`."""
        triples = arrays["keypoints"].astype(np.float64)
        triples = triples * ((triples[..., 2:] >= min_score) & (triples[..., 2:] > 0))
        labels = arrays.get("keypoint_labels", np.full(len(triples), self.first_class))
        used = triples[..., 2].any(axis=1) & (labels >= 0)
        triples, classes = triples[used], labels[used].astype(np.int64) - self.first_class
        return Shapes(_extents(triples), np.ones(len(triples)), classes, keypoints=triples)


def in_view(scenes: Scenes, positions: Ints | None = None) -> Keypoints:
    """The keypoints of all or some objects. A point that lies off its picture loses its mark."""
    objects = scenes.objects
    assert objects.keypoints is not None, "the caller must declare `needs_keypoints`"
    positions = np.arange(len(objects)) if positions is None else positions
    pictures = boxes.of_size(scenes.size[objects.scene[positions]])
    return objects.keypoints.take(positions).clipped(pictures)


def _extents(triples: Floats) -> Floats:
    points, labelled = triples[..., :2], triples[..., 2:] > 0
    low = points.min(axis=1, where=labelled, initial=np.inf)
    return np.hstack([low, points.max(axis=1, where=labelled, initial=-np.inf)])
