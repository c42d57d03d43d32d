"""Datasets as columns: reading every format, editing, caching and writing.

`schema` declares the fields and `Dataset` serves them. `opening` takes a path through `io` and one
of `formats` to tables, `editing` makes new datasets of old ones, and `writers` leads out again.
"""

from inspector.datasets.builder import Builder
from inspector.datasets.dataset import Dataset
from inspector.datasets.editing.frames import from_frames
from inspector.datasets.editing.joining import concat
from inspector.datasets.opening import open_dataset

__all__ = ["Builder", "Dataset", "concat", "from_frames", "open_dataset"]
