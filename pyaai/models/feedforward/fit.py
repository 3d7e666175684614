"""Fitting a feed-forward network to the features and targets of utterances."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from pyaai.errors import InputError
from pyaai.models.feedforward.module import FeedForward
from pyaai.models.feedforward.network import (
    BLOCK_FRAMES,
    Network,
    append_summary,
    get_window_offsets,
)
from pyaai.models.feedforward.options import NetworkOptions
from pyaai.training.batches import ShuffleBuffer, iter_shuffle_buffers
from pyaai.training.examples import Example, ExampleSource, compute_statistics
from pyaai.training.losses import compute_masked_errors
from pyaai.training.trainer import get_training_device, train_module
from pyaai.training.weights import export_weights


def fit_network(
    train_source: ExampleSource, dev_examples: Sequence[Example], options: NetworkOptions
) -> Network:
    """Train a network, and return that of the epoch with the lowest development RMSE.

    Args:
        train_source: is called once to fit the normalizers, and then once per epoch.
        dev_examples: the development set. Its RMSE is averaged over the target columns.
        options: the architecture, the regularization and the trainer's options.
    """
    architecture, training = options.architecture, options.training
    device = get_training_device(training)
    offsets = torch.as_tensor(get_window_offsets(architecture), device=device)

    def add_summaries(examples: Iterable[Example]) -> Iterator[Example]:
        return (Example(append_summary(x, architecture), y) for x, y in examples)

    first_epoch = add_summaries(train_source(np.random.default_rng(training.seed)))
    feature_statistics, target_statistics = compute_statistics(first_epoch)
    input_normalizer = feature_statistics.fit_standard_normalizer()
    if architecture.output == "sigmoid":
        output_normalizer = target_statistics.fit_sigmoid_normalizer()
    else:
        output_normalizer = target_statistics.fit_standard_normalizer()
    if all(np.isnan(example.targets).all() for example in dev_examples):
        raise InputError("the development set has no frame with a target")

    torch.manual_seed(training.seed)
    feature_count, target_count = len(input_normalizer.scale), len(output_normalizer.scale)
    module = FeedForward(architecture, feature_count, target_count, options.regularization.dropout)

    def iter_buffers(examples: Iterable[Example]) -> Iterator[ShuffleBuffer]:
        normalized = (
            (input_normalizer.normalize(features), output_normalizer.normalize(targets))
            for features, targets in add_summaries(examples)
        )
        return iter_shuffle_buffers(normalized, device)

    def iter_batches(rng: np.random.Generator) -> Iterator[tuple[Tensor, Tensor]]:
        for buffer in iter_buffers(train_source(rng)):
            yield from _iter_augmented_batches(buffer, offsets, options)

    def compute_dev_rmse() -> float:
        sum_of_squares, counts = torch.zeros((2, target_count), device=device)
        for buffer in iter_buffers(dev_examples):
            _, targets = buffer.tensors
            for rows in _find_labeled_rows(targets).split(BLOCK_FRAMES):
                predictions = module(buffer.gather_windows(rows, offsets).flatten(1))
                errors, is_valid = compute_masked_errors(predictions, targets[rows])
                sum_of_squares += errors.square().sum(dim=0)
                counts += is_valid.sum(dim=0)
        rmse = (sum_of_squares / counts).sqrt().cpu() * torch.from_numpy(output_normalizer.scale)
        return float(rmse[counts.cpu() > 0].mean())

    train_module(
        module, iter_batches, lambda batch: module.compute_loss(*batch), compute_dev_rmse, training
    )
    return Network(architecture, input_normalizer, output_normalizer, export_weights(module))


def _find_labeled_rows(targets: Tensor) -> Tensor:
    """Return the indices of the rows of `targets` that are not entirely NaN."""
    return (~targets.isnan().all(dim=1)).nonzero()[:, 0]


def _iter_augmented_batches(
    buffer: ShuffleBuffer, offsets: Tensor, options: NetworkOptions
) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield the shuffled frames of `buffer` as (batch, inputs) windows and (batch, targets)."""
    features, targets = buffer.tensors
    regularization, summary_columns = options.regularization, options.architecture.summary_columns
    if regularization.input_noise:
        # Drawing noise per frame is cheaper than drawing it for every window that has the frame.
        features.add_(torch.randn_like(features), alpha=regularization.input_noise)
    for rows in buffer.split_shuffled(options.training.batch_size, _find_labeled_rows(targets)):
        row_offsets = offsets
        if regularization.stretch:
            uniform = 2 * torch.rand(len(rows), 1, device=rows.device) - 1
            row_offsets = (offsets * (1 + regularization.stretch * uniform)).round().long()
        windows = buffer.gather_windows(rows, row_offsets)
        if regularization.summary_noise and summary_columns:
            # Exact long-term means would identify the training utterance, and cause overfitting.
            means = windows[..., -summary_columns:]
            means.add_(torch.randn_like(means[:, :1]), alpha=regularization.summary_noise)
        yield windows.flatten(1), targets[rows]
