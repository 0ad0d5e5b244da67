"""Evaluate a counter, with or without target labels."""
