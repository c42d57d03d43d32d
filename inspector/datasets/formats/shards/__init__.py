"""Our own record shards: Parquet files with a row an image, its bytes and all its labels."""
