"""Inference with a trained feed-forward network, in numpy."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pyaai.errors import InputError
from pyaai.models.feedforward.options import Architecture
from pyaai.signal.cmvn import normalize_features
from pyaai.training.normalization import Normalizer
from pyaai.utils.arrays import Indices, Matrix

BLOCK_FRAMES = 2048
# The bound on a Gaussian's log standard deviation, in normalized units. Without it, the likelihood
# of a constant channel is unbounded.
MAX_ABS_LOG_STD = 4.0

ACTIVATIONS: dict[str, Callable[[Matrix], Matrix]] = {
    "relu": lambda x: np.maximum(x, 0),
    "sigmoid": lambda x: 0.5 + 0.5 * np.tanh(0.5 * x),
    "tanh": np.tanh,
}


def get_window_offsets(architecture: Architecture) -> Indices:
    """Return the frame offsets of the input window of `architecture`, relative to its center."""
    return np.arange(-architecture.context, architecture.context + 1) * architecture.stride


def append_summary(features: Matrix, architecture: Architecture) -> Matrix:
    """Append the sliding means of the first `architecture.summary_columns` columns.

    `features` is (frames, columns). The means reflect the speaking style, which shifts the
    articulators' positions throughout an utterance.
    """
    if not (column_count := architecture.summary_columns):
        return features
    if column_count > features.shape[1]:
        raise InputError(
            f"--summary-columns={column_count} exceeds the {features.shape[1]} feature columns"
        )
    leading = features[:, :column_count]
    means = leading - normalize_features(leading, window=architecture.summary_window)
    return np.hstack([features, means])


@dataclass(frozen=True)
class Network:
    """A map from (frames, features) to (frames, targets), including splicing and normalization.

    `weights` holds `layers.<n>.weight`, of shape (outputs, inputs), and `layers.<n>.bias`.
    """

    architecture: Architecture
    input_normalizer: Normalizer
    output_normalizer: Normalizer
    weights: dict[str, Matrix]

    @property
    def parameter_count(self) -> int:
        """The number of weights and biases."""
        return sum(array.size for array in self.weights.values())

    @property
    def frame_widths(self) -> tuple[int, int]:
        """The numbers of input columns (with the summary columns) and of target columns."""
        return len(self.input_normalizer.scale), len(self.output_normalizer.scale)

    def forward(self, features: Matrix) -> Matrix:
        """Return the (frames, targets) expected values for (frames, columns) `features`."""
        return self.predict_gaussians(features)[0]

    def predict_gaussians(self, features: Matrix) -> tuple[Matrix, Matrix]:
        """Return (frames, targets) means and variances for (frames, columns) `features`.

        Both are in the units of the training targets. A mixture output gives the overall moments
        of the mixture. Other outputs give the squared scale of the output normalizer as variance.
        """
        means = self._run_layers(features, len(self.weights) // 2)
        variances = np.ones_like(means)
        if self.architecture.output == "sigmoid":
            means = ACTIVATIONS["sigmoid"](means)
        elif self.architecture.output == "mixture":
            means, variances = self._compute_mixture_moments(means)
        normalizer = self.output_normalizer
        return normalizer.denormalize(means), variances * normalizer.scale**2

    def compute_bottleneck(self, features: Matrix) -> Matrix:
        """Return the (frames, units) bottleneck activations for (frames, columns) `features`."""
        if not self.architecture.bottleneck:
            raise InputError("the network has no bottleneck layer; train it with --bottleneck")
        return self._run_layers(features, len(self.architecture.hidden) + 1)

    def _run_layers(self, features: Matrix, layer_count: int) -> Matrix:
        """Return the output of the first `layer_count` layers, splicing one block at a time."""
        expected_width = self.frame_widths[0] - self.architecture.summary_columns
        if features.shape[1] != expected_width:
            raise InputError(
                f"the features have {features.shape[1]} columns, "
                f"but the network expects {expected_width}"
            )
        if not np.isfinite(features).all():
            raise InputError("the features contain NaN or infinite values")
        inputs = self.input_normalizer.normalize(append_summary(features, self.architecture))
        offsets = get_window_offsets(self.architecture)
        activate = ACTIVATIONS[self.architecture.activation]
        blocks = []
        for rows in np.array_split(np.arange(len(inputs)), len(inputs) // BLOCK_FRAMES + 1):
            windows = inputs.take(rows[:, None] + offsets, axis=0, mode="clip")
            values = windows.reshape(len(rows), len(offsets) * inputs.shape[1])
            for index in range(layer_count):
                values = values @ self.weights[f"layers.{index}.weight"].T
                values += self.weights[f"layers.{index}.bias"]
                if index < len(self.architecture.hidden):
                    values = activate(values)
            blocks.append(values)
        return np.vstack(blocks)

    def _compute_mixture_moments(self, outputs: Matrix) -> tuple[Matrix, Matrix]:
        count, target_count = self.architecture.components, self.frame_widths[1]
        components = outputs.reshape(len(outputs), count, outputs.shape[1] // count)
        logits, means, log_stds = np.split(components, [1, 1 + target_count], axis=2)
        weights = np.exp(logits - logits.max(axis=1, keepdims=True))
        weights /= weights.sum(axis=1, keepdims=True)
        mean = (weights * means).sum(axis=1)
        variances = np.exp(2 * np.clip(log_stds, -MAX_ABS_LOG_STD, MAX_ABS_LOG_STD))
        return mean, (weights * (variances + (means - mean[:, None]) ** 2)).sum(axis=1)
