"""The Browse page's state in the address."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import msgspec

from inspector.app.state.view import Choice, Number, Phrase, Phrases, Switch, View
from inspector.curation.selection import Filters

FILTERS = {field.name: field.encode_name for field in msgspec.structs.fields(Filters)}

_LISTS = {field.name for field in msgspec.structs.fields(Filters) if field.default == ()}


class BrowseView(View):
    """Browse's view. The address also has a parameter for each field of `Filters`."""

    show = Choice(values=["images", "objects"], resets=["page", "like", "lasso"])
    sort = Choice(resets=["page"])
    page = Number(low=1)
    mode = Choice("view", values=["gallery", "image"])
    among = Phrase(resets=["page"])  # which page's objects are shown; see `results.PICKS`
    like = Number(resets=["page", "like_count"])  # the unedited row whose neighbours are shown
    like_count = Number(low=1, high=100_000, resets=["page"])
    on_map = Switch("map", resets=["page", "lasso"])
    colour = Choice(values=["class", "split", "suspicion"])
    lasso = Phrase(resets=["page"])  # corners on the map, as in "10-20_300-20_150-400"

    @classmethod
    def names(cls) -> list[str]:
        return [*super().names(), *FILTERS.values()]

    @property
    def of_objects(self) -> bool:
        return self.show.value == "objects"

    @property
    def filters(self) -> Filters:
        known: dict[str, Any] = {}
        for name, key in FILTERS.items():
            if values := self.session.extras.get(key):
                given = {key: values if name in _LISTS else values[-1]}
                with suppress(msgspec.ValidationError):
                    known[name] = getattr(msgspec.convert(given, Filters, strict=False), name)
        return Filters(**known)

    def set_filter(self, name: str, value: object) -> None:
        """Set one field of `Filters`. An empty value removes that filter."""
        values = (
            value if isinstance(value, list | tuple) else [] if value in (None, "") else [value]
        )
        written = [
            str(one).removesuffix(".0") if isinstance(one, float) else str(one) for one in values
        ]
        Phrases(FILTERS[name], resets=["page"], extras=self.session.extras).set(written)

    def set_filters(self, filters: Filters) -> None:
        """Replace all the filters with these."""
        for narrowing in self.among, self.like, self.lasso:
            narrowing.set(None)
        for name in FILTERS:
            self.set_filter(name, getattr(filters, name))
