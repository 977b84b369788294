"""One module for each path that `experiments.bench` times."""
