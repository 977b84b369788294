"""Flax networks. Each maps `Inputs` to one value for each scan and frame."""
