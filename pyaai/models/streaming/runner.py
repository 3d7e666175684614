"""Running the ONNX graph of the causal network on consecutive chunks of audio."""

from collections.abc import Mapping, Sequence

import numpy as np
import onnxruntime

from pyaai.models.base import Prediction
from pyaai.models.streaming import timing
from pyaai.utils.arrays import Matrix, Vector

INPUT_NAMES = ("samples", "state", "speaker")
OUTPUT_NAMES = ("positions", "deviations", "next_state")
# Longer runs are slower, because their intermediate results do not fit in the CPU's cache.
MAX_RUN_SAMPLES = 256 * timing.STEP_SAMPLES


def create_session(graph: bytes, weights: Mapping[str, Matrix]) -> onnxruntime.InferenceSession:
    """Create a single-threaded session for `graph`, whose external initializers are `weights`."""
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    values = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in weights.values()]
    options.add_external_initializers(list(weights), values)
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def join_predictions(predictions: Sequence[Prediction]) -> Prediction:
    """Concatenate consecutive `predictions` of one `ChunkRunner`."""
    return Prediction(
        np.concatenate([part.times for part in predictions]),
        np.concatenate([part.values for part in predictions]),
        np.concatenate([part.deviations for part in predictions if part.deviations is not None]),
    )


class ChunkRunner:
    """The state of one stream of 16 kHz audio. Several runners may share a `session`."""

    def __init__(
        self, session: onnxruntime.InferenceSession, output_index: int, channel_count: int
    ) -> None:
        self._session = session
        self._speaker = np.array([output_index], np.int64)
        self._state = np.zeros(session.get_inputs()[INPUT_NAMES.index("state")].shape, np.float32)
        self._channel_count = channel_count
        self._pending: Vector = np.zeros(timing.LEADING_SAMPLES, np.float32)
        self._sample_count = 0
        self._next_frame = -timing.LEADING_FRAMES

    def push(self, samples: Vector) -> Prediction:
        """Append (samples,) audio at any level, and return the frames that it completes."""
        self._sample_count += len(samples)
        return self._run(samples, timing.count_frames(self._sample_count))

    def finish(self) -> Prediction:
        """Return the remaining frames, as if silence followed the audio."""
        silence = np.zeros(timing.count_trailing_samples(self._sample_count), np.float32)
        return self._run(silence, timing.count_frames(self._sample_count))

    def _run(self, samples: Vector, end_frame: int) -> Prediction:
        samples = np.concatenate([self._pending, samples], dtype=np.float32)
        step_count = len(samples) // timing.STEP_SAMPLES
        end = step_count * timing.STEP_SAMPLES
        self._pending = samples[end:].copy()
        outputs = np.empty((2, end // timing.HOP_SAMPLES, self._channel_count), np.float32)
        for start in range(0, end, MAX_RUN_SAMPLES):
            steps = samples[start : min(start + MAX_RUN_SAMPLES, end)]
            inputs = steps.reshape(-1, timing.STEP_SAMPLES), self._state, self._speaker
            *frames, self._state = self._session.run(
                OUTPUT_NAMES, dict(zip(INPUT_NAMES, inputs, strict=True))
            )
            outputs[:, start // timing.HOP_SAMPLES :][:, : len(frames[0])] = frames
        first_frame, self._next_frame = self._next_frame, self._next_frame + outputs.shape[1]
        indices = np.arange(max(first_frame, 0), min(self._next_frame, end_frame))
        positions, deviations = outputs[:, indices - first_frame]
        return Prediction(indices / timing.FRAME_RATE, positions, deviations)
