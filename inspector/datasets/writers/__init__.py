"""Writing a dataset to a new folder: in another label format, or as record shards."""

from inspector.datasets.writers.exporting import LabelFormat, RecordFormat, export, pack

__all__ = ["LabelFormat", "RecordFormat", "export", "pack"]
