"""Keeps compiled functions between runs of a program. Importing the library does not turn this on."""

import os
import re
import warnings
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import jax

_DAMAGED = r"Error reading persistent compilation cache entry for '(\w+)'"  # JAX's only sign of it


def cache_compilations() -> None:
    """In JAX_COMPILATION_CACHE_DIR if that is set, else in the user's cache folder."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    if not jax.config.values["jax_compilation_cache_dir"]:
        jax.config.update("jax_compilation_cache_dir", str(home / "petif_jax"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    warnings.filterwarnings("always", _DAMAGED)
    warnings.showwarning = partial(_heal_or_show, warnings.showwarning)


def _heal_or_show(show: Any, message: Warning | str, *where: Any, **more: Any) -> None:
    """JAX never replaces an entry, so one that a killed run cut short is deleted here, and compiled anew."""
    if damaged := re.match(_DAMAGED, str(message)):
        with suppress(OSError):
            for entry in Path(jax.config.values["jax_compilation_cache_dir"]).glob(f"{damaged[1]}-*-cache"):
                entry.unlink(missing_ok=True)
            return
    show(message, *where, **more)
