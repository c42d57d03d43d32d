"""What a step or an encoder of your own is written with."""

import inspector.pipeline  # noqa: F401  (so that `register` knows which names are taken)
from inspector.components.component import param
from inspector.components.context import Context
from inspector.components.encoder import Encoder, Output, Shapes
from inspector.components.registry import register
from inspector.components.step import GeometricStep, PixelStep, Step
from inspector.structures import affine, boxes
from inspector.structures.assignment import Assignment, Fate, Level, Matches, Verdicts
from inspector.structures.scenes import Scenes
from inspector.structures.warp import Warp

__all__ = [
    "Assignment",
    "Context",
    "Encoder",
    "Fate",
    "GeometricStep",
    "Level",
    "Matches",
    "Output",
    "PixelStep",
    "Scenes",
    "Shapes",
    "Step",
    "Verdicts",
    "Warp",
    "affine",
    "boxes",
    "param",
    "register",
]
