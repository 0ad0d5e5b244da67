"""Convert folders of photos to Parquet shards, and shards to batches. Nothing here needs PyTorch or Ray."""
