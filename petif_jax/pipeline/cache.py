"""Keeps compiled functions between runs of a program. Importing the library does not turn this on."""

import os
from pathlib import Path

import jax


def cache_compilations() -> None:
    """In JAX_COMPILATION_CACHE_DIR if that is set, else in the user's cache folder."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    if not jax.config.values["jax_compilation_cache_dir"]:
        jax.config.update("jax_compilation_cache_dir", str(home / "petif_jax"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
