"""The Overview page's state in the address."""

from __future__ import annotations

from inspector.app.state.view import Choice, Number, Phrase, Switch, View


class OverviewView(View):
    search = Phrase("class_search", resets=["class_page"])
    by_split = Switch(resets=["by_source"])
    by_source = Switch(resets=["by_split"])
    log_scale = Switch()
    form = Choice("classes_as", values=["Chart", "Table"])
    problem = Phrase()  # the code of the problem whose objects Browse shows
    page = Number("class_page", low=1)
