"""Writes results, whole or not at all, and reads them back."""
