"""What the commands do, other than training and ingesting."""
