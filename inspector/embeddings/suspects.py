"""Labels that the pictures contradict, with the errors that are planted to weigh the evidence."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from inspector.common.parallel import Progress, staged
from inspector.datasets import Dataset
from inspector.datasets.schema import NO_ROW
from inspector.embeddings.calibration import SHOWN, Trust, suspicion
from inspector.embeddings.classifier import FOLDS, Classifier, Crops, Opinions
from inspector.embeddings.detector import Detections, detect
from inspector.embeddings.features import Features
from inspector.embeddings.folds import folds_of
from inspector.embeddings.planting import boxes_on_nothing, like_sized_classes, moved_boxes
from inspector.embeddings.vectors import BoxSpace, sample_of, slices, unit
from inspector.evaluation import suspects as predicted
from inspector.evaluation.matching import ON_IT
from inspector.evaluation.pairs import Boxes, best_of_each, highest, overlapping
from inspector.evaluation.suspects import BAD_BOX, MISSING, SPURIOUS, WRONG_CLASS, ramp
from inspector.structures import boxes
from inspector.structures.arrays import Array, Bools, Floats, Ints
from inspector.structures.polygons import ShapeKind

ODD_IMAGE = "odd-image"
KINDS = *predicted.KINDS, ODD_IMAGE
FEWEST_PICTURES, FEWEST_OBJECTS = 6, 20  # with fewer, the other folds teach nothing
FEWEST_EXAMPLES = 5  # of a class, in the other folds
TINY_SIDE = 8  # px, the root of a box's area; a smaller crop is a few blots

_UNSURE = 0.98 * SHOWN  # scales the suspicion of what cannot be judged, so that it stays hidden
_CLOSE = 0.8  # IoU from which a box is never called bad
_PUT_BACK = 0.6  # IoU with a label from which a proposal can stand in for it
_PLANTED_CROPS = 200  # of each kind of error that needs new crops, which the backbone must embed
_MOST_PLANTED = 5000  # of each other kind
_LEAST_CANDIDATE = 0.25  # the detector's confidence from which a spare box gets a crop
_CONFUSED_SHARE, _FEWEST_CONFUSED = 0.2, 5


class Doubts(NamedTuple):
    """S suspects of one kind, or of several."""

    kind: Ints  # position in KINDS
    image: Ints
    object: Ints  # NO_ROW where there is none
    label: Ints  # the class that is proposed, or NO_ROW
    box: Floats  # (S, 4) px, the box that is proposed
    score: Floats

    def take(self, chosen: Ints | Bools) -> Doubts:
        return Doubts(*(column[chosen] for column in self))  # type: ignore[arg-type]


def judged_objects(data: Dataset, readable: Bools) -> Bools:
    """(N,) the single objects whose boxes have some area, on the (I,) `readable` images."""
    sides = boxes.sides(boxes.clip(data.boxes, data.sizes[data.image_of]))
    judged: Bools = readable[data.image_of] & (sides >= 1).all(axis=1)
    return judged & np.isfinite(data.boxes).all(axis=1) & ~data.crowd & ~data.ignore


def has_upright_boxes(data: Dataset) -> bool:
    """Whether an upright box is a fair proposal, which it is not among lanes or class maps."""
    others = ShapeKind.ROTATED, ShapeKind.LINE, ShapeKind.POINTS
    return not data.is_semantic and 2 * int(np.isin(data.kinds, others).sum()) < len(data.kinds)


class LabelAudit:
    """Judges the objects in `rows`, whose (N, K) `vectors` are among those of all objects.

    `groups` (I,) gives copies of a picture one number. `run` fills `doubts` and `trust`.
    """

    def __init__(
        self, features: Features, space: BoxSpace, vectors: Array, rows: Ints, groups: Ints
    ) -> None:
        self.doubts: list[Doubts] = []
        self.trust: dict[str, Trust] = {}
        self._features, self._space, self._rows, self._groups = features, space, rows, groups
        self._data = data = features.data
        self._folds = folds_of(groups, FOLDS)
        images, self._classes = data.image_of[rows], data.classes[rows]
        self._labels = Boxes(images, boxes.clip(data.boxes[rows], data.sizes[images]))
        self._crops = Crops(vectors[rows], self._sides(self._labels), self._folds[images])
        self._classifier = Classifier(self._crops, self._classes, len(data.class_names))
        self._opinions = self._classifier.opinions(self._crops, self._classes)
        self.is_unsure: Bools = _is_tiny(self._labels) | (self._opinions.examples < FEWEST_EXAMPLES)

    def run(self, progress: Progress | None) -> None:
        """Look for each kind of error. A fault of a box explains why its crop looks wrong."""
        explained: Floats = np.zeros(len(self._rows))
        if has_upright_boxes(self._data):
            is_judged = np.isin(np.arange(len(self._data.boxes)), self._rows)
            searched = self._searched_images()
            found = detect(self._features, searched, is_judged, self._groups, progress)
            owners = _owners(found, self._labels)
            misplaced, proposals = self._bad_boxes(found, owners)
            explained = misplaced * (misplaced >= SHOWN)
            spurious = self._spurious_labels(found, owners, explained)
            has_proposal = proposals != NO_ROW
            taken = highest(misplaced[has_proposal], proposals[has_proposal], len(owners))
            self._missing_labels(found, owners, taken, staged(progress, 0.9, 1))
            explained = np.maximum(explained, spurious * (spurious >= SHOWN))
        if len(np.unique(self._classes)) > 1:
            self._wrong_classes(explained)

    def confused_classes(self) -> Ints:
        """(P, 4) two classes, how many of their objects pass for the other, and how many they have.

        The mistakes have to go both ways, since a rare class passes for a common one anyway.
        """
        count, opinions = len(self._data.class_names), self._opinions
        totals = np.bincount(self._classes[~self.is_unsure], minlength=count)
        mistaken = ~opinions.is_confirmed & ~self.is_unsure
        mistakes = np.zeros((count, count), np.int64)
        np.add.at(mistakes, (self._classes[mistaken], opinions.rival[mistaken]), 1)
        both_ways, together = mistakes + mistakes.T, totals[:, None] + totals
        is_confused = np.minimum(mistakes, mistakes.T) >= _FEWEST_CONFUSED
        pairs = np.nonzero(np.triu(is_confused & (both_ways >= _CONFUSED_SHARE * together)))
        return np.column_stack([*pairs, both_ways[pairs], together[pairs]])

    def _wrong_classes(self, explained: Floats) -> None:
        def evidence(crops: Crops, opinions: Opinions) -> Floats:
            support, rival_support = opinions.support, opinions.rival_support
            examples = np.log1p(opinions.examples)
            return np.column_stack(
                [
                    *(support, np.sqrt(support.clip(0)), rival_support),
                    *(opinions.likeness, opinions.rival_likeness, np.log(crops.sides).sum(axis=1)),
                    *(examples, (rival_support - support) * examples),
                ]
            )

        swapped = sample_of(np.arange(len(self._rows)), _MOST_PLANTED)
        crops = self._crops.take(swapped)
        classes = like_sized_classes(self._labels.boxes, self._classes, swapped, _rng())
        planted = evidence(crops, self._classifier.opinions(crops, classes))
        given = evidence(self._crops, self._opinions)
        scores = self._weigh(WRONG_CLASS, given, planted, len(swapped), self.is_unsure)
        # An object that looks most like its own class has no better one to be given.
        scores *= (1 - explained) * np.where(self._opinions.is_confirmed, _UNSURE, 1)
        corners = self._data.boxes[self._rows]
        self._add(
            WRONG_CLASS, self._labels.image_of, self._rows, self._opinions.rival, corners, scores
        )

    def _bad_boxes(self, found: Detections, owners: Ints) -> tuple[Floats, Ints]:
        """Each label's suspicion, and the detection that is proposed in its place or NO_ROW."""

        def evidence(claims: Boxes, labels: Ints) -> tuple[Floats, Ints]:
            view = _detector_view(found, owners, claims, labels)
            misfit = (
                view.confidence * ramp(view.iou, 0.05, 0.25) * (1 - ramp(view.iou, ON_IT, _CLOSE))
            )
            size = np.log(self._sides(claims)).sum(axis=1)
            columns = view.confidence, view.iou, view.support, misfit, np.sqrt(misfit), size
            return np.column_stack(columns), np.where(misfit > 0, view.detection, NO_ROW)

        everything = np.arange(len(self._rows))
        moved = sample_of(everything, _MOST_PLANTED)
        images = self._labels.image_of[moved]
        corners = moved_boxes(self._labels.boxes[moved], self._data.sizes[images], _rng())
        planted, traces = evidence(Boxes(images, corners), moved)
        given, proposals = evidence(self._labels, everything)
        is_off = proposals != NO_ROW
        scores = np.zeros(len(everything))
        # A detector that places boxes poorly disagrees with moved and sound labels alike. So a
        # moved label counts as found only if the proposal puts it back.
        is_traced = traces != NO_ROW
        before_the_move = self._labels.boxes[moved[is_traced]]
        is_mended = boxes.iou(found.boxes[traces[is_traced]], before_the_move) >= _PUT_BACK
        scores[is_off] = self._weigh(
            BAD_BOX,
            given[is_off],
            planted[is_traced],
            len(moved),
            self.is_unsure[is_off],
            is_mended,
        )
        scores *= self._data.kinds[self._rows] != ShapeKind.ROTATED
        subjects = self._labels.image_of[is_off], self._rows[is_off], self._classes[is_off]
        self._add(BAD_BOX, *subjects, found.boxes[proposals[is_off]], scores[is_off])
        return scores, proposals

    def _spurious_labels(self, found: Detections, owners: Ints, explained: Floats) -> Floats:
        def evidence(claims: Boxes, labels: Ints, opinions: Opinions) -> Floats:
            view = _detector_view(found, owners, claims, labels)
            seen = view.confidence * ramp(view.iou, 0, ON_IT)
            size = np.log(self._sides(claims)).sum(axis=1)
            return np.column_stack(
                [seen, np.sqrt(seen), view.support, size, *_objectness(opinions)]
            )

        models = sample_of(np.arange(len(self._rows)), 2 * _PLANTED_CROPS)
        empty, is_clear = boxes_on_nothing(self._data, self._rows[models], _rng())
        kept = sample_of(np.flatnonzero(is_clear), _PLANTED_CROPS)
        empty = Boxes(empty.image_of[kept], empty.boxes[kept])
        planted = evidence(empty, np.full(len(kept), NO_ROW), self._opinions_on(empty, None))
        given = evidence(self._labels, np.arange(len(self._rows)), self._opinions)
        scores = self._weigh(SPURIOUS, given, planted, len(kept), self.is_unsure) * (1 - explained)
        corners = self._data.boxes[self._rows]
        self._add(SPURIOUS, self._labels.image_of, self._rows, self._classes, corners, scores)
        return scores

    def _missing_labels(
        self, found: Detections, owners: Ints, taken: Floats, progress: Progress | None
    ) -> None:
        """`taken` (P,) says how surely each detection is the better box of some label."""
        pairs = overlapping(self._data, found.image_of, found.boxes)
        is_region = (self._data.crowd | self._data.ignore)[pairs.object]
        excused = highest(pairs.inside[is_region], pairs.prediction[is_region], len(owners))
        # A detection's own label is left out, which is all that hiding that label would change.
        owner_rows = np.where(owners == NO_ROW, NO_ROW, self._rows[owners])
        others = pairs.take(pairs.object != owner_rows[pairs.prediction])
        overlaps = [highest(part, others.prediction, len(owners)) for part in others[2:]]

        def evidence(chosen: Ints) -> tuple[Floats, Opinions]:
            claims = Boxes(found.image_of[chosen], found.boxes[chosen])
            opinions, confidence = self._opinions_on(claims, progress), found.confidence[chosen]
            size = np.log(self._sides(claims)).sum(axis=1)
            columns = confidence, np.log(confidence), size, *(part[chosen] for part in overlaps)
            return np.column_stack([*columns, *_objectness(opinions)]), opinions

        is_likely = found.confidence >= _LEAST_CANDIDATE
        spare = np.flatnonzero(is_likely & (owners == NO_ROW) & (excused < 0.5))
        most = max(len(self._rows) // 4, _PLANTED_CROPS)
        spare = spare[np.argsort(-found.confidence[spare], kind="stable")[:most]]
        hidden = sample_of(np.arange(len(self._rows)), _PLANTED_CROPS)
        traces = np.flatnonzero(is_likely & np.isin(owners, hidden))
        planted, _ = evidence(traces[best_of_each(found.confidence[traces], owners[traces])])
        given, opinions = evidence(spare)
        claims = Boxes(found.image_of[spare], found.boxes[spare])
        scores = self._weigh(MISSING, given, planted, len(hidden), _is_tiny(claims))
        labels = np.where(opinions.is_confirmed, self._classes[0], opinions.rival)
        nobody = np.full(len(spare), NO_ROW)
        self._add(
            MISSING, claims.image_of, nobody, labels, claims.boxes, scores * (1 - taken[spare])
        )

    def _searched_images(self) -> Ints:
        """The readable images whose labels are known. A split with no labels at all has none."""
        splits = self._data.images["split"]
        is_labelled = splits.isin(splits.iloc[np.unique(self._labels.image_of)]).to_numpy()
        readable = np.array([bool(digest) for digest in self._features.digests])
        return np.flatnonzero(is_labelled & readable & ~self._data.unparsed)

    def _opinions_on(self, claims: Boxes, progress: Progress | None) -> Opinions:
        """Embed boxes that are no labels. They claim the first object's class, for want of one."""
        self._features.make(*claims, progress)
        crops = Crops(
            self._space.vectors(*claims), self._sides(claims), self._folds[claims.image_of]
        )
        return self._classifier.opinions(crops, np.full(len(claims.boxes), self._classes[0]))

    def _sides(self, claims: Boxes) -> Floats:
        extents = np.sqrt(self._data.sizes[claims.image_of].prod(axis=1, keepdims=True))
        sides: Floats = boxes.sides(claims.boxes).clip(1) / extents
        return sides

    def _weigh(
        self,
        kind: str,
        given: Floats,
        planted: Floats,
        tries: int,
        unsure: Bools,
        is_mended: Bools | bool = True,
    ) -> Floats:
        scores, trust = suspicion(given, planted, tries, len(self._rows), is_mended)
        self.trust[kind] = trust
        if not trust.is_enough:
            return scores * min(trust.found / max(trust.planted, 1), _UNSURE)
        return scores * np.where(unsure, _UNSURE, 1)

    def _add(
        self, kind: str, images: Ints, objects: Ints, labels: Ints, corners: Floats, scores: Floats
    ) -> None:
        kinds = np.full(len(images), KINDS.index(kind))
        self.doubts.append(Doubts(kinds, images, objects, labels, corners, scores))


def odd_images(pictures: Array, images: Ints, groups: Ints) -> Doubts:
    """Rank the `images`, whose features are the rows of `pictures`, by their distance to others.

    The distance is to a neighbour some way down the list, so that a few odd pictures of one sort do
    not vouch for each other.
    """
    scores = np.zeros(len(images))
    if len(np.unique(groups[images])) >= 2 * FEWEST_PICTURES:
        known = sample_of(np.arange(len(images)), 4000)
        references, rank = unit(pictures[known].astype(np.float32)), min(len(known) // 8, 20)
        distances = np.zeros(len(images))
        for part in slices(len(images), 2048):
            gaps = 1 - unit(pictures[part].astype(np.float32)) @ references.T
            gaps[groups[images[part], None] == groups[images[known]]] = 1
            distances[part] = np.partition(gaps, rank, axis=1)[:, rank]
        usual = np.median(distances)
        spread = 1.5 * np.median(np.abs(distances - usual))
        # A fixed camera's pictures are so alike that a hand in one would lie many spreads away.
        limit = max(usual + 5 * spread, 2 * usual, 0.2)
        scores = distances**4 / (distances**4 + limit**4)
    nothing, kinds = np.full(len(images), NO_ROW), np.full(len(images), KINDS.index(ODD_IMAGE))
    return Doubts(kinds, images, nothing, nothing, np.full((len(images), 4), np.nan), scores)


class _DetectorView(NamedTuple):
    """What the detector saw at each of N boxes."""

    detection: Ints  # the best one that is no other label's, or NO_ROW
    confidence: Floats  # of that one
    iou: Floats  # with that one
    support: Floats  # how well any detection bears the box out as it is


def _detector_view(found: Detections, owners: Ints, claims: Boxes, labels: Ints) -> _DetectorView:
    """`labels` (N,) says for which label each of the `claims` stands, or NO_ROW."""
    pairs, count = overlapping(found, *claims), len(labels)
    claim, detection, iou = pairs.prediction, pairs.object, pairs.iou
    confidence = found.confidence[detection]
    support = highest(confidence * ramp(iou, ON_IT, _CLOSE), claim, count)
    free = np.flatnonzero((owners[detection] == NO_ROW) | (owners[detection] == labels[claim]))
    best = free[best_of_each((confidence * np.sqrt(iou))[free], claim[free])]
    view = _DetectorView(np.full(count, NO_ROW), np.zeros(count), np.zeros(count), support)
    for column, values in zip(view, (detection, confidence, iou), strict=False):
        column[claim[best]] = values[best]
    return view


def _owners(found: Detections, labels: Boxes) -> Ints:
    """(P,) the position of the label that each detection lies on, or NO_ROW."""
    pairs = overlapping(labels, found.image_of, found.boxes)
    pairs = pairs.take(pairs.iou >= ON_IT)
    pairs = pairs.take(best_of_each(pairs.iou, pairs.prediction))
    owners = np.full(len(found.boxes), NO_ROW)
    owners[pairs.prediction] = pairs.object
    return owners


def _objectness(opinions: Opinions) -> tuple[Floats, Floats]:
    """How much each crop is like an object of any class."""
    return (
        np.maximum(opinions.support, opinions.rival_support),
        np.maximum(opinions.likeness, opinions.rival_likeness),
    )


def _is_tiny(claims: Boxes) -> Bools:
    return boxes.areas(claims.boxes) < TINY_SIDE**2


def _rng() -> np.random.Generator:
    """A stream apart from that of `sample_of`, and the same each time."""
    return np.random.default_rng(1)
