"""Datasets as columns: reading every format, selecting, joining and caching."""

from inspector.datasets.builder import Builder
from inspector.datasets.dataset import Dataset
from inspector.datasets.joining import concat
from inspector.datasets.opening import open_dataset

__all__ = ["Builder", "Dataset", "concat", "open_dataset"]
