"""Log mel energies and mel-frequency cepstral coefficients (MFCC)."""

import functools
from dataclasses import dataclass

import numpy as np

from pyaai.errors import InputError
from pyaai.formats.audio import Audio
from pyaai.signal.spectrum import PSF, SpectrumAnalyser, SpectrumOptions, create_analyser
from pyaai.utils.arrays import Matrix, Vector
from pyaai.utils.options import option

BAND_FILTER_COUNT = 8
# The options whose defaults differ from Kaldi's.
PRESET_DEFAULTS: dict[str, dict[str, object]] = {
    "kaldi": {},
    PSF: {"num_mel_bins": 26, "low_freq": 0.0, "window_type": "rectangular"},
}


@dataclass(frozen=True)
class FbankOptions(SpectrumOptions):
    """Filterbank options, with the names and defaults of Kaldi's compute-fbank-feats."""

    num_mel_bins: int = option(23, "number of triangular mel filters")
    low_freq: float = option(20.0, "lower edge of the filters, in Hz")
    high_freq: float = option(0.0, "upper edge, in Hz; 0 or less is relative to half the rate")
    noise_floor: float = option(
        0.0, "add the mean energy of white noise with this RMS, in 16-bit steps, to each filter"
    )
    use_energy: bool = option(False, "put the frame's log energy in the first column")


@dataclass(frozen=True)
class MfccOptions(FbankOptions):
    """MFCC options, with the names and defaults of Kaldi's compute-mfcc-feats."""

    use_energy: bool = option(True, "use the frame's log energy in place of C0")
    num_ceps: int = option(13, "number of cepstra, including C0")
    cepstral_lifter: float = option(22.0, "strength of the liftering; 0 disables it")

    def __post_init__(self) -> None:
        if not 1 <= self.num_ceps <= self.num_mel_bins:
            raise InputError(
                f"--num-ceps must be 1 to --num-mel-bins={self.num_mel_bins}, not {self.num_ceps}"
            )


def compute_fbank(audio: Audio, options: FbankOptions) -> Matrix:
    """Return the (frames, bins) log mel energies of `audio`, after the energy if `use_energy`."""
    bank = build_mel_bank(options, audio.rate)
    shape = bank.spectra.count_frames(len(audio.samples)), options.use_energy + len(bank.floor)
    features, start = np.empty(shape, np.float32), 0
    for power, energy in bank.spectra.iter_batches(audio.samples):
        rows = features[start : start + len(power)]
        start += len(power)
        rows[:, -len(bank.floor) :] = bank.compute_log_mel(power)
        if options.use_energy:
            rows[:, 0] = bank.compute_log(energy)
    return features


def compute_mfcc(audio: Audio, options: MfccOptions) -> Matrix:
    """Return the (frames, `options.num_ceps`) MFCCs of `audio`."""
    features = compute_fbank(audio, options)
    cepstra = features[:, -options.num_mel_bins :] @ build_cepstral_transform(options)
    if options.use_energy:
        cepstra[:, 0] = features[:, 0]
    return cepstra


@dataclass(frozen=True)
class MelBank:
    """(frequencies, bins) filter `weights`, and the (bins,) `floor` added to their outputs."""

    spectra: SpectrumAnalyser
    weights: Matrix
    floor: Vector
    min_energy: float

    def compute_log_mel(self, power: Matrix) -> Matrix:
        """Convert (frames, frequencies) `power` to (frames, bins) log energies."""
        energies = np.empty((len(power), len(self.floor)), power.dtype)
        power = power.reshape(len(power), len(self.weights))
        for frequencies, bins, weights in self._bands:
            np.matmul(power[:, frequencies], weights, out=energies[:, bins])
        energies += self.floor
        return self.compute_log(energies)

    def compute_log(self, energy: Matrix) -> Matrix:
        """Return the natural logarithm of `energy`, floored at `min_energy`."""
        return np.log(np.maximum(energy, self.min_energy))

    @functools.cached_property
    def _bands(self) -> list[tuple[slice, slice, Matrix]]:
        """Split `weights` into the non-zero blocks of a few filters, since most of it is zero."""
        bands = []
        for first_bin in range(0, len(self.floor), BAND_FILTER_COUNT):
            bins = slice(first_bin, first_bin + BAND_FILTER_COUNT)
            used = np.flatnonzero(self.weights[:, bins].any(axis=1))
            frequencies = slice(used[0], used[-1] + 1) if len(used) else slice(0, 1)
            bands.append((frequencies, bins, self.weights[frequencies, bins].copy()))
        return bands


@functools.cache
def build_mel_bank(options: FbankOptions, rate: int) -> MelBank:
    """Return the filterbank that `options` describes, for audio at `rate` Hz."""
    spectra = create_analyser(options, rate)
    bins, low = options.num_mel_bins, options.low_freq
    high = options.high_freq if options.high_freq > 0 else rate / 2 + options.high_freq
    if not 0 <= low < high <= rate / 2:
        raise InputError(
            f"the filters would span {low:g} to {high:g} Hz, but the audio spans 0 to "
            f"{rate / 2:g} Hz; change --low-freq or --high-freq"
        )
    if not 1 <= bins <= spectra.fft_size // 2:
        raise InputError(f"--num-mel-bins must be 1 to {spectra.fft_size // 2}, not {bins}")
    if not 0 <= options.noise_floor <= 32768:
        raise InputError(f"--noise-floor must be 0 to 32768, not {options.noise_floor}")

    if options.preset == PSF:
        from python_speech_features import get_filterbanks

        weights = get_filterbanks(bins, spectra.fft_size, rate, low, high).T
    else:
        weights = build_mel_filters(np.fft.rfftfreq(spectra.fft_size, 1 / rate), low, high, bins)
        if not weights.any(axis=0).all():
            raise InputError(
                f"--num-mel-bins={bins} leaves filters empty; lower it, or lengthen frames"
            )
    floor = options.noise_floor**2 * spectra.compute_white_noise_power() @ weights
    min_energy = float(np.finfo(np.float64 if options.preset == PSF else np.float32).eps)
    return MelBank(
        spectra, weights.astype(np.float32, order="F"), floor.astype(np.float32), min_energy
    )


@functools.cache
def build_cepstral_transform(options: MfccOptions) -> Matrix:
    """Return the (bins, num_ceps) orthonormal DCT-II of `options`, with liftering."""
    bins, lifter = options.num_mel_bins, options.cepstral_lifter
    orders = np.arange(options.num_ceps)
    transform = np.sqrt(2 / bins) * np.cos(np.pi / bins * np.outer(np.arange(bins) + 0.5, orders))
    transform[:, 0] /= np.sqrt(2)
    if lifter > 0:
        transform *= 1 + lifter / 2 * np.sin(np.pi * orders / lifter)
    return transform.astype(np.float32)


def build_mel_filters(frequencies: Vector, low: float, high: float, bins: int) -> Matrix:
    """Return (`frequencies`, `bins`) triangular mel filters between `low` and `high` Hz."""
    mels = np.log1p(frequencies / 700)
    edges, spacing = np.linspace(np.log1p(low / 700), np.log1p(high / 700), bins + 2, retstep=True)
    return np.maximum(1 - np.abs(mels[:, None] - edges[1:-1]) / spacing, 0)
