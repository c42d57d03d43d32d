"""Checks that served keypoints lie on their joints, and that left and right fit the picture."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from inspector.loader_audit.codes import Fault, share_of
from inspector.loader_audit.faults.causes import name_causes
from inspector.loader_audit.faults.misplaced import Misplaced
from inspector.loader_audit.matching.expected import extent
from inspector.loader_audit.matching.pairing import NONE, Placed
from inspector.registration.alignment import look_up
from inspector.structures import affine
from inspector.structures.arrays import Bools, Floats, Ints

_EDGE = 1.5  # px; a point this near the edge may have been clipped to it
_OWNER_SHARE = 0.7  # a pose belongs to an object if more than this share of its points lie on it
_CHANCE_SHARE = 0.15  # share of the poses that may seem swapped by chance, as in profile
_MIN_POINTS = 3  # fewer points say too little about a pose


@dataclass(frozen=True)
class PoseFit:
    """How a sample's P served poses of K points fit its N true objects of L points."""

    placed: Placed
    served: Floats  # (P, K, 3)
    true: Floats  # (N, L, 3) the true points, moved onto the sample
    seen: Bools  # (N, L) true points that are labelled and surely in view
    judged: Bools  # (P, K) served points that are labelled and lie on a known part of the picture
    on_joint: Bools  # (P, K) served points that lie on some true point
    found: Bools  # (N, L) true points on which some served point lies
    owner: Ints  # (P,) the object that most of a pose's points lie on, or NONE

    def is_mirrored(self, object: int) -> bool:
        part = self.placed.parts[self.placed.truth.part[object]]
        return bool(np.linalg.det(part.alignment.matrix) < 0)

    def partners(self, object: int) -> list[int]:
        """The index that each of an object's points takes in a mirror, or [] if unknown."""
        data = self.placed.data
        skeleton = data.skeletons.get(
            data.class_names[data.classes[self.placed.truth.rows[object]]]
        )
        return list(skeleton.mirror or ()) if skeleton else []

    def expected_pose(self, object: int) -> Floats:
        """(K, 3) an object's pose as a correct loader would serve it."""
        partners = self.partners(object) if self.is_mirrored(object) else []
        pose: Floats = self.true[object, partners or slice(None)]
        return pose

    def gaps(self) -> Floats:
        """(G, 4) for each point that is off its joint: its x, y and then the joint's x, y."""
        gaps = [np.empty((0, 4))]
        for pose, object in zip(self.served, self.owner.tolist(), strict=True):
            if object != NONE and len(right := self.expected_pose(object)) == len(pose):
                apart = np.abs(pose - right)[:, :2].max(axis=1) > self.placed.truth.slack[object]
                labelled = (pose[:, 2] > 0) & (right[:, 2] > 0)
                gaps.append(np.hstack([pose[:, :2], right[:, :2]])[apart & labelled])
        return np.concatenate(gaps)

    @property
    def lost(self) -> Bools:
        """(N,) marks the objects for which most visible points were not served."""
        lost: Bools = 2 * (self.seen & ~self.found).sum(axis=1) > self.seen.sum(axis=1)
        return lost

    @property
    def is_misaligned(self) -> bool:
        off = (self.judged & ~self.on_joint).sum()
        lacking = (self.seen & ~self.found)[~self.placed.optional | self.found.any(axis=1)]
        enough = min(_MIN_POINTS, self.true.shape[1])
        is_most = 2 * off > self.judged.sum() and self.lost.any()
        return bool(off >= enough and is_most and (lacking.sum() >= enough or not self.found.any()))


def fit_poses(placed: Placed) -> PoseFit | None:
    served, truth, size = placed.served.keypoints, placed.truth, placed.size
    if served is None or not placed.data.max_keypoints or not len(truth):
        return None
    true = placed.data.keypoints_of(truth.rows).astype(float)
    seen = true[..., 2] > 0
    for position, part in enumerate(placed.parts):
        in_part = truth.part == position
        moved = affine.move_points(part.alignment.matrix, true[in_part, :, :2].reshape(-1, 2))
        true[in_part, :, :2] = moved.reshape(-1, true.shape[1], 2)
        seen[in_part] &= look_up(part.alignment.certain, true[in_part, :, :2], size)
    # Loaders move a point that leaves the picture to its edge, or leave it outside.
    inside = ((served[..., :2] > _EDGE) & (served[..., :2] < size - _EDGE)).all(axis=2)
    judged = (served[..., 2] > 0) & inside & look_up(placed.located.known, served[..., :2], size)
    on_joint, found = np.zeros(judged.shape, bool), np.zeros(seen.shape, bool)
    owner = np.full(len(served), NONE)
    for at, pose in enumerate(served):
        apart = np.abs(pose[:, None, None, :2] - true[..., :2]).max(axis=3)
        close = (apart <= truth.slack[:, None]) & (pose[:, 2] > 0)[:, None, None]
        on_joint[at] = close.any(axis=(1, 2))
        found |= close.any(axis=0)
        votes = (close & (true[..., 2] > 0)).any(axis=2)[judged[at]].sum(axis=0)
        if votes.max() > _OWNER_SHARE * judged[at].sum() and (votes == votes.max()).sum() == 1:
            owner[at] = votes.argmax()
    return PoseFit(placed, served, true, seen, judged, on_joint, found, owner)


