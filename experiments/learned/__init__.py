"""The measurements behind docs/learned.md; `experiments.learned_inputs` runs them."""
