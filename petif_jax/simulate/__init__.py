"""Virtual animals with known truth."""
