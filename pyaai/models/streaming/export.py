"""Self-contained ONNX files of a streaming model, for use outside pyaai. They need no torch."""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from pyaai.errors import InputError
from pyaai.models.base import Model
from pyaai.models.streaming import timing
from pyaai.models.streaming.system import StreamingSystem

# The nodes that `ChunkRunner` stands for, around the stored graph, in ONNX's text format.
RECORDING_NODES = f"""
    wrapper () => () <
        int64[1] zero = {{0}},
        int64[1] one = {{1}},
        int64[1] hop_samples = {{{timing.HOP_SAMPLES}}},
        int64[1] step_samples = {{{timing.STEP_SAMPLES}}},
        int64[1] leading_samples = {{{timing.LEADING_SAMPLES}}},
        int64[1] leading_frames = {{{timing.LEADING_FRAMES}}},
        int64[1] lookahead_samples = {{{timing.LOOKAHEAD_SAMPLES}}},
        int64[2] step_shape = {{-1, {timing.STEP_SAMPLES}}}
    > {{
        sample_count = Shape(waveform)
        remainder = Mod(sample_count, step_samples)
        trailing_samples = Sub(lookahead_samples, remainder)
        padding = Concat<axis = 0>(leading_samples, trailing_samples)
        padded_waveform = Pad(waveform, padding)
        samples = Reshape(padded_waveform, step_shape)
        hop_count = Div(sample_count, hop_samples)
        frame_count = Add(hop_count, one)
        end_frame = Add(leading_frames, frame_count)
        positions = Slice(step_positions, leading_frames, end_frame, zero)
        deviations = Slice(step_deviations, leading_frames, end_frame, zero)
    }}
"""


def export_onnx(model: Model, speaker: str | None = None, streaming: bool = False) -> bytes:
    """Return an ONNX file of `model`, with its feature extraction and its output for `speaker`.

    The graph maps `waveform` (samples,) at 16 kHz to `positions` and `deviations`, both
    (frames, channels) in mm at 100 Hz. With `streaming`, it maps `samples` (steps, 320) and `state`
    to those of 2 * steps frames and `next_state`. The metadata gives the channels and frame times.
    """
    system = model.inverter
    if not isinstance(system, StreamingSystem):
        raise InputError(
            f"the model holds the system {model.system}, but only models from "
            "streaming-train can be exported"
        )
    model.check_speaker(speaker)
    proto = onnx.load_from_string(system.graph.tobytes())
    graph = proto.graph
    for initializer in graph.initializer:
        if (array := system.weights.get(initializer.name)) is not None:
            initializer.CopyFrom(numpy_helper.from_array(array, initializer.name))
    _fix_last_input(graph, np.array([system.get_output_index(speaker)], np.int64))
    first_frame_samples = timing.LEADING_SAMPLES - timing.LEADING_FRAMES * timing.HOP_SAMPLES
    if not streaming:
        _wrap_for_recordings(graph, len(model.training.channels))
        first_frame_samples = 0
    metadata = {
        "channels": json.dumps(model.training.channels),
        "coordinate_frame": model.get_coordinate_frame(speaker).name,
        "simulated": json.dumps(model.training.simulated),
        "sample_rate": str(timing.SAMPLE_RATE),
        "frame_rate": str(timing.FRAME_RATE),
        "first_frame_time_s": str(first_frame_samples / timing.SAMPLE_RATE),
    }
    helper.set_model_props(proto, metadata)
    return bytes(proto.SerializeToString())


def _fix_last_input(graph: onnx.GraphProto, value: np.ndarray) -> None:
    graph.initializer.append(numpy_helper.from_array(value, graph.input.pop().name))


def _wrap_for_recordings(graph: onnx.GraphProto, channel_count: int) -> None:
    """Start from a zero state, pad the waveform to whole steps, and trim the outputs."""
    state_size = graph.input[-1].type.tensor_type.shape.dim[0].dim_value
    _fix_last_input(graph, np.zeros(state_size, np.float32))
    output_names = ("positions", "deviations")
    for node in graph.node:
        node.output[:] = [f"step_{name}" if name in output_names else name for name in node.output]
    wrapper = onnx.parser.parse_graph(RECORDING_NODES)
    nodes = [*wrapper.node[: -len(output_names)], *graph.node, *wrapper.node[-len(output_names) :]]
    inputs = [helper.make_tensor_value_info("waveform", TensorProto.FLOAT, ["samples"])]
    outputs = [
        helper.make_tensor_value_info(name, TensorProto.FLOAT, ["frames", channel_count])
        for name in output_names
    ]
    initializers = [*wrapper.initializer, *graph.initializer]
    graph.CopyFrom(helper.make_graph(nodes, "inversion", inputs, outputs, initializers))
