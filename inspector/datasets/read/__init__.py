"""From a path to a dataset's tables: what the readers in `formats` share."""
