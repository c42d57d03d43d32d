"""What `embed` gives: suspects, how far to trust them, and neighbours."""

from __future__ import annotations

import re
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from inspector.checks.finding import not_approved, nullable
from inspector.common.arguments import whole
from inspector.common.errors import InspectorError
from inspector.common.text import counted
from inspector.datasets import Dataset
from inspector.datasets.schema import NO_ROW
from inspector.embeddings import suspects
from inspector.embeddings.calibration import Trust
from inspector.embeddings.projection import project
from inspector.embeddings.suspects import KINDS
from inspector.embeddings.vectors import similarities
from inspector.evaluation.suspects import (
    BAD_BOX,
    MISSING,
    SPURIOUS,
    WRONG_CLASS,
    suspect_table,
    with_codes,
)
from inspector.structures import boxes
from inspector.structures.arrays import Array, Bools, Floats, Ints

_PLACE = re.compile(rf"{MISSING} (-?\d+),(-?\d+)")  # in the code that `with_codes` gives
_TRIALS = {  # what was looked for, and how the errors were planted
    WRONG_CLASS: ("Wrong classes", "given another class"),
    MISSING: ("Missing labels", "hidden"),
    SPURIOUS: ("Boxes on nothing", "put on nothing"),
    BAD_BOX: ("Loose or shifted boxes", "moved"),
}


class Analysis(NamedTuple):
    """What is stored of an analysis. The first six are the columns of `suspects.Doubts`."""

    kind: Ints
    image: Ints
    object: Ints
    label: Ints
    box: Floats
    score: Floats
    object_vectors: Array  # (N, K) of length 1, or zeros for an object that was not embedded
    image_vectors: Array  # (I, K) the same
    missing_vectors: Array  # (M, K) of the missing labels among the suspects, in their order
    readable: Bools  # (I,)
    trust: Ints  # (kinds, 2) the errors that were planted, and those that were found
    confused: Ints  # (P, 4) as `LabelAudit.confused_classes` gives them
    unsure: Ints  # () how many objects are too small, or of too rare a class, to be judged
    # (N, 2) and (I, 2). Only the samples come with their maps, since they need no extra.
    object_map: Floats = np.zeros((0, 2))
    image_map: Floats = np.zeros((0, 2))


