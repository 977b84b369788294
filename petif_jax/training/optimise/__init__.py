"""Training and cross-validation. `trainer` drives `loop`, which drives `epochs`, which drives `gradients`."""
