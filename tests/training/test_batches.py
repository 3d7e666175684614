import os

import numpy as np
import pytest
import torch

from pyaai.errors import InputError
from pyaai.training import batches
from pyaai.training.batches import iter_shuffle_buffers, prefetch_batches, prefetch_shuffled
from pyaai.training.options import TrainingOptions

CPU = torch.device("cpu")

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")


def create_utterances(lengths):
    frame_indices = np.arange(sum(lengths), dtype=np.float32)[:, None]
    return [(part, -part) for part in np.split(frame_indices, np.cumsum(lengths)[:-1])]


def test_buffers_yield_every_frame_once_with_its_target(monkeypatch):
    monkeypatch.setattr(batches, "SHUFFLE_BUFFER_VALUES", 30)
    buffers = list(iter_shuffle_buffers(create_utterances([9, 7, 1, 20, 3]), CPU))
    assert [len(buffer) for buffer in buffers] == [16, 21, 3]
    gathered = [buffer.gather_rows(rows) for buffer in buffers for rows in buffer.split_shuffled(4)]
    features, targets = (torch.cat(tensors).ravel() for tensors in zip(*gathered, strict=True))
    assert torch.equal(features, -targets)
    assert sorted(features.tolist()) == list(range(40)) != features.tolist()


def test_windows_do_not_cross_utterance_boundaries():
    (buffer,) = iter_shuffle_buffers(create_utterances([3, 4]), CPU)
    windows = buffer.gather_windows(torch.tensor([0, 2, 3, 5]), torch.tensor([-2, 0, 2]))
    assert windows[..., 0].tolist() == [[0, 0, 2], [0, 2, 2], [3, 3, 5], [3, 5, 6]]


def draw_value(item, rng):
    return item, rng.random(), os.getpid()


def test_prefetching_does_not_depend_on_the_worker_count():
    results = []
    for worker_count in 0, 2:
        torch_state, rng = torch.get_rng_state(), np.random.default_rng(0)
        options = TrainingOptions(num_workers=worker_count)
        epochs = [list(prefetch_shuffled(draw_value, range(21), rng, options)) for _ in range(2)]
        items, values, process_ids = zip(*epochs[0], *epochs[1], strict=True)
        assert sorted(items[:21]) == sorted(items[21:]) == list(range(21))
        assert len(set(values)) == 42
        assert (os.getpid() in process_ids) == (worker_count == 0)
        assert torch.equal(torch_state, torch.get_rng_state())
        results.append((items, values))
    assert results[0] == results[1]


def raise_input_error(index, rng):
    raise InputError(f"utterance {index} is invalid")


def test_an_input_error_in_a_worker_keeps_its_message():
    options = TrainingOptions(num_workers=1)
    with pytest.raises(InputError, match=r"^utterance 0 is invalid$"):
        list(prefetch_batches(raise_input_error, 2, np.random.default_rng(0), options))
