"""Choosing the known mistakes that explain misplaced labels, with one fault for each."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from inspector.loader_audit.codes import Fault, share_of
from inspector.loader_audit.faults.misplaced import MOST_OBJECTS, Misplaced
from inspector.loader_audit.faults.mistakes import CAUSES, OF_BOXES, Cause
from inspector.structures import boxes

_NEARLY_AS_MANY = 0.75  # of the samples that the best cause explains, for an earlier one to win
_FEWEST_OFF, _CHANCE_SHARE = 3, 0.08  # samples; fewer seem off in sound loaders that blend
_MOST_SAMPLES = 24  # in which causes are sought


def name_causes(misfits: Sequence[Misplaced], judged: int, noun: str) -> list[Fault]:
    """One fault for each cause. None, if so few of `judged` samples are off that chance will do.

    `noun` is "boxes", "masks" or "keypoints".
    """
    if not misfits:
        return []
    tried = sorted(misfits, key=lambda misfit: -min(len(misfit.labels), 6))[:_MOST_SAMPLES]
    causes = [cause for cause in CAUSES if noun == "boxes" or cause not in OF_BOXES]
    guesses = {cause: {misfit: cause.guess(misfit) for misfit in tried} for cause in causes}
    explained = {
        cause: {
            misfit
            for misfit, guess in by_misfit.items()
            if 2 * guess.fitted.sum() > (~misfit.nearly_right).sum()
        }
        for cause, by_misfit in guesses.items()
    }
    chosen: list[Cause] = []
    left = set(tried)
    while most := max(len(explained[cause] & left) for cause in causes):
        # The list goes from the most particular cause to the most general.
        cause = next(
            cause for cause in causes if len(explained[cause] & left) >= _NEARLY_AS_MANY * most
        )
        found = explained[cause] & left
        if 4 * len(found) < len(tried) or (chosen and (cause.fitted or len(found) < 3)):
            break
        chosen.append(cause)
        left -= found
    is_common = (
        len(misfits) >= max(_FEWEST_OFF, _CHANCE_SHARE * judged) or 2 * len(misfits) >= judged
    )
    if not chosen:
        sentence = f"the {noun} do not lie on their objects, and no usual mistake explains it"
        return [_fault(f"misaligned-{noun}", sentence, misfits, judged)] if is_common else []
    labels = sum(guesses[chosen[0]][misfit].fitted.sum() for misfit in explained[chosen[0]])
    is_sure = labels >= (6 if chosen[0].fitted else 3 if len(explained[chosen[0]]) == 1 else 2)
    if not is_common and not is_sure:
        return []
    faults, rest = [], list(misfits)
    for cause in reversed(chosen):  # the first takes all that the others leave
        claimed = [m for m in rest if cause is chosen[0] or cause.guess(m).fitted.mean() > 0.5]
        claimed = [m for m in claimed if cause is chosen[0] or m not in explained[chosen[0]]]
        rest = [misfit for misfit in rest if misfit not in claimed]
        examples = [misfit for misfit in claimed if misfit in explained[cause]]
        if examples:
            example = max(examples, key=lambda m: _clarity(m) * guesses[cause][m].fitted.mean())
            sentence = cause.sentence.format(noun, guesses[cause][example].detail)
            faults.append(
                _fault(cause.code or f"misaligned-{noun}", sentence, claimed, judged, example)
            )
    return faults[::-1]


def _fault(
    code: str,
    sentence: str,
    misfits: Sequence[Misplaced],
    judged: int,
    example: Misplaced | None = None,
) -> Fault:
    return Fault(
        code,
        f"In {share_of(len(misfits), judged)} {sentence}.",
        {m.placed.number: _clarity(m) + 100 * (m is example) for m in misfits},
        {m.placed.number: m.placed.largest(m.lost) for m in misfits},
    )


def _clarity(misfit: Misplaced) -> float:
    """A few large objects, far from their labels, make the best example."""
    size = misfit.placed.size
    lost = boxes.clip(misfit.ways[0, misfit.lost], size)[:MOST_OBJECTS]
    apart = 1 - boxes.iou(lost[:, None], misfit.largest).max(axis=1, initial=0)
    shares = np.sqrt(boxes.areas(lost) / size.prod()).clip(0, 0.3)
    return float(np.sort(apart * shares)[-3:].sum() / (1 + len(lost) / 20))
