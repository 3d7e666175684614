import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pyaai.models.enhancement.augmentation import MixtureSampler, synthesize_noise
from pyaai.models.enhancement.options import MixtureOptions
from pyaai.signal.mixing import NoiseBank

WHITE_NOISE = np.random.default_rng(0).normal(0, 0.1, 9000).astype(np.float32)
NOISES = NoiseBank({"white": WHITE_NOISE, "impulsive": np.pad(WHITE_NOISE[:40], 4000)}, 8000)


@given(st.integers(0, 1000), st.integers(160, 5000))
def test_mixture_snrs_are_within_the_configured_range(seed, length):
    options = MixtureOptions(snrs=(10,), snr_spread=4, invented_noise=0.5)
    mixture = MixtureSampler(NOISES, options).draw_mixture(
        WHITE_NOISE[:length], np.random.default_rng(seed)
    )
    assert mixture.noisy.dtype == np.float32
    if (noise := mixture.noisy - mixture.speech).any():
        assert 5.99 < 10 * np.log10(np.sum(mixture.speech**2) / np.sum(noise**2)) < 10.01


def test_synthesized_noises_vary_in_spectrum_and_envelope():
    rng, source = np.random.default_rng(0), NoiseBank({"white": WHITE_NOISE}, 8000)

    def measure_variability(noises):
        bands = (np.abs(np.fft.rfft(noises)) ** 2)[:, :2400].reshape(len(noises), 6, -1)
        intervals = np.square(noises).reshape(len(noises), 10, -1)
        return np.array(
            [np.log(part.mean(axis=2)).std(axis=1).mean() for part in (bands, intervals)]
        )

    synthesized = measure_variability([synthesize_noise(source, 8000, rng) for _ in range(20)])
    assert (synthesized > 4 * measure_variability([source.draw_segment("white", 8000, rng)])).all()
