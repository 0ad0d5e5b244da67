"""What runs and searches store, and how it is read back."""
