"""Conversion between a torch module's state and the numpy arrays that model files store."""

from collections.abc import Mapping

import torch
from torch import nn

from pyaai.errors import InputError
from pyaai.utils.arrays import Matrix


def export_weights(module: nn.Module) -> dict[str, Matrix]:
    """Return a copy of the state dictionary of `module`, as numpy arrays."""
    return {name: tensor.cpu().numpy().copy() for name, tensor in module.state_dict().items()}


def load_weights(module: nn.Module, weights: Mapping[str, Matrix]) -> None:
    """Load `weights`, as `export_weights` returns them, into `module`."""
    try:
        module.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    except RuntimeError as error:
        cause = " ".join(str(error).split())
        raise InputError(f"the stored weights do not match the architecture: {cause}") from None
