"""The Health page's state in the address."""

from __future__ import annotations

from inspector.app.state.view import Choice, Number, Switch, View


class HealthView(View):
    labels_only = Switch(resets=["health_page"])  # Browse's filter by finding uses it too
    kind = Choice(resets=["health_page", "health_case"])
    reviewing = Switch("review", resets=["health_case"])
    case = Number("health_case")
    page = Number("health_page", low=1)
