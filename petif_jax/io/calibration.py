"""A lab's calibration as one small JSON file, which holds no scan and no animal's name."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np

from petif_jax import __version__
from petif_jax.calibration import Calibration
from petif_jax.errors import InputError, check_limit

FORMAT_VERSION = 1
_NAME = "calibration.json"
_MOST_BYTES = 10**7


def calibration_file(path: Path | str) -> Path:
    return Path(path) / _NAME if Path(path).is_dir() else Path(path)


def write_calibration(folder: Path, calibration: Calibration) -> None:
    stored = {"format_version": FORMAT_VERSION, "version": __version__, **asdict(calibration)}
    lines = (
        f" {json.dumps(key)}: {json.dumps(value, default=np.ndarray.tolist)}" for key, value in stored.items()
    )
    (folder / _NAME).write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def read_calibration(path: Path | str) -> Calibration:
    """From calibration.json, or from the folder that holds it."""
    file = calibration_file(path)
    if not file.is_file():
        raise InputError(f"{file}: not found; give the folder or the file of a calibration")
    check_limit(file.stat().st_size, _MOST_BYTES, f"bytes in {file}")
    try:
        stored = json.loads(file.read_bytes())
        if stored["format_version"] != FORMAT_VERSION:
            raise InputError(f"{file}: has format {stored['format_version']}, which needs a later release")
        names = [str(name) for name in stored["names"]]
        mean, covariance = (np.array(stored[key], float) for key in ("mean", "covariance"))
        if mean.shape != (len(names),) or covariance.shape != 2 * mean.shape or not np.all(abs(mean) < 5):
            raise ValueError("its offsets do not match their names")
        if not np.linalg.eigvalsh(covariance).min() > -1e-6:
            raise ValueError("its covariance is not positive")
        return Calibration(
            species=str(stored["species"]),
            from_images=bool(stored["from_images"]),
            animals=int(stored["animals"]),
            names=names,
            mean=mean,
            covariance=covariance,
            traits={name: [float(value) for value in values] for name, values in stored["traits"].items()},
        )
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{file}: is not a calibration, or has been damaged") from error
