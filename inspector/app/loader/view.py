"""The Loader page's state in the address. Which batch is shown is in the session's `place`."""

from __future__ import annotations

from inspector.app.state.view import Choice, Number, View


class LoaderView(View):
    global_step = Number(resets=["batch_page"])  # if set, it decides the epoch and the step
    page = Number("batch_page", low=1)
    panel = Choice("about", values=["Arrays", "Samples", "Speed", "Python"])
    workers = Choice(values=["2", "0", "1", "4", "8", "16"])
