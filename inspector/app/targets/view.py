"""The Targets page's state in the address."""

from __future__ import annotations

from inspector.app.state.view import Choice, Phrase, Switch, View


class TargetsView(View):
    encoder = Choice()
    level = Choice()
    overlay = Choice()
    array = Choice()
    channel = Choice()
    sampled = Switch()
    faithful = Switch()
    panel = Choice(values=["Objects", "Pixel", "Parameters"])
    pixel = Phrase()  # "x.y", perhaps followed by one location there
    under = Phrase()  # a recipe in place of the session's, from `packed_with_name`
