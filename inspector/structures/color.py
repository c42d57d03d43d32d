"""A colour, as a recipe writes it."""

from typing import Annotated

from msgspec import Meta

_Intensity = Annotated[float, Meta(ge=0, le=255)]
Color = Annotated[tuple[_Intensity, ...], Meta(min_length=3, max_length=4)]
