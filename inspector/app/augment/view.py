"""The Augment page's state in the address."""

from __future__ import annotations

from inspector.app.state.view import Choice, Number, View
from inspector.recipe_coverage.samples.effect import CHANGES, SIZE_BARS


class AugmentView(View):
    look = Choice(values=["Result", "Compare", "Stages", "Draws", "Dataset"])
    stage = Choice()
    change = Choice(values=CHANGES)
    # These two name the bar of the size chart whose objects Browse shows.
    when = Choice(values=["before", "after"])
    bar = Number(high=SIZE_BARS - 1)
