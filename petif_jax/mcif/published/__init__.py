"""The published 15-parameter dual-output model, kept for comparison."""
