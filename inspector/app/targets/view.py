"""What the Targets page shows."""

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
    pixel = Phrase()  # "x.y", and then perhaps one location there
    under = Phrase()  # another recipe to show the sample under, as `packed_with_name` gives it
