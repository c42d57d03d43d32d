"""The Diff page's state in the address."""

from __future__ import annotations

from inspector.app.state.view import Choice, Number, Phrase, Switch, View


class DiffView(View):
    # The earlier version's path. Without one, the dataset is compared with its unedited self.
    earlier = Phrase(resets=["diff_kind", "diff_class", "diff_case"])
    fixes = Switch("preview_fixes", resets=["diff_kind", "diff_class", "diff_case"])
    without_options = Switch("earlier_plain", resets=["diff_kind", "diff_class", "diff_case"])
    kind = Choice("diff_kind", resets=["diff_case"])
    label = Phrase("diff_class", resets=["diff_case"])
    case = Number("diff_case")
