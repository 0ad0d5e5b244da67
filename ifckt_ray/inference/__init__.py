"""Counting with a trained model. Nothing here needs Ray, and only the PyTorch engine and the export need torch."""
