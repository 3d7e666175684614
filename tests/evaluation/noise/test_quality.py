import numpy as np
import pytest

from pyaai.evaluation.noise.quality import measure_quality
from pyaai.formats.audio import Audio
from pyaai.signal.mixing import mix_at_snr
from pyaai.signal.resample import resample
from pyaai.tables.datadir import DataDir

pesq = pytest.importorskip("pesq")
pystoi = pytest.importorskip("pystoi")


@pytest.fixture(scope="module")
def speech(small_corpus):
    return resample(next(DataDir(small_corpus / "test").waves())[1], 8000)


def test_the_scores_match_pesq_and_pystoi(speech):
    noise = np.random.default_rng(0).normal(size=len(speech.samples)).astype(np.float32)
    noisy = mix_at_snr(speech.samples, noise, 10).noisy
    quality = measure_quality(speech, Audio(noisy, 8000))
    assert quality.pesq == pytest.approx(pesq.pesq(8000, speech.samples, noisy, "nb"))
    assert quality.stoi == pytest.approx(pystoi.stoi(speech.samples, noisy, 8000), abs=0.02)
    assert not quality.problem


def test_rates_may_differ(speech):
    quality = measure_quality(resample(speech, 44100), speech)
    assert quality.pesq > 4.3
    assert quality.stoi > 0.99


@pytest.mark.parametrize(
    ("change", "problem"), [(np.zeros_like, "is silent"), (lambda x: x[:-800], "but the clean")]
)
def test_an_undefined_measure_has_a_reason(speech, change, problem):
    quality = measure_quality(speech, Audio(change(speech.samples), 8000))
    assert np.isnan(quality[:2]).all()
    assert problem in quality.problem


def test_very_short_and_very_long_audio(speech):
    short, long = (Audio(np.resize(speech.samples[4000:], n), 8000) for n in (2400, 21 * 8000))
    assert np.isnan(measure_quality(short, short).stoi)
    quality = measure_quality(long, long)
    assert quality.pesq > 4.5
    assert quality.stoi == pytest.approx(1)
