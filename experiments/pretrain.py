"""Makes the shipped models from simulated animals alone.

python -m experiments.pretrain --out=petif_jax/pretrained --overwrite [--model=volumenet-mouse]

Scores: docs/learned.md
"""

from pathlib import Path

from absl import flags

from experiments.launching import run_experiment
from experiments.learned.pretraining import pretrain
from petif_jax.io import check_target, new_directory
from petif_jax.pretrained import SPECIES_OF
from petif_jax.training.inference import checkpoint

_OUT = flags.DEFINE_string("out", None, "Gets a folder for each model.", required=True)
_MODELS = flags.DEFINE_multi_enum("model", list(SPECIES_OF), list(SPECIES_OF), "Make only these.")
_KEEP = flags.DEFINE_bool("keep_weights", False, "Only set the shipped models' interval and check anew.")
_OVERWRITE = flags.DEFINE_bool("overwrite", False, "Replace earlier models.")


def _pretrain() -> None:
    for name in _MODELS.value:
        check_target(Path(_OUT.value) / name, overwrite=_OVERWRITE.value)
    for name in _MODELS.value:
        model, species = name.split("-")
        trained = pretrain(model, species, keep_weights=_KEEP.value)
        with new_directory(Path(_OUT.value) / name, overwrite=_OVERWRITE.value, kind="model") as folder:
            checkpoint.save(folder, trained)
        print(f"{name}: {trained.description}.", *trained.notes)


if __name__ == "__main__":
    run_experiment("pretrain", _pretrain, resumes=False)
