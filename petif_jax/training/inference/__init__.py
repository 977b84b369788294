"""Stores and restores a trained model, and predicts with it. It needs no trainer and no simulator."""
