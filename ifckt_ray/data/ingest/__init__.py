"""Convert users' folders and videos to Parquet shards."""