def keypoint_faults(fits: Sequence[PoseFit]) -> list[Fault]:
    fits = [fit for fit in fits if fit.seen.any()]
    misplaced = [_as_misplaced(fit) for fit in fits if fit.is_misaligned]
    faults = name_causes(misplaced, len(fits), "keypoints")
    disordered = {fit.placed.number: 1.0 for fit in fits if _are_out_of_order(fit)}
    if len(disordered) >= 2 and not faults:
        message = (
            f"In {share_of(len(disordered), len(fits))} the keypoints are another object's than"
            " the box in their row. Whatever drops or sorts a box has to do the same to them."
        )
        faults.append(Fault("misaligned-keypoints", message, disordered))
    return faults + _side_faults([fit for fit in fits if not fit.is_misaligned])


def _as_misplaced(fit: PoseFit) -> Misplaced:
    """Describe misplaced poses by the boxes around their points, so that causes can be tried."""

    def around(poses: Floats) -> Floats:
        return np.array([extent(pose[pose[:, 2] > 0, :2]) for pose in poses]).reshape(-1, 4)

    source = fit.placed.data.keypoints_of(fit.placed.truth.rows).astype(float)
    in_view = np.dstack([fit.true[..., :2], fit.seen])
    variants = np.nan_to_num([around(fit.true), around(in_view)])
    wrong = (fit.judged & ~fit.on_joint).any(axis=1) & (fit.owner == NONE)
    labels = around(fit.served[wrong if wrong.any() else fit.judged.any(axis=1)])
    return Misplaced(fit.placed, labels, variants, np.nan_to_num(around(source)), fit.lost)


def _are_out_of_order(fit: PoseFit) -> bool:
    placed = fit.placed
    if len(fit.served) != len(placed.boxes) or placed.is_misaligned:
        return False
    box, object, _ = placed.fits
    sure = (fit.owner != NONE) & (fit.judged.sum(axis=1) >= _MIN_POINTS) & ~placed.stray
    return any(fit.owner[at] not in object[box == at] for at in np.flatnonzero(sure))


def _side_faults(fits: Sequence[PoseFit]) -> list[Fault]:
    """Find poses with left and right confused.

    In a mirror, a left hand becomes a right hand, so paired points have to change places.
    """
    tallies: dict[bool, list[tuple[Placed, int, int, int]]] = {True: [], False: []}
    for fit in fits:
        placed, truth = fit.placed, fit.placed.truth
        for pose, at in zip(fit.served, fit.owner.tolist(), strict=True):
            if at == NONE or len(partners := fit.partners(at)) != len(pose):
                continue
            true = fit.true[at, : len(pose)]
            same, swapped = (
                (np.abs(pose - joints)[:, :2].max(axis=1) <= truth.slack[at]) & (joints[:, 2] > 0)
                for joints in (true, true[partners])
            )
            is_mirrored = fit.is_mirrored(at)
            right, wrong = (swapped, same) if is_mirrored else (same, swapped)
            counts = int((wrong & ~right).sum()), int((right & ~wrong).sum())
            if sum(counts):
                tallies[is_mirrored].append((placed, int(truth.rows[at]), *counts))
    faults = []
    for is_mirrored, poses in tallies.items():
        bad = [(placed, row, wrong) for placed, row, wrong, _ in poses if wrong >= 2]
        if len(bad) < min(2, len(poses)) or not bad or len(bad) < _CHANCE_SHARE * len(poses):
            continue
        bad.sort(key=lambda pose: pose[2])
        shown = {placed.number: float(wrong) for placed, _, wrong in bad}
        judged = len({pose[0] for pose in poses})
        if is_mirrored:
            sentence = "left keypoints are still labelled left. Swap each pair after a flip"
        else:
            sentence = "left and right keypoints are swapped. Swap them only after a flip"
        kind = "mirrored sample" if is_mirrored else "unmirrored sample"
        message = f"In {share_of(len(shown), judged, kind)} {sentence}."
        rows = {placed.number: row for placed, row, _ in bad}
        faults.append(Fault("unswapped-keypoints", message, shown, rows))
    return faults