class Embeddings:
    """A dataset as a pretrained network sees it. `embed` makes one."""

    def __init__(self, data: Dataset, analysis: Analysis) -> None:
        self.data, self.analysis = data, analysis

    def __repr__(self) -> str:
        return f"<Embeddings of {self.data!r}: {counted(len(self.suspects), 'suspect')}>"

    @property
    def suspects(self) -> pd.DataFrame:
        """The labels in doubt, likeliest first: kind, image, object, label, x1, y1, x2, y2, score.

        The label and the box are what is proposed. Those that an edit calls fine are left out.
        """
        return without_approved(self.data, self.all_suspects)

    @cached_property
    def all_suspects(self) -> pd.DataFrame:
        """The table of `suspects`, with a row for each row of the analysis."""
        analysis = self.analysis
        labels = pd.Series([*self.data.class_names, None], dtype=str).iloc[analysis.label]
        kinds = pd.Categorical(np.array(KINDS)[analysis.kind], KINDS)
        subjects = analysis.image, analysis.object
        return suspect_table(
            kinds, *subjects, labels.reset_index(drop=True), analysis.box, analysis.score
        )

    @property
    def trust(self) -> pd.DataFrame:
        """A row for each kind of error that was planted: kind, planted, found, trusted."""
        trials = {kind: Trust(*self.analysis.trust[KINDS.index(kind)].tolist()) for kind in _TRIALS}
        rows = [(kind, *trial, trial.is_enough) for kind, trial in trials.items() if trial.planted]
        return pd.DataFrame(rows, columns=["kind", "planted", "found", "trusted"])

    @property
    def notes(self) -> list[str]:
        """Sentences on how far the suspects can be trusted, and on what could not be judged."""
        notes = []
        for kind, planted, found, trusted in self.trust.itertuples(index=False):
            title, how = _TRIALS[kind]
            trial = f"of {counted(planted, 'label')} {how} as a test, {found:,} were found"
            hidden = "" if trusted else " That is too few, so its guesses are hidden."
            notes.append(f"{title}: {trial}.{hidden}")
        if not notes and suspects.has_upright_boxes(self.data):
            notes.append(
                f"The labels were not judged. That takes {suspects.FEWEST_OBJECTS} objects on"
                f" {suspects.FEWEST_PICTURES} pictures that are not copies of each other."
            )
        elif not suspects.has_upright_boxes(self.data):
            notes.append(
                "Missing labels and bad boxes were not looked for, as that takes objects in upright"
                " boxes."
            )
        if unsure := int(self.analysis.unsure):
            notes.append(
                f"Guesses on {counted(unsure, 'object')} are hidden: under {suspects.TINY_SIDE} px,"
                f" or with fewer than {suspects.FEWEST_EXAMPLES} others of the class to compare,"
                " there is too little to go by."
            )
        if unread := int((~self.analysis.readable).sum()):
            notes.append(f"{counted(unread, 'image')} could not be read.")
        return notes

    def similar(
        self, *, object: int | None = None, image: int | None = None, count: int = 20
    ) -> pd.DataFrame:
        """The objects or images that look most like one: image, object, similarity.

        Args:
            object: A row of `data.objects`, to find objects like it.
            image: A row of `data.images`, to find images like it. Give this or `object`.
            count: How many to give at most. The one that was asked about is not among them.

        Example:
            found.similar(object=7, count=20)
        """
        if (object is None) == (image is None):
            raise InspectorError("similar takes either `object` or `image`")
        name, given = ("image", image) if object is None else ("object", object)
        vectors = self.vectors(object is not None)
        row = whole(name, given, 0, len(vectors) - 1)
        if not vectors[row].any():
            raise InspectorError(f"{name} {row} has no features, as its picture cannot be read")
        others = np.arange(len(vectors)) != row
        rows, cosines = nearest(vectors, vectors[row], whole("count", count, 0, 2**31), others)
        objects = np.full(len(rows), NO_ROW) if object is None else rows
        images = rows if object is None else self.data.image_of[rows]
        return pd.DataFrame({"image": images, "object": nullable(objects), "similarity": cosines})

    def vectors(self, of_objects: bool) -> Array:
        """(N, K) or (I, K) unit vectors. One that could not be embedded is all zeros."""
        return self.analysis.object_vectors if of_objects else self.analysis.image_vectors

    def suspect_vector(self, position: int) -> Array:
        """(K,) the vector of the object or the missing label in this row of `all_suspects`."""
        analysis = self.analysis
        if analysis.object[position] != NO_ROW:
            return np.asarray(analysis.object_vectors[analysis.object[position]])
        earlier = np.count_nonzero(analysis.kind[:position] == KINDS.index(MISSING))
        return np.asarray(analysis.missing_vectors[earlier])

    def map(self, of_objects: bool) -> Floats:
        """(N, 2) or (I, 2) places at which like things lie together, or NaN for the unread."""
        stored = self.analysis.object_map if of_objects else self.analysis.image_map
        return stored if len(stored) else project(self.vectors(of_objects))


def nearest(vectors: Array, query: Array, count: int, among: Bools) -> tuple[Ints, Floats]:
    """The rows of (N, K) `vectors` that are most like `query`, and their cosines.

    Only those of the (N,) mask `among` are considered.
    """
    cosines = similarities(vectors, query)
    rows = np.flatnonzero(among & (cosines != 0))  # exactly 0 for what was not embedded
    rows = rows[np.argsort(-cosines[rows], kind="stable")[:count]]
    return rows, cosines[rows].astype(float)


def without_approved(data: Dataset, table: pd.DataFrame) -> pd.DataFrame:
    """The suspects that no edit calls fine.

    A missing label is known by its place, which another run may put a few pixels away.
    """
    table = not_approved(data, with_codes(table)).drop(columns="code")
    approved, kept = data.tables.approved, np.ones(len(table), bool)
    corners = table[["x1", "y1", "x2", "y2"]].to_numpy()
    is_missing, images = (table["kind"] == MISSING).to_numpy(), table["image"].to_numpy()
    for code, image in zip(
        approved["code"].to_pylist(), approved["image"].to_pylist(), strict=True
    ):
        if place := _PLACE.fullmatch(code):
            offsets = np.abs(corners[:, :2] - np.array(place.groups(), float))
            is_near = (offsets < boxes.sides(corners) / 3).all(axis=1)
            kept &= ~(is_missing & (images == image) & is_near)
    return table[kept].reset_index(drop=True)
