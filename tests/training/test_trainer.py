"""The trainer, against a plain torch loop and closed-form updates."""

import numpy as np
import pytest
import torch
from torch import nn

from pyaai.errors import InputError
from pyaai.training.options import TrainingOptions
from pyaai.training.trainer import get_training_device, train_module


def train_bias(options, dev_errors, steps_per_epoch=4):
    """Minimize the loss `bias`, so that each Adam update subtracts exactly the learning rate."""
    module = nn.Linear(1, 1)
    nn.init.zeros_(module.bias)
    biases = []

    def compute_loss(_):
        biases.append(module.bias.item())
        return module.bias.sum()

    errors = iter(dev_errors)
    history = train_module(
        module, lambda _: range(steps_per_epoch), compute_loss, lambda: next(errors), options
    )
    return history, np.array([*biases, module.bias.item()])


def test_learning_rate_warms_up_and_then_decays_linearly():
    options = TrainingOptions(epochs=3, learning_rate=0.1, warmup_steps=2, weight_decay=0.5)
    _, biases = train_bias(options, [3, 2, 1])
    expected = 0.1 * np.r_[0.5, 1, 1, 1, np.arange(8, 0, -1) / 8]
    np.testing.assert_allclose(-np.diff(biases), expected, atol=1e-6)


def test_early_stopping_restores_the_best_epoch():
    history, biases = train_bias(TrainingOptions(epochs=9, patience=2), [3, 1, 2, 2, 0])
    assert [result.error for result in history] == [3, 1, 2, 2]
    assert biases[-1] == biases[2 * 4]


def test_weight_decay_and_gradient_clipping_match_a_plain_torch_loop():
    torch.manual_seed(0)
    module, reference = nn.Linear(3, 2), nn.Linear(3, 2)
    reference.load_state_dict(module.state_dict())
    batches = [torch.randn(2, 3) * 10**exponent for exponent in range(4)]
    options = TrainingOptions(
        epochs=1, learning_rate=0.1, warmup_steps=0, weight_decay=0.3, gradient_limit=0.5
    )

    def compute_loss(layer, batch):
        return ((layer.weight - batch).square().sum(dim=1) + layer.bias).sum()

    train_module(module, lambda _: batches, lambda x: compute_loss(module, x), lambda: 0.0, options)

    groups = [{"params": reference.weight}, {"params": reference.bias, "weight_decay": 0}]
    optimizer = torch.optim.AdamW(groups, lr=0.1, weight_decay=0.3)
    for batch in batches:
        optimizer.zero_grad()
        compute_loss(reference, batch).backward()
        nn.utils.clip_grad_norm_(reference.parameters(), 0.5)
        optimizer.step()
    torch.testing.assert_close(module.state_dict(), reference.state_dict())


def test_divergence_and_an_empty_epoch_are_errors():
    with pytest.raises(InputError, match="diverged in epoch 2/20"):
        train_bias(TrainingOptions(), [1, np.nan])
    with pytest.raises(InputError, match="no frame"):
        train_bias(TrainingOptions(), [1], steps_per_epoch=0)


def test_cuda_without_a_gpu_is_an_error(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(InputError, match="--device=cpu"):
        get_training_device(TrainingOptions(device="cuda"))
