"""Writing a dataset to a new folder: in another label format, or as record shards."""

from inspector.datasets.write.exporting import (
    LabelFormat,
    RecordFormat,
    export,
    kept_format,
    pack,
    what_was_written,
)

__all__ = ["LabelFormat", "RecordFormat", "export", "kept_format", "pack", "what_was_written"]
