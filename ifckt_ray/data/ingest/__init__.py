"""From the folders and videos that users have, to Parquet shards."""
