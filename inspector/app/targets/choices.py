"""Works out what the Targets page has been asked to show, for its picture and its panels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from inspector.app.state import caches
from inspector.app.state.history import unpacked_with_name
from inspector.app.state.session import Session
from inspector.app.targets.view import TargetsView
from inspector.components.encoder import Location
from inspector.pipeline import Recipe, Trace
from inspector.visualization.locations import Locations

locations = caches.until_edited(4)(Locations)


@dataclass(frozen=True)
class Shown:
    found: Locations
    levels: Sequence[int]
    sampled: bool
    at: int | None  # the selected object's position in the trace's objects

    @property
    def trace(self) -> Trace:
        return self.found.trace


def other_recipe(session: Session) -> tuple[str, Recipe] | None:
    """The name and recipe that the Coverage page sent here, or None to use the session's."""
    other = unpacked_with_name(TargetsView(session).under.value)
    return other if other and other[1] != session.recipe else None


def set_pixel(session: Session, x: float, y: float, location: Location | None = None) -> None:
    """Store the clicked pixel in the address. `location` selects one of the anchors there."""
    numbers = max(int(x), 0), max(int(y), 0), *(location or ())
    TargetsView(session).pixel.set(".".join(map(str, numbers)))


def probe(
    session: Session, shown: Shown
) -> tuple[tuple[int, int], list[Location], Location | None] | None:
    """Return the clicked pixel, the locations there, and the selected one, or None.

    If none was selected, it is the location with an object and the highest IoU.
    """
    parts = TargetsView(session).pixel.value.split(".")
    if len(parts) < 2 or not all(part.isdecimal() and len(part) < 9 for part in parts):
        return None
    x, y, *chosen = map(int, parts)
    found = shown.found
    places = found.at_pixel(x + 0.5, y + 0.5, shown.levels)
    table = found.table(places, shown.at).assign(free=lambda rows: rows["objects"] == "")
    places = [places[n] for n in table.sort_values(["free", "iou"], ascending=[True, False]).index]
    single = next((place for place in places if list(place) == chosen), next(iter(places), None))
    return (x, y), places, single
