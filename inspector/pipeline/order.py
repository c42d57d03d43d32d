"""Which samples an epoch holds, and how they are cut into batches."""

from typing import Annotated, Literal

from inspector.core.component import Settings, param


class Order(Settings, frozen=True, kw_only=True):
    """The `order:` part of a recipe."""

    collate: Annotated[
        Literal["pad", "stack", "list"], param("What a batch does with arrays of unequal shape.")
    ] = "pad"
