"""New datasets from old ones. Nothing here changes a dataset or its files."""
