"""Animals that share a bed: where each one lies, when it was injected, and an image of it alone."""
