"""The trainable torch module that corresponds to a `Network`."""

import itertools

import torch
from torch import Tensor, nn

from pyaai.models.feedforward.network import MAX_ABS_LOG_STD, Network
from pyaai.models.feedforward.options import Architecture
from pyaai.training.losses import compute_mixture_loss, compute_squared_error
from pyaai.training.weights import load_weights

# The initialization gain that compensates for the sigmoid's slope of 1/4 at the origin.
SIGMOID_GAIN = 4.0


class FeedForward(nn.Module):
    """Maps spliced, normalized (frames, inputs) windows to normalized (frames, targets)."""

    def __init__(
        self,
        architecture: Architecture,
        feature_count: int,
        target_count: int,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.architecture, self.target_count, self.dropout = architecture, target_count, dropout
        widths = architecture.get_layer_widths(feature_count, target_count)
        layers = [nn.Linear(*pair) for pair in itertools.pairwise(widths)]
        self.layers = nn.ModuleList(layers)
        if architecture.activation == "sigmoid":
            for layer in layers[1 : len(architecture.hidden)]:
                nn.init.xavier_uniform_(layer.weight, SIGMOID_GAIN)
                # Cancel the mean activation of 0.5, which would saturate the next layer.
                layer.bias.data = -0.5 * layer.weight.data.sum(dim=1)

    @classmethod
    def from_network(cls, network: Network, dropout: float = 0.0) -> "FeedForward":
        """Return a module with the weights of `network`, to be trained further with `dropout`."""
        module = cls(network.architecture, *network.frame_widths, dropout)
        load_weights(module, network.weights)
        return module

    def forward(self, windows: Tensor) -> Tensor:
        """Return the (frames, targets) expected values for (frames, inputs) `windows`."""
        outputs = self._run_layers(windows)
        if self.architecture.output == "mixture":
            log_weights, means, _ = self._split_mixture(outputs)
            return (log_weights.exp()[..., None] * means).sum(dim=1)
        return outputs.sigmoid() if self.architecture.output == "sigmoid" else outputs

    def compute_loss(self, windows: Tensor, targets: Tensor) -> Tensor:
        """Return the loss of (frames, inputs) `windows` against (frames, targets) `targets`.

        It is the negative log-likelihood for a mixture output, and otherwise the squared error.
        """
        if self.architecture.output == "mixture":
            return compute_mixture_loss(*self._split_mixture(self._run_layers(windows)), targets)
        return compute_squared_error(self(windows), targets)

    def _run_layers(self, values: Tensor) -> Tensor:
        activate = getattr(torch, self.architecture.activation)
        for index, layer in enumerate(self.layers):
            values = layer(values)
            if index < len(self.architecture.hidden):
                values = nn.functional.dropout(activate(values), self.dropout, self.training)
        return values.float()

    def _split_mixture(self, outputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the log weights, the means and the log standard deviations."""
        components = outputs.unflatten(1, (self.architecture.components, -1))
        logits, means, log_stds = components.tensor_split([1, 1 + self.target_count], dim=2)
        log_stds = log_stds.clamp(-MAX_ABS_LOG_STD, MAX_ABS_LOG_STD)
        return logits[..., 0].log_softmax(dim=1), means, log_stds
