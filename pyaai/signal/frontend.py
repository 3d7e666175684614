"""A model's acoustic front end: the settings that training and inversion must share."""

import functools
from dataclasses import dataclass

import numpy as np

from pyaai.errors import InputError
from pyaai.formats.audio import Audio
from pyaai.signal.cmvn import normalize_features
from pyaai.signal.deltas import add_deltas, build_delta_windows
from pyaai.signal.framing import Framing
from pyaai.signal.level import normalize_level
from pyaai.signal.mel import (
    MelBank,
    MfccOptions,
    build_cepstral_transform,
    build_mel_bank,
    compute_mfcc,
)
from pyaai.signal.resample import resample
from pyaai.utils.arrays import Matrix, Vector
from pyaai.utils.options import option


@dataclass(frozen=True)
class Frontend(Framing):
    """Resampling and level normalization, then MFCC, optional CMVN, and deltas."""

    num_mel_bins: int = option(40, "number of triangular mel filters")
    num_ceps: int = option(13, "number of cepstra, including C0")
    low_freq: float = option(20.0, "lower edge of the filters, in Hz")
    # Resamplers differ in how they roll off above this.
    high_freq: float = option(-400.0, "upper edge, in Hz; 0 or less is relative to half the rate")
    noise_floor: float = option(
        3.0, "RMS of the white noise floor added to each filter, in 16-bit steps; speech has 1638"
    )
    cmvn: bool = option(False, "normalize each cepstrum to mean 0 and variance 1")
    cmn_window: int = option(600, "length of the sliding window of --cmvn, in frames")
    delta_order: int = option(2, "2 adds deltas and delta-deltas, 0 neither")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.cmn_window < 0:
            raise InputError(f"--cmn-window must be 0 or more frames, not {self.cmn_window}")
        # These calls validate the other settings before any audio is read.
        build_delta_windows(self.delta_order)
        build_mel_bank(self.mfcc_options, self.sample_rate)

    @property
    def dimensions(self) -> int:
        """The number of columns that `compute_features` returns."""
        return self.num_ceps * (self.delta_order + 1)

    @functools.cached_property
    def mfcc_options(self) -> MfccOptions:
        """The equivalent options of `compute_mfcc`."""
        return MfccOptions(
            frame_length=self.frame_length,
            frame_shift=self.frame_shift,
            num_mel_bins=self.num_mel_bins,
            num_ceps=self.num_ceps,
            low_freq=self.low_freq,
            high_freq=self.high_freq,
            noise_floor=self.noise_floor,
            use_energy=False,
        )

    def prepare_samples(self, audio: Audio) -> Vector:
        """Return the samples of `audio`, resampled and with their level normalized."""
        return normalize_level(resample(audio, self.sample_rate).samples, self.sample_rate)

    def compute_features(self, samples: Vector) -> Matrix:
        """Convert `samples` from `prepare_samples` to (frames, dimensions) features."""
        return self.postprocess_cepstra(self.compute_cepstra(samples))

    def compute_cepstra(self, samples: Vector) -> Matrix:
        """Convert `samples` from `prepare_samples` to (frames, num_ceps) MFCCs."""
        return compute_mfcc(Audio(samples, self.sample_rate), self.mfcc_options)

    def postprocess_cepstra(self, cepstra: Matrix) -> Matrix:
        """Apply CMVN, if enabled, to (frames, num_ceps) `cepstra`, and append the deltas."""
        if self.cmvn:
            cepstra = normalize_features(cepstra, norm_vars=True, window=self.cmn_window)
        return add_deltas(cepstra, self.delta_order)

    def compute_power_spectra(self, samples: Vector) -> Matrix:
        """Return the (frames, frequencies) pre-emphasized power spectra of prepared `samples`."""
        return np.concatenate([power for power, _ in self._bank.spectra.iter_batches(samples)])

    def convert_power_to_cepstra(self, power: Matrix) -> Matrix:
        """Convert (frames, frequencies) `power`, possibly enhanced, to (frames, num_ceps)."""
        return self._bank.compute_log_mel(power) @ build_cepstral_transform(self.mfcc_options)

    @property
    def _bank(self) -> MelBank:
        return build_mel_bank(self.mfcc_options, self.sample_rate)
