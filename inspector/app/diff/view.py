"""What the Diff page shows."""

from __future__ import annotations

from inspector.app.state.view import Choice, Number, Phrase, View


class DiffView(View):
    earlier = Phrase(resets=["diff_kind", "diff_class", "diff_case"])  # else the unedited dataset
    kind = Choice("diff_kind", resets=["diff_case"])
    label = Phrase("diff_class", resets=["diff_case"])
    case = Number("diff_case")
