"""Makes the shipped models from simulated animals alone.

python -m experiments.pretrain --out=petif_jax/pretrained --overwrite [--model=volumenet-mouse]

Run times and scores: docs/learned.md
"""

import sys
from pathlib import Path

from absl import app, flags, logging

from petif_jax import training
from petif_jax.errors import InputError
from petif_jax.io import check_target, new_directory
from petif_jax.pretrained import SPECIES_OF
from petif_jax.training import checkpoint
from petif_jax.training.pretraining import SUBJECTS, pretraining_config, varied_examples

_OUT = flags.DEFINE_string("out", None, "Gets a folder for each model.", required=True)
_MODELS = flags.DEFINE_multi_enum("model", list(SPECIES_OF), list(SPECIES_OF), "Make only these.")
_OVERWRITE = flags.DEFINE_bool("overwrite", False, "Replace earlier models.")


def main(_: list[str]) -> None:
    logging.set_verbosity(logging.WARNING)  # Orbax reports every step of a save
    try:
        for name in _MODELS.value:
            check_target(Path(_OUT.value) / name, overwrite=_OVERWRITE.value)
    except InputError as error:
        sys.exit(f"pretrain: {error}")
    for name in _MODELS.value:
        model, species = name.split("-")
        examples = varied_examples(species, SUBJECTS[model], images=training.MODELS[model].takes == "image")
        trained = training.train(training.prepare(examples, pretraining_config(model), species=species))
        with new_directory(Path(_OUT.value) / name, overwrite=_OVERWRITE.value, kind="model") as folder:
            checkpoint.save(folder, trained)
        print(f"{name}: {trained.description}. {trained.accuracy}")


if __name__ == "__main__":
    app.run(main)
