"""volumenet beside FC-DLIF in PyTorch. They are different networks; docs/training.md has their errors."""

from collections.abc import Iterator
from dataclasses import replace

import jax
import numpy as np

from experiments.benchmarks.case import Case, Size
from petif_jax import training
from petif_jax.nets.spatial import pool_count


def cases(size: Size) -> Iterator[Case]:
    """Ours includes the crop, every run and the check. The peer is one run on a cropped scan."""
    import torch

    from experiments.benchmarks.torch_peers import FCDLIF

    grid = (96, 48, 48) if size == "large" else (48, 24, 24)
    mouse = next(training.simulated_examples("mouse", 1, images=True, shape=grid))
    small, published = (
        training.prepare([mouse], config, species="mouse")
        for config in (training.configure("volumenet"), training.configure("fcdlif", grid=grid))
    )
    key, device = jax.random.key(0), "cuda" if jax.default_backend() == "gpu" else "cpu"
    runs = small.network.config.runs * (small.network.initial_weights(key),)
    model = replace(training.restore("volumenet-mouse"), network=small.network, runs=runs)  # with its check
    peer = FCDLIF(published.network.initial_weights(key), pool_count(grid)).to(device)
    image = torch.tensor(published.batch([0]).inputs.values, device=device)

    def ours() -> np.ndarray:
        return model.predict(mouse.scan, species="mouse", insist=True).whole_blood

    def theirs() -> np.ndarray:
        with torch.inference_mode():
            return peer(image)[0].cpu().numpy()

    def agreement(first: np.ndarray, second: np.ndarray) -> str:
        assert first.shape == second.shape and np.isfinite(first + second).all()
        return "another network"

    yield Case(
        f"volumenet prediction, {'x'.join(map(str, grid))}x42", "FC-DLIF in PyTorch", ours, theirs, agreement
    )
