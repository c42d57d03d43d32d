"""What a step or an encoder of your own is written with."""

from inspector.core import affine, boxes
from inspector.core.assignment import Assignment, Fate, Level, Matches, Verdicts
from inspector.core.component import param
from inspector.core.context import Context
from inspector.core.encoder import Encoder, Output, Shapes
from inspector.core.registry import register
from inspector.core.scenes import Scenes
from inspector.core.step import GeometricStep, PixelStep, Step
from inspector.core.warp import Warp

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
