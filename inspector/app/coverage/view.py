"""What the Coverage page shows."""

from __future__ import annotations

from inspector.app.state.view import Choice, Number, Phrases, View
from inspector.pipeline.recipe.recipe import MAX_EPOCHS

_OF_A_PICK = "pick", "coverage_page"


class CoverageView(View):
    epochs = Number(low=1, high=MAX_EPOCHS, resets=["coverage_page"])  # else the recipe's
    judge = Choice(resets=_OF_A_PICK)  # the encoder
    tab = Choice(resets=[*_OF_A_PICK, "judge"])
    pick = Phrases(resets=["coverage_page"])  # which objects stand beside the list or chart
    page = Number("coverage_page", low=1)
    by = Choice(resets=_OF_A_PICK)
    measure = Choice(resets=_OF_A_PICK)
    gesture = Choice(values=["Click", "Drag a box"])  # Streamlit's charts take one or the other
    versus = Phrases(resets=["moved", "coverage_page"])
    versus_edits = Phrases()
    rival = Choice(resets=["moved", "coverage_page"])
    moved = Choice(values=["won", "lost"], resets=["coverage_page"])
    fitted = Choice()  # the encoder whose anchors are fitted
