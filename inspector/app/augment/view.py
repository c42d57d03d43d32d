"""What the Augment page shows."""

from __future__ import annotations

from inspector.app.state.view import Choice, Number, View
from inspector.recipe_coverage.samples.effect import CHANGES, SIZE_BARS


class AugmentView(View):
    look = Choice(values=["Result", "Compare", "Stages", "Draws", "Dataset"])
    stage = Choice()
    change = Choice(values=CHANGES)
    # A bar of the chart of sizes, whose objects Browse may show
    when = Choice(values=["before", "after"])
    bar = Number(high=SIZE_BARS - 1)
