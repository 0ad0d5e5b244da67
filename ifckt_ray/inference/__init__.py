"""Counting with a trained model. Nothing here needs Ray."""
