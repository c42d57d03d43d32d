from inspector.core.scenes import Composite as Collage
from inspector.core.warp import Warp

__all__ = ["Collage", "Warp"]
