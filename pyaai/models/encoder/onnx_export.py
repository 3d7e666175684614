"""Exporting a w2v-BERT network to ONNX, with its large matrix products in 8-bit integers."""

import logging
import shutil
import tempfile
import warnings
from pathlib import Path

import scipy.linalg
import torch
from torch import Tensor, nn

from pyaai.errors import InputError
from pyaai.models.encoder.backbones import Wav2Vec2Bert
from pyaai.models.encoder.extractor import Runner
from pyaai.models.encoder.network import FeatureNetwork
from pyaai.models.encoder.onnx_runner import CACHE_VARIABLE, load_onnx_runner
from pyaai.models.encoder.options import HOP
from pyaai.models.encoder.torch_runner import use_one_thread
from pyaai.utils.files import atomic_output

# Narrower encoders are fast enough in torch.
MIN_HIDDEN_SIZE = 768
# ONNX's protobuf holds at most 2 GB, and the float32 graph is written first.
MAX_PARAMETER_COUNT = 480_000_000
MAX_CACHED_EXPORTS = 8
ROTATION_SIZE = 32

log = logging.getLogger(__name__)


class RotatedLinear(nn.Module):
    """An equivalent of a linear layer that applies a Hadamard transform to inputs and weights.

    The transform spreads a few very large values over their neighbours, which nearly halves the
    quantization error.
    """

    rotation: Tensor

    def __init__(self, linear: nn.Linear, rotation: Tensor) -> None:
        super().__init__()
        self.register_buffer("rotation", rotation)
        self.matrix = nn.Parameter(self._rotate(linear.weight).T.contiguous(), requires_grad=False)
        self.bias = linear.bias

    def forward(self, frames: Tensor) -> Tensor:
        product = self._rotate(frames) @ self.matrix
        return product if self.bias is None else product + self.bias

    def _rotate(self, rows: Tensor) -> Tensor:
        return (rows.reshape(-1, ROTATION_SIZE) @ self.rotation).reshape(rows.shape)


def is_exportable(network: FeatureNetwork) -> bool:
    """Tell whether `network` is a w2v-BERT of a size at which quantization pays."""
    backbone = network.backbone
    return (
        isinstance(backbone, Wav2Vec2Bert)
        and backbone.width % (ROTATION_SIZE * len(backbone.layers)) == 0
        and backbone.width >= MIN_HIDDEN_SIZE * len(backbone.layers)
        and sum(parameter.numel() for parameter in backbone.parameters()) <= MAX_PARAMETER_COUNT
    )


def export_and_load(network: FeatureNetwork, cache_path: Path) -> Runner:
    """Export `network`, keep the export in `cache_path` if that is writable, and load it."""
    log.warning("converting the encoder for this processor; this happens once for each model")
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "quantized.onnx")
        export_quantized(network, path)
        try:
            cache_path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("rb") as source, atomic_output(cache_path) as file:
                shutil.copyfileobj(source, file)
            exports = sorted(cache_path.parent.glob("*.onnx"), key=lambda p: p.stat().st_mtime)
            for export in exports[:-MAX_CACHED_EXPORTS]:
                export.unlink(missing_ok=True)
        except (OSError, InputError) as error:
            log.warning("cannot cache the converted encoder (%s); set %s", error, CACHE_VARIABLE)
        if not (runner := load_onnx_runner(path)):
            raise InputError("onnxruntime cannot load the converted encoder; upgrade onnxruntime")
    return runner


def export_quantized(network: FeatureNetwork, path: Path) -> None:
    """Write `network`, which this modifies, to `path`. Its input is (1, frames * HOP) `samples`."""
    from onnxruntime.quantization import QuantType, quantize_dynamic

    frame_count = torch.export.Dim("frame_count", min=1)
    with use_one_thread(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        _rotate_linear_layers(network.backbone.blocks)
        logging.disable(logging.WARNING)
        try:
            program = torch.onnx.export(
                network,
                (torch.zeros(1, 50 * HOP),),
                input_names=["samples"],
                dynamic_shapes=({1: HOP * frame_count},),
                verbose=False,
            )
            assert program is not None
            model = program.model_proto
            del model.graph.value_info[:]
            # The front end, the head and the rotations stay in float32.
            weights = {
                tensor.name for tensor in model.graph.initializer if ".matrix" in tensor.name
            }
            nodes = [node.name for node in model.graph.node if weights.intersection(node.input)]
            # Without VNNI, x86 sums pairs of products in 16 bits, which 8-bit weights overflow.
            quantize_dynamic(
                model,
                path,
                ["MatMul"],
                per_channel=True,
                reduce_range=True,
                weight_type=QuantType.QInt8,
                nodes_to_quantize=nodes,
            )
        finally:
            logging.disable(logging.NOTSET)


def _rotate_linear_layers(blocks: nn.Module) -> None:
    """Replace each linear layer of `blocks` by a `RotatedLinear`."""
    rotation = torch.tensor(scipy.linalg.hadamard(ROTATION_SIZE) / ROTATION_SIZE**0.5).float()
    for name, module in list(blocks.named_modules()):
        if isinstance(module, nn.Linear):
            blocks.set_submodule(name, RotatedLinear(module, rotation))
