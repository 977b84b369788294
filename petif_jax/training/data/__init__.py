"""Scans with their blood, encoded for a model and split by animal."""
