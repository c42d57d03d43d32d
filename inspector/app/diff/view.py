"""What the Diff page shows."""

from __future__ import annotations

from inspector.app.state.view import Choice, Number, Phrase, Switch, View


class DiffView(View):
    earlier = Phrase(resets=["diff_kind", "diff_class", "diff_case"])  # else the unedited dataset
    fixes = Switch("preview_fixes", resets=["diff_kind", "diff_class", "diff_case"])
    without_options = Switch("earlier_plain", resets=["diff_kind", "diff_class", "diff_case"])
    kind = Choice("diff_kind", resets=["diff_case"])
    label = Phrase("diff_class", resets=["diff_case"])
    case = Number("diff_case")
