"""Chooses the known mistakes that explain misplaced labels, and reports a fault for each."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from inspector.loader_audit.codes import Fault, share_of
from inspector.loader_audit.faults.misplaced import MAX_TRIED_OBJECTS, Misplaced
from inspector.loader_audit.faults.mistakes import CAUSES, OF_BOXES, Cause
from inspector.structures import boxes

# An earlier cause wins if it explains this share of what the best one explains.
_NEARLY_AS_MANY = 0.75
# A sound loader that blends images has fewer misaligned samples than this.
_MIN_MISPLACED, _CHANCE_SHARE = 3, 0.08
_MAX_SAMPLES = 24  # causes are tried on this many samples, to bound the time
_MIN_FOR_ANOTHER = 3  # samples that each cause after the first must explain
# A rare mistake is reported only if it explains this many labels: the most if it has free
# parameters, and more in a single sample than across several.
_SURE_IF_FITTED, _SURE_IN_ONE, _SURE_IN_SEVERAL = 6, 3, 2


def name_causes(misplaced: Sequence[Misplaced], judged: int, noun: str) -> list[Fault]:
    """Return a fault for each mistake that explains some of the `misplaced` samples.

    `judged` is the number of samples that were compared. If so few are misplaced that chance
    explains them, the list is empty. `noun` is "boxes", "masks" or "keypoints".
    """
    if not misplaced:
        return []
    tried = sorted(misplaced, key=lambda sample: -min(len(sample.labels), 6))[:_MAX_SAMPLES]
    causes = [cause for cause in CAUSES if noun == "boxes" or cause not in OF_BOXES]
    guesses = {cause: {sample: cause.guess(sample) for sample in tried} for cause in causes}
    explained = {
        cause: {
            sample
            for sample, guess in by_sample.items()
            if 2 * guess.fitted.sum() > (~sample.nearly_right).sum()
        }
        for cause, by_sample in guesses.items()
    }
    chosen: list[Cause] = []
    left = set(tried)
    while most := max(len(explained[cause] & left) for cause in causes):
        # `CAUSES` runs from the most specific cause to the most general, so take the first.
        cause = next(
            cause for cause in causes if len(explained[cause] & left) >= _NEARLY_AS_MANY * most
        )
        found = explained[cause] & left
        if 4 * len(found) < len(tried) or (
            chosen and (cause.fitted or len(found) < _MIN_FOR_ANOTHER)
        ):
            break
        chosen.append(cause)
        left -= found
    is_common = (
        len(misplaced) >= max(_MIN_MISPLACED, _CHANCE_SHARE * judged)
        or 2 * len(misplaced) >= judged
    )
    if not chosen:
        sentence = f"the {noun} do not lie on their objects, and no usual mistake explains it"
        return [_fault(f"misaligned-{noun}", sentence, misplaced, judged)] if is_common else []
    labels = sum(guesses[chosen[0]][sample].fitted.sum() for sample in explained[chosen[0]])
    needed = _SURE_IN_ONE if len(explained[chosen[0]]) == 1 else _SURE_IN_SEVERAL
    is_sure = labels >= (_SURE_IF_FITTED if chosen[0].fitted else needed)
    if not is_common and not is_sure:
        return []
    faults, rest = [], list(misplaced)
    for cause in reversed(chosen):  # the first cause takes every sample that the others leave
        claimed = [m for m in rest if cause is chosen[0] or cause.guess(m).fitted.mean() > 0.5]
        claimed = [m for m in claimed if cause is chosen[0] or m not in explained[chosen[0]]]
        rest = [sample for sample in rest if sample not in claimed]
        examples = [sample for sample in claimed if sample in explained[cause]]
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
    misplaced: Sequence[Misplaced],
    judged: int,
    example: Misplaced | None = None,
) -> Fault:
    return Fault(
        code,
        f"In {share_of(len(misplaced), judged)} {sentence}.",
        {m.placed.number: _clarity(m) + 100 * (m is example) for m in misplaced},
        {m.placed.number: m.placed.largest(m.lost) for m in misplaced},
    )


def _clarity(sample: Misplaced) -> float:
    """Rate a sample as an example. A few large objects far from their labels rate highest."""
    size = sample.placed.size
    lost = boxes.clip(sample.variants[0, sample.lost], size)[:MAX_TRIED_OBJECTS]
    apart = 1 - boxes.iou(lost[:, None], sample.largest).max(axis=1, initial=0)
    shares = np.sqrt(boxes.areas(lost) / size.prod()).clip(0, 0.3)
    return float(np.sort(apart * shares)[-3:].sum() / (1 + len(lost) / 20))
