"""Entry points for cross-validation, the papers' experiments and benchmarks."""
