"""Datasets as columns: reading every format, editing, caching and writing.

`schema` declares the fields, and `Dataset` gives access to them. `read` turns a path into tables
with one of the `formats`, `editing` makes new datasets from old ones, and `write` exports them.
"""

from inspector.datasets.constructors import concat, from_frames
from inspector.datasets.dataset import Dataset
from inspector.datasets.read.builder import Builder
from inspector.datasets.read.opening import open_dataset

__all__ = ["Builder", "Dataset", "concat", "from_frames", "open_dataset"]
