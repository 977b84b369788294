"""Makes the shipped models from simulated animals alone.

python -m experiments.pretrain --out=petif_jax/pretrained --overwrite [--model=volumenet-mouse]

Run times and scores: docs/learned.md
"""

from pathlib import Path

from absl import flags

from experiments.launching import run_experiment
from experiments.learned.pretraining import SUBJECTS, pretraining_config, varied_examples
from petif_jax import training
from petif_jax.io import check_target, new_directory
from petif_jax.pretrained import SPECIES_OF
from petif_jax.training.inference import checkpoint

_OUT = flags.DEFINE_string("out", None, "Gets a folder for each model.", required=True)
_MODELS = flags.DEFINE_multi_enum("model", list(SPECIES_OF), list(SPECIES_OF), "Make only these.")
_OVERWRITE = flags.DEFINE_bool("overwrite", False, "Replace earlier models.")


def _pretrain() -> None:
    for name in _MODELS.value:
        check_target(Path(_OUT.value) / name, overwrite=_OVERWRITE.value)
    for name in _MODELS.value:
        model, species = name.split("-")
        examples = varied_examples(species, SUBJECTS[model], images=training.MODELS[model].takes == "image")
        trained = training.train(training.prepare(examples, pretraining_config(model), species=species))
        with new_directory(Path(_OUT.value) / name, overwrite=_OVERWRITE.value, kind="model") as folder:
            checkpoint.save(folder, trained)
        print(f"{name}: {trained.description}.", *trained.notes)


if __name__ == "__main__":
    run_experiment("pretrain", _pretrain, resumes=False)
