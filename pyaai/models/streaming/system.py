"""The trained streaming system, as it is stored in a model file."""

import functools
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from pyaai.models.base import InversionOptions, Prediction
from pyaai.models.streaming import timing
from pyaai.models.streaming.config import CausalNetworkConfig
from pyaai.models.streaming.runner import ChunkRunner, create_session, join_predictions
from pyaai.signal.level import Samples
from pyaai.utils.arrays import Matrix
from pyaai.utils.progress import show_progress

if TYPE_CHECKING:
    from pyaai.models.streaming.network import InversionModule

BLOCK_SAMPLES = 60 * timing.SAMPLE_RATE


@dataclass(frozen=True)
class StreamingSystem:
    """A causal network, which onnxruntime runs without torch.

    Attributes:
        config: The architecture.
        speakers: The speakers of outputs 1 and above. Output 0 serves unnamed speakers.
        weights: The state of the torch module, which the ONNX graph refers to by name.
        graph: The serialized ONNX model, without its weights.
    """

    config: CausalNetworkConfig
    speakers: tuple[str, ...]
    weights: dict[str, Matrix]
    graph: NDArray[np.uint8]

    is_causal: ClassVar[bool] = True

    @property
    def sample_rate(self) -> int:
        return timing.SAMPLE_RATE

    def invert(self, samples: Samples, options: InversionOptions, /) -> Prediction:
        """Invert (samples,) audio at 16 kHz and at any level, reading it a block at a time."""
        starts = show_progress(range(0, len(samples), BLOCK_SAMPLES), unit=" min")
        runner = self.create_runner(options.speaker)
        predictions = [runner.push(samples[start : start + BLOCK_SAMPLES]) for start in starts]
        return join_predictions([*predictions, runner.finish()])

    def create_runner(self, speaker: str | None = None) -> ChunkRunner:
        """Start a stream of 16 kHz audio for `speaker`, or for an unnamed speaker if None."""
        return ChunkRunner(self._session, self.get_output_index(speaker), self._channel_count)

    def create_module(self, speaker: str | None = None) -> "InversionModule":
        """Return a torch module in evaluation mode, with frozen weights, for `speaker`."""
        from pyaai.models.streaming.network import CausalNetwork, InversionModule
        from pyaai.training.weights import load_weights

        network = CausalNetwork(self.config, len(self.speakers) + 1, self._channel_count)
        load_weights(network, self.weights)
        module = InversionModule(network, self.get_output_index(speaker))
        return module.eval().requires_grad_(False)

    def get_output_index(self, speaker: str | None) -> int:
        """Return the value of the graph's `speaker` input for `speaker`."""
        return 0 if speaker is None else self.speakers.index(speaker) + 1

    def describe(self) -> dict[str, object]:
        return {
            "look-ahead": f"{1000 * timing.LOOKAHEAD_SAMPLES / timing.SAMPLE_RATE:g} ms",
            "blocks": len(self.config.dilations),
            "width": self.config.width,
            "parameters": sum(array.size for array in self.weights.values()),
        }

    @property
    def _channel_count(self) -> int:
        return int(self.weights["outputs.offsets"].shape[1])

    @functools.cached_property
    def _session(self) -> onnxruntime.InferenceSession:
        return create_session(self.graph.tobytes(), self.weights)

    def __getstate__(self) -> dict[str, object]:
        """Leave out the session, which a worker process creates again at its first use."""
        return {field.name: getattr(self, field.name) for field in fields(self)}
