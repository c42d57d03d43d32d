"""The Coverage page's state in the address."""

from __future__ import annotations

from inspector.app.state.view import Choice, Number, Phrases, View
from inspector.pipeline.recipe.recipe import MAX_EPOCHS

_OF_A_PICK = "pick", "coverage_page"


class CoverageView(View):
    epochs = Number(low=1, high=MAX_EPOCHS, resets=["coverage_page"])  # None means the recipe's
    judge = Choice(resets=_OF_A_PICK)  # the encoder whose fates are shown
    tab = Choice(resets=[*_OF_A_PICK, "judge"])
    pick = Phrases(resets=["coverage_page"])  # which objects are shown as crops
    page = Number("coverage_page", low=1)
    by = Choice(resets=_OF_A_PICK)
    measure = Choice(resets=_OF_A_PICK)
    gesture = Choice(values=["Click", "Drag a box"])  # Streamlit's charts allow only one
    versus = Phrases(resets=["moved", "coverage_page"])
    versus_edits = Phrases()
    rival = Choice(resets=["moved", "coverage_page"])
    moved = Choice(values=["won", "lost"], resets=["coverage_page"])
    fitted = Choice()  # the encoder whose anchors are fitted
