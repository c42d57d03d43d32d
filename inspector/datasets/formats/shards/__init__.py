"""Inspector's record shards: Parquet files with one row per image, holding its bytes and labels."""
