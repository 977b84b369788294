"""The two published networks in PyTorch, given our weights. Benchmarks and optional tests use them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional


class LSTM(nn.Module):
    def __init__(self, weights: Mapping[str, Any]) -> None:
        super().__init__()
        units = len(weights["recurrent"])
        self.lstm, self.dense = nn.LSTM(len(weights["input"]), units, batch_first=True), nn.Linear(units, 1)
        values = {
            "lstm.weight_ih_l0": weights["input"].T,
            "lstm.weight_hh_l0": weights["recurrent"].T,
            "lstm.bias_ih_l0": weights["bias"],
            "lstm.bias_hh_l0": 0 * weights["bias"],
            "dense.weight": weights["dense.kernel"].T,
            "dense.bias": weights["dense.bias"],
        }
        self.load_state_dict({name: torch.tensor(np.array(value)) for name, value in values.items()})
        self.lstm.bias_hh_l0.requires_grad_(False)  # the paper has one bias a gate

    def forward(self, curves: Tensor) -> Tensor:
        return self.dense(self.lstm(curves)[0])[..., 0]


class FCDLIF(nn.Module):
    def __init__(self, weights: Mapping[str, Any], pools: int = 4) -> None:
        super().__init__()
        self.pools = pools
        self.kernels = nn.ParameterDict({name.replace(".", "_"): _kernel(w) for name, w in weights.items()})

    def forward(self, images: Tensor) -> Tensor:
        x = images.reshape(-1, 1, *images.shape[2:])
        # A CPU does best on a few frames at a time.
        features = torch.cat(
            [self.spatial(part) for part in x.split(len(x) if x.is_cuda else max(2, 2**19 // x[0].numel()))]
        )
        x = features.float().reshape(*images.shape[:2], -1).transpose(1, 2)
        for index in range(4):
            x = functional.pad(functional.elu(x) if index else x, (1, 1), "replicate")
            x = functional.conv1d(x, self.kernels[f"temporal_kernels_{index}"])
        return x[:, 0]

    def spatial(self, x: Tensor) -> Tensor:
        x = x.contiguous(memory_format=torch.channels_last_3d)
        for index in range(5):
            first, second, skip = (
                self.kernels.get(f"spatial_blocks_{index}_{name}") for name in ("first", "second", "skip")
            )
            y = functional.conv3d(functional.conv3d(x, first, padding=1).relu_(), second, padding=1)
            y += x if skip is None else functional.conv3d(x, skip)
            x = (functional.max_pool3d(y, 2) if index < self.pools else y).relu()
        return functional.conv3d(x, self.kernels["spatial_cuboid"]).relu().mean((2, 3, 4))


def _kernel(weight: Any) -> nn.Parameter:
    """From (..., in, out) to (out, in, ...). A matrix is a 1x1x1 convolution."""
    weight = np.array(weight)[None, None, None] if weight.ndim == 2 else np.array(weight)
    kernel = torch.tensor(np.moveaxis(weight, (-1, -2), (0, 1)).copy())
    return nn.Parameter(
        kernel.contiguous(memory_format=torch.channels_last_3d) if kernel.ndim == 5 else kernel
    )
