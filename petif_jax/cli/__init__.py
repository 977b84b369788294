"""The `petif` command: flags in, one library call, messages out."""
