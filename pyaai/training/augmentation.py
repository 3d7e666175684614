"""Waveform augmentation of whole batches, on the training device.

It simulates other vocal tracts, microphones, rooms and noise, and never delays the speech, so the
targets stay aligned. Random numbers come from torch's global generator.
"""

import math

import torch
from torch import Tensor, nn

from pyaai.signal.level import SPEECH_RMS
from pyaai.signal.mixing import NoiseBank
from pyaai.training.augmentation_options import AugmentationOptions
from pyaai.training.utterances import SAMPLE_RATE

FFT_SIZE = 512
# Cepstral coefficients of the spectral envelope: fewer than the pitch period at 400 Hz.
ENVELOPE_ORDER = 36
MAX_ENVELOPE_GAIN_DB = 24
EQUALIZER_TERMS = 6
REVERBERATION_TIMES_S = (0.15, 1.0)
DIRECT_TO_REVERBERANT_DB = (-15.0, 12.0)
BABBLE_VOICES = 6
HISS_SNR_DB = (20.0, 45.0)
TELEPHONE_LOW_HZ, TELEPHONE_HIGH_HZ = (0.0, 400.0), (3200.0, 4000.0)
GAIN_DB = (-3.0, 3.0)
LEVEL_BLOCK = SAMPLE_RATE // 50
EPSILON = 1e-12


class Augmenter(nn.Module):
    """Degrades (batch, samples) speech at 16 kHz, and returns it at the normalized level."""

    noise: Tensor
    noise_bounds: Tensor

    def __init__(self, options: AugmentationOptions, noises: NoiseBank | None = None) -> None:
        super().__init__()
        self.options = options
        recordings = [torch.tensor(x) for x in noises.recordings.values()] if noises else []
        lengths = torch.tensor([0, *map(len, recordings)])
        self.register_buffer("noise", torch.cat([torch.zeros(0), *recordings]), persistent=False)
        self.register_buffer("noise_bounds", lengths.cumsum(0), persistent=False)

    @torch.no_grad()
    def forward(self, samples: Tensor) -> Tensor:
        options = self.options
        with torch.autocast(samples.device.type, enabled=False):
            if options.formant_shift:
                limit = math.log1p(options.formant_shift)
                samples = shift_formants(samples, _draw_uniform(samples, -limit, limit).exp())
            speech = samples
            if options.reverb:
                samples = _replace_fraction(samples, add_reverberation(samples), options.reverb)
            if len(self.noise):
                noisy = self._mix(samples, _equalize(self._draw_noise(samples), options.equalizer))
                samples = _replace_fraction(samples, noisy, options.noise_fraction)
            if options.babble:
                noisy = self._mix(samples, _make_babble(speech))
                samples = _replace_fraction(samples, noisy, options.babble)
            samples = _equalize(samples, options.equalizer)
            hiss_rms = SPEECH_RMS / _draw_gain(samples, *HISS_SNR_DB)
            noisy = samples + hiss_rms * torch.randn_like(samples)
            samples = _replace_fraction(samples, noisy, options.hiss)
            samples = _replace_fraction(samples, _band_pass(samples), options.telephone)
            return _normalize_level(samples) * _draw_gain(samples, *GAIN_DB)

    def _draw_noise(self, samples: Tensor) -> Tensor:
        """Cut a segment of a random recording for each example, wrapping around at its end."""
        device = samples.device
        index = torch.randint(len(self.noise_bounds) - 1, (len(samples), 1), device=device)
        start, length = self.noise_bounds[index], self.noise_bounds.diff()[index]
        offset = (_draw_uniform(samples, 0, 1) * length).long()
        return self.noise[start + (offset + torch.arange(samples.shape[1], device=device)) % length]

    def _mix(self, speech: Tensor, noise: Tensor) -> Tensor:
        ratio = _draw_gain(speech, self.options.min_snr, self.options.max_snr)
        return speech + noise * _compute_rms(speech) / (_compute_rms(noise) * ratio)


def shift_formants(samples: Tensor, factors: Tensor) -> Tensor:
    """Multiply the formant frequencies of (batch, samples) audio by (batch, 1) `factors`.

    Each frame is filtered by the ratio of its warped spectral envelope to its own, which leaves the
    harmonics, and so the pitch, where they are.
    """
    window = torch.hann_window(FFT_SIZE, device=samples.device)
    spectra = torch.stft(samples, FFT_SIZE, window=window, return_complex=True)
    cepstra = torch.fft.irfft((spectra.abs() + 1e-4).log(), dim=1)[:, 1:ENVELOPE_ORDER]
    orders = torch.arange(1, ENVELOPE_ORDER, device=samples.device)
    angles = torch.linspace(0, math.pi, spectra.shape[1], device=samples.device)
    warped_angles = (angles / factors).clamp(max=math.pi)
    basis = (warped_angles[..., None] * orders).cos() - (angles[:, None] * orders).cos()
    limit = MAX_ENVELOPE_GAIN_DB * math.log(10) / 20
    gains = (2 * basis @ cepstra).clamp(-limit, limit).exp()
    return torch.istft(spectra * gains, FFT_SIZE, window=window, length=samples.shape[1])


