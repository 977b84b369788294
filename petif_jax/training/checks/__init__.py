"""Whether a model can be trusted on a scan."""
