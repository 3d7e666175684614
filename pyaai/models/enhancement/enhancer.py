"""The DNN and log-MMSE enhancers. They share one interface, and run without torch."""

import functools
import hashlib
from dataclasses import dataclass

import numpy as np

from pyaai.formats.audio import Audio
from pyaai.models.enhancement.frontend import (
    EnhancedFeatures,
    EnhancerFrontend,
    NoisyFeatures,
    smooth_in_time,
)
from pyaai.models.enhancement.logmmse import enhance_logmmse
from pyaai.models.enhancement.options import EnhancerConfig
from pyaai.models.feedforward.network import Network
from pyaai.signal.frontend import Frontend
from pyaai.signal.level import normalize_level
from pyaai.signal.resample import resample
from pyaai.utils.arrays import Matrix, Vector


@dataclass(frozen=True)
class DnnEnhancer:
    """A network that estimates clean speech at the frames of `frontend`.

    `simulated` is true if it was trained on simulated speech.
    """

    frontend: Frontend
    config: EnhancerConfig
    network: Network
    simulated: bool = False

    @functools.cached_property
    def enhancer_frontend(self) -> EnhancerFrontend:
        """The feature extraction and the output decoding of `network`."""
        return EnhancerFrontend(self.frontend, self.config)

    @functools.cached_property
    def fingerprint(self) -> str:
        """A digest of the settings and the weights, which is equal for copies of an enhancer."""
        digest = hashlib.sha256(repr((self.frontend, self.config)).encode())
        for weights in self.network.weights.values():
            digest.update(weights.tobytes())
        return digest.hexdigest()

    def compute_cepstra(self, samples: Vector) -> Matrix:
        """Return the (frames, num_ceps) enhanced MFCCs of `samples` that `frontend` prepared."""
        return self._run_network(samples)[1].cepstra

    def compute_log_spectra(self, samples: Vector) -> Matrix:
        """Return the (frames, bins) enhanced log power of `samples` that `frontend` prepared."""
        noisy_power, gains = self._compute_gains(samples)
        return np.log(np.maximum(noisy_power * gains**2, np.finfo(np.float32).tiny))

    def enhance(self, audio: Audio) -> Audio:
        """Return the enhanced `audio`, with its rate, level, length and phase."""
        rate, stft = self.frontend.sample_rate, self.enhancer_frontend.stft
        samples = resample(audio, rate).samples
        padded = np.pad(samples, (0, max(self.frontend.length - len(samples), 0)))
        _, gains = self._compute_gains(normalize_level(padded, rate))
        enhanced = stft.filter(padded, lambda rows, _: gains.take(rows - stft.lead, 0, mode="clip"))
        restored = resample(Audio(enhanced, rate), audio.rate).samples[: len(audio.samples)]
        return Audio(np.pad(restored, (0, len(audio.samples) - len(restored))), audio.rate)

    def describe(self) -> str:
        """Return a one-line description, for display."""
        task = "multi-task" if self.config.multi_task else "single-task"
        return f"{task} DNN, {self.config.output} output, {self.network.parameter_count} parameters"

    def _run_network(
        self, samples: Vector
    ) -> tuple[NoisyFeatures[Matrix], EnhancedFeatures[Matrix]]:
        noisy = self.enhancer_frontend.extract_features(samples)
        outputs = self.network.forward(noisy.inputs)
        return noisy, self.enhancer_frontend.decoder.decode(outputs, noisy)

    def _compute_gains(self, samples: Vector) -> tuple[Matrix, Matrix]:
        """Return the noisy power and the amplitude gains, both (frames, bins)."""
        noisy, enhanced = self._run_network(samples)
        gains = np.sqrt(enhanced.power / noisy.power)
        if self.config.output == "mask":
            sharpened = smooth_in_time(gains) ** self.config.sharpness
            gains = self.config.least_gain + (1 - self.config.least_gain) * sharpened
        return noisy.power, gains


@dataclass(frozen=True)
class LogMmseEnhancer:
    """Log-MMSE enhancement, followed by the feature extraction of `frontend`."""

    frontend: Frontend

    @property
    def fingerprint(self) -> str:
        """A string that is equal for enhancers with equal settings."""
        return repr(self)

    def compute_cepstra(self, samples: Vector) -> Matrix:
        """Return the (frames, num_ceps) enhanced MFCCs of `samples` that `frontend` prepared."""
        enhanced = self.enhance(Audio(samples, self.frontend.sample_rate))
        return self.frontend.compute_cepstra(self.frontend.prepare_samples(enhanced))

    def enhance(self, audio: Audio) -> Audio:
        """Return the enhanced `audio`, with its rate, length and phase."""
        return enhance_logmmse(audio)

    def describe(self) -> str:
        """Return a one-line description, for display."""
        return "log-MMSE with IMCRA"


Enhancer = DnnEnhancer | LogMmseEnhancer