def add_reverberation(samples: Tensor) -> Tensor:
    """Convolve each row of (batch, samples) with a direct path plus exponentially decaying noise.

    High frequencies decay faster than low ones, as in real rooms.
    """
    length = round(REVERBERATION_TIMES_S[1] * SAMPLE_RATE)
    times = torch.arange(length, device=samples.device) / SAMPLE_RATE
    noise = torch.randn(len(samples), length, device=samples.device)
    low_band = _apply_filter(noise, (1 + (_get_frequencies(noise) / 2000) ** 2) ** -1)
    decay = 10 ** (-3 * times / _draw_uniform(samples, *REVERBERATION_TIMES_S))
    tail = low_band * decay + (noise - low_band) * decay ** _draw_uniform(samples, 1, 2)
    tail = tail * (times > _draw_uniform(samples, 0, 0.015))
    response = tail / tail.norm(dim=1, keepdim=True)
    response[:, :1] = _draw_gain(samples, *DIRECT_TO_REVERBERANT_DB)
    response = response / response.norm(dim=1, keepdim=True)
    size = 1 << (samples.shape[1] + length).bit_length()
    product = torch.fft.rfft(samples, size) * torch.fft.rfft(response, size)
    return torch.fft.irfft(product, size)[:, : samples.shape[1]]


def _make_babble(speech: Tensor) -> Tensor:
    """Sum other rows of the batch, each shifted in time."""
    step = speech.shape[1] // (BABBLE_VOICES + 1)
    voices = [speech.roll((voice, voice * step), (0, 1)) for voice in range(1, BABBLE_VOICES + 1)]
    return torch.stack(voices).sum(dim=0)


def _equalize(samples: Tensor, std_db: float) -> Tensor:
    """Apply a random frequency response that is smooth on the mel scale."""
    if not std_db:
        return samples
    mels = torch.log1p(_get_frequencies(samples) / 700)
    orders = torch.arange(1, EQUALIZER_TERMS + 1, device=samples.device)[:, None]
    weights = torch.randn(len(samples), EQUALIZER_TERMS, device=samples.device)
    gains_db = weights @ (math.pi * orders * mels / mels[-1]).cos() * (2 / EQUALIZER_TERMS) ** 0.5
    return _apply_filter(samples, 10 ** (std_db * gains_db / 20))


def _band_pass(samples: Tensor) -> Tensor:
    """Apply Butterworth magnitudes: of order 4 below the telephone band, and 60 above it."""
    frequencies = _get_frequencies(samples).clamp(min=1)
    low, high = (_draw_uniform(samples, *edge) for edge in (TELEPHONE_LOW_HZ, TELEPHONE_HIGH_HZ))
    attenuation = (1 + (low / frequencies) ** 8) * (1 + (frequencies / high) ** 120)
    return _apply_filter(samples, attenuation.rsqrt())


def _normalize_level(samples: Tensor) -> Tensor:
    """Scale the power-weighted mean power to SPEECH_RMS ** 2, as inference does for 4 s spans."""
    power = samples.unfold(1, LEVEL_BLOCK, LEVEL_BLOCK).square().mean(dim=2) + EPSILON
    level = power.square().sum(dim=1, keepdim=True) / power.sum(dim=1, keepdim=True)
    return samples * SPEECH_RMS * level.rsqrt()


def _apply_filter(samples: Tensor, gains: Tensor) -> Tensor:
    return torch.fft.irfft(torch.fft.rfft(samples) * gains, samples.shape[1])


def _get_frequencies(samples: Tensor) -> Tensor:
    return torch.fft.rfftfreq(samples.shape[1], 1 / SAMPLE_RATE, device=samples.device)


def _compute_rms(samples: Tensor) -> Tensor:
    return (samples.square().mean(dim=1, keepdim=True) + EPSILON).sqrt()


def _replace_fraction(original: Tensor, changed: Tensor, fraction: float) -> Tensor:
    return torch.where(_draw_uniform(original, 0, 1) < fraction, changed, original)


def _draw_uniform(samples: Tensor, low: float, high: float) -> Tensor:
    """Return a (batch, 1) value for each row of `samples`."""
    return low + (high - low) * torch.rand(len(samples), 1, device=samples.device)


def _draw_gain(samples: Tensor, low_db: float, high_db: float) -> Tensor:
    return 10 ** (_draw_uniform(samples, low_db, high_db) / 20)
