"""From files, models and tables to predictions on a dataset's images and classes."""
