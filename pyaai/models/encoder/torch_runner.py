"""Running a stored encoder with torch, on a CPU or a GPU."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from pyaai.errors import InputError
from pyaai.models.encoder.backbones import load_backbone
from pyaai.models.encoder.extractor import FeatureExtractor, Runner
from pyaai.models.encoder.network import FeatureNetwork, Head
from pyaai.models.encoder.onnx_runner import map_in_threads
from pyaai.training.trainer import make_autocast_context
from pyaai.training.weights import load_weights
from pyaai.utils.arrays import Matrix, Vector

GPU_BATCH_SIZE = 64


@contextmanager
def use_one_thread() -> Iterator[None]:
    """Keep torch out of its OpenMP thread pool, which deadlocks in a forked child process."""
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(thread_count)


@use_one_thread()
def build_network(extractor: FeatureExtractor) -> FeatureNetwork:
    """Return the frozen float32 network of `extractor` on the CPU, with its adapters merged."""
    backbone, head = load_backbone(extractor.pretrained, extractor.layers), None
    if extractor.head_config:
        # The initial weights are overwritten, so they should not advance the caller's generator.
        with torch.random.fork_rng(devices=[]):
            head = Head(backbone, extractor.head_config)
        load_weights(head, extractor.weights)
        for adapter, layer in head.adapted_layers:
            adapter.merge(layer)
        head.adapters, head.adapted_layers = torch.nn.ModuleList(), []
    return FeatureNetwork(backbone, head).requires_grad_(False).eval()


def create_torch_runner(network: FeatureNetwork, device_name: str) -> Runner:
    """Move `network` to the device `device_name`, and return a function that runs it."""
    if device_name != "cpu" and not torch.cuda.is_available():
        raise InputError(f"the device is {device_name}, but torch finds no GPU; use cpu")
    device = torch.device(device_name)
    with use_one_thread():
        network.to(device).backbone.prepare_for_device(device)
    if device.type != "cpu":
        return lambda windows: run_batches(network, windows, device)

    def run_in_threads(windows: list[Vector]) -> list[Matrix]:
        with use_one_thread():
            return map_in_threads(
                lambda window: run_batches(network, [window], device)[0],
                windows,
                lambda: torch.set_num_threads(1),
            )

    return run_in_threads


def run_batches(
    network: FeatureNetwork, windows: list[Vector], device: torch.device
) -> list[Matrix]:
    """Return the features of `windows`, computed on `device` in batches of similar length."""
    batch_size = 1 if device.type == "cpu" else GPU_BATCH_SIZE
    order = sorted(range(len(windows)), key=lambda index: len(windows[index]))
    features: dict[int, Matrix] = {}
    with torch.no_grad(), make_autocast_context(device):
        for start in range(0, len(order), batch_size):
            indices = order[start : start + batch_size]
            batch = [torch.from_numpy(windows[index]).to(device) for index in indices]
            outputs = (output.cpu().numpy() for output in network.forward_windows(batch))
            features.update(zip(indices, outputs, strict=True))
    return [features[index] for index in range(len(windows))]
