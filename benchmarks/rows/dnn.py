"""Training a DNN, against the loop that torch's tutorials teach, with the same network and data."""

import itertools
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from benchmarks.inputs import Inputs
from benchmarks.table import Comparison, check_agreement
from benchmarks.timing import time_alternately
from pyaai.models.feedforward.fit import fit_network
from pyaai.models.feedforward.options import NetworkOptions
from pyaai.signal.splice import splice_frames
from pyaai.tables.kinds import MATRIX
from pyaai.tables.reader import join_tables
from pyaai.training.examples import Example, make_shuffled_source
from pyaai.training.options import TrainingOptions
from pyaai.utils.arrays import Matrix

OPTIONS = NetworkOptions(training=TrainingOptions(epochs=3))
WARM_UP_UTTERANCES = 2


def compare_dnn(inputs: Inputs) -> list[Comparison]:
    train, dev = _load_examples(inputs.get_sample()), _load_examples(inputs.get_test_set())
    for function in _train_with_pyaai, _train_with_plain_loop:
        function(train[:WARM_UP_UTTERANCES], dev[:1])
    errors: list[float] = []
    ours, peer = time_alternately(
        lambda: errors.append(_train_with_pyaai(train, dev)),
        lambda: errors.append(_train_with_plain_loop(train, dev)),
    )
    description = f"development RMSE {errors[0]:.3f} mm; the peer's {errors[1]:.3f} mm"
    outputs = check_agreement(errors[0] < 1.03 * errors[1], description)
    frames = OPTIONS.training.epochs * sum(len(example.features) for example in train)
    work = f"DNN training, 5 × 512 units ({frames / ours.wall:.0f} frames/s)"
    against = f"float32 torch with a DataLoader ({frames / peer.wall:.0f} frames/s)"
    return [Comparison(work, against, ours, peer, outputs)]


def _load_examples(data: Path) -> list[Example]:
    tables = [(f"scp:{data}/{name}.scp", MATRIX) for name in ("feats", "targets")]
    return [Example(x, y[:, : y.shape[1] // 3]) for _, (x, y) in join_tables(tables)]


def _train_with_pyaai(train: list[Example], dev: list[Example]) -> float:
    network = fit_network(make_shuffled_source(train), dev, OPTIONS)
    return _compute_rmse(np.vstack([network.forward(x) - y for x, y in dev]))


def _train_with_plain_loop(train: list[Example], dev: list[Example]) -> float:
    shape, training = OPTIONS.architecture, OPTIONS.training

    def tensors(examples: list[Example]) -> tuple[torch.Tensor, torch.Tensor]:
        windows = np.vstack([splice_frames(x, shape.context, shape.stride) for x, _ in examples])
        return torch.from_numpy(windows), torch.from_numpy(np.vstack([y for _, y in examples]))

    (x, y), (dev_x, dev_y) = tensors(train), tensors(dev)
    (x_std, x_mean), (y_std, y_mean) = torch.std_mean(x, dim=0), torch.std_mean(y, dim=0)
    frames = TensorDataset((x - x_mean) / x_std, (y - y_mean) / y_std)
    loader = DataLoader(frames, training.batch_size, shuffle=True)
    torch.manual_seed(training.seed)
    widths = itertools.pairwise([x.shape[1], *shape.hidden])
    hidden = (part for pair in widths for part in (nn.Linear(*pair), nn.ReLU()))
    model = nn.Sequential(*hidden, nn.Linear(shape.hidden[-1], y.shape[1]))
    optimizer = torch.optim.AdamW(model.parameters(), training.learning_rate)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, training.epochs * len(loader))
    errors = []
    for _ in range(training.epochs):
        for windows, targets in loader:
            optimizer.zero_grad()
            nn.functional.mse_loss(model(windows), targets).backward()
            optimizer.step()
            schedule.step()
        with torch.no_grad():
            predicted = model((dev_x - x_mean) / x_std) * y_std + y_mean
        errors.append(_compute_rmse((predicted - dev_y).numpy()))
    return min(errors)


def _compute_rmse(errors: Matrix) -> float:
    return float(np.sqrt((errors**2).mean(axis=0)).mean())
