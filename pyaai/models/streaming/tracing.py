"""Exporting the torch network as an ONNX graph that holds no weights."""

import functools
import logging
import warnings
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from pyaai.models.streaming.config import CausalNetworkConfig
from pyaai.models.streaming.network import CausalNetwork
from pyaai.models.streaming.runner import INPUT_NAMES, OUTPUT_NAMES
from pyaai.models.streaming.timing import STEP_SAMPLES

OPSET_VERSION = 18
# The version that goes with the opset. The exporter's default needs a newer onnxruntime.
IR_VERSION = 8


class _FunctionalNetwork(nn.Module):
    """Takes the weights as inputs, so that the exporter neither renames nor merges them."""

    def __init__(self, network: CausalNetwork) -> None:
        super().__init__()
        self.names = list(network.state_dict())
        # A tuple hides the network's own parameters from the exporter.
        self.networks = (network,)

    def forward(
        self, samples: Tensor, state: Tensor, speaker: Tensor, weights: list[Tensor]
    ) -> tuple[Tensor, ...]:
        named_weights = dict(zip(self.names, weights, strict=True))
        outputs = torch.func.functional_call(
            self.networks[0], named_weights, (samples, state, speaker)
        )
        return tuple(outputs)


@functools.cache
def trace_graph(
    config: CausalNetworkConfig, output_count: int, channel_count: int
) -> NDArray[np.uint8]:
    """Return the serialized ONNX model of `forward` of the `CausalNetwork` with these arguments.

    The weights are external initializers, named as in the network's `state_dict`.
    """
    network = CausalNetwork(config, output_count, channel_count)
    weights = {name: tensor.clone() for name, tensor in network.eval().state_dict().items()}
    inputs = (
        torch.zeros(50, STEP_SAMPLES),
        torch.zeros(network.measure_state_size()),
        torch.zeros(1, dtype=torch.int64),
        list(weights.values()),
    )
    # The exporter reports its own deprecations, and each optional package that is absent.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _FunctionalNetwork(network).eval(),
            inputs,
            input_names=[*INPUT_NAMES, *weights],
            output_names=OUTPUT_NAMES,
            dynamic_shapes=({0: "steps"}, None, None, [None] * len(weights)),
            opset_version=OPSET_VERSION,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    model.ir_version = IR_VERSION
    _remove_metadata(model)
    del model.graph.input[len(INPUT_NAMES) :]
    for name, tensor in weights.items():
        initializer = model.graph.initializer.add(name=name, dims=tensor.shape)
        initializer.data_type = onnx.TensorProto.FLOAT
        initializer.data_location = onnx.TensorProto.EXTERNAL
        initializer.external_data.add(key="location", value=name)
    return np.frombuffer(model.SerializeToString(), np.uint8)


def _remove_metadata(model: onnx.ModelProto) -> None:
    """Remove the exporter's annotations, whose stack traces hold paths of the training machine."""
    graph = model.graph
    del graph.value_info[:]
    items: list[Any] = [model, graph, *graph.node, *graph.input, *graph.output, *graph.initializer]
    for item in items:
        del item.metadata_props[:]
        item.ClearField("doc_string")
