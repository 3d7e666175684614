"""Inversion of audio that arrives in chunks, such as from a microphone."""

import numpy as np
from numpy.typing import ArrayLike

from pyaai.errors import InputError
from pyaai.formats.track import Track
from pyaai.inference.stream_resampler import StreamResampler
from pyaai.models.base import Model, Prediction
from pyaai.models.streaming.runner import join_predictions
from pyaai.models.streaming.system import StreamingSystem
from pyaai.signal.bandwidth import TELEPHONE_RATE
from pyaai.signal.framing import check_rate


class InversionStream:
    """Inverts one recording at `sample_rate` Hz, chunk by chunk, in constant memory.

    Joined, the tracks that `push` and `finish` return equal the track of the whole recording.
    `speaker` is one of the model's training speakers, or None for any other speaker.
    """

    def __init__(self, model: Model, sample_rate: int, speaker: str | None = None) -> None:
        system = model.inverter
        if not isinstance(system, StreamingSystem):
            raise InputError(
                f"the system {model.system} is not causal, so it cannot stream; use a model "
                "from streaming-train"
            )
        check_rate(sample_rate)
        if sample_rate <= TELEPHONE_RATE and not model.accepts_telephone_band:
            raise InputError(
                f"audio at {sample_rate} Hz is telephone-band, and the model was not trained on "
                "such audio; record at 16000 Hz or more"
            )
        model.check_speaker(speaker)
        self.channels = model.training.channels
        self._resampler = StreamResampler(sample_rate, system.sample_rate)
        self._runner = system.create_runner(speaker)
        self._is_finished = False

    def push(self, samples: ArrayLike) -> Track:
        """Append (samples,) or (samples, 1) audio, and return the frames that it completes.

        The chunk may have any length, and the track may be empty. The level does not matter.
        Times are in s from the first sample of the stream; values and deviations are in mm.
        """
        self._check_not_finished()
        chunk = np.asarray(samples, np.float32)
        if not chunk.ndim or chunk.shape[1:] not in ((), (1,)):
            raise InputError(
                f"a chunk must have the shape (samples,), not {chunk.shape}; select one channel"
            )
        if not np.isfinite(chunk).all():
            raise InputError("the chunk has NaN or infinite samples")
        return self._build_track(self._runner.push(self._resampler.push(chunk.ravel())))

    def finish(self) -> Track:
        """End the stream, and return the frames that were waiting for their look-ahead."""
        self._check_not_finished()
        self._is_finished = True
        predictions = [self._runner.push(self._resampler.finish()), self._runner.finish()]
        return self._build_track(join_predictions(predictions))

    def _check_not_finished(self) -> None:
        if self._is_finished:
            raise InputError("the stream has finished; create a new one for more audio")

    def _build_track(self, prediction: Prediction) -> Track:
        return Track(prediction.times, prediction.values, self.channels, prediction.deviations)
