"""Datasets as columns: reading every format, editing, caching and writing.

`schema` declares the fields, and `Dataset` serves them. `read` takes a path through one of the
`formats` to tables, `editing` makes new datasets from old ones, and `write` leads out again.
"""

from inspector.datasets.dataset import Dataset, from_frames
from inspector.datasets.editing.joining import concat
from inspector.datasets.read.builder import Builder
from inspector.datasets.read.opening import open_dataset

__all__ = ["Builder", "Dataset", "concat", "from_frames", "open_dataset"]
