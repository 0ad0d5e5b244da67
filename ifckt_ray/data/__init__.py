"""From folders of photos to Parquet shards, and from shards to batches. NumPy and Pillow only."""
