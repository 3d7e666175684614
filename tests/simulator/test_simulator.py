import numpy as np
import pytest
from scipy.linalg import solve_toeplitz

from pyaai.errors import InputError
from pyaai.simulator.corpus import simulate_corpus
from pyaai.simulator.options import SimulationOptions
from pyaai.simulator.phones import VOWELS
from pyaai.simulator.speaker import Speaker
from pyaai.simulator.synthesis import synthesize_audio
from pyaai.simulator.utterance import draw_prompt, simulate_recording
from pyaai.simulator.vocal_tract import (
    compute_area_function,
    compute_palate_height,
    compute_sensor_positions,
)
from pyaai.tables.datadir import DataDir
from pyaai.text.lexicon import Lexicon
from pyaai.text.pinyin import SYLLABLES

RATE = 16000


def synthesize_text(text, speaker=2, seed=0):
    rng = np.random.default_rng(seed)
    return simulate_recording(text, Speaker.draw(speaker, rng), rng)


def get_phone_samples(recording, phone):
    start, duration = next((s, d) for name, s, d in recording.phones if name == phone)
    return recording.audio.samples[round(start * RATE) : round((start + duration) * RATE)]


def measure_formants(areas):
    """Excite a static tube with noise, and estimate its resonances by linear prediction."""
    whisper = np.tile([0.0, 1.0, 0.0, 0.0], (500, 1))
    rng = np.random.default_rng(0)
    samples = synthesize_audio(np.tile(areas, (500, 1)), whisper, np.full(500, 100.0), 0.6, rng)
    lags = np.array([samples[lag:] @ samples[: len(samples) - lag] for lag in range(21)], float)
    poles = np.roots([1, *-solve_toeplitz(lags[:-1], lags[1:])])
    return np.sort(np.angle(poles[(poles.imag > 0) & (abs(poles) > 0.9)])) * RATE / (2 * np.pi)


def test_a_uniform_tube_resonates_at_odd_quarter_wavelengths():
    np.testing.assert_allclose(measure_formants(np.full(16, 3.0))[:3], [500, 1500, 2500], rtol=0.04)


def test_corner_vowels_have_their_formants():
    i, a, u = (
        measure_formants(
            compute_area_function(compute_sensor_positions(np.array([VOWELS[v]], float)), 16)[0]
        )
        for v in "iau"
    )
    assert i[0] < 380 and i[1] > 1900
    assert a[0] > 620 and a[1] < 1500
    assert u[0] < 400 and u[1] < 1100


def test_different_postures_can_give_the_same_formants():
    postures = np.array([VOWELS["a"], VOWELS["a"]._replace(jaw_gap=3, tip_gap=18)], float)
    sensors = compute_sensor_positions(postures)
    first, second = (measure_formants(areas)[:2] for areas in compute_area_function(sensors, 16))
    assert abs(sensors[0] - sensors[1]).max() > 5
    np.testing.assert_allclose(first, second, rtol=0.05)


def test_the_tongue_stays_below_the_palate():
    sensors = compute_sensor_positions(np.random.default_rng(0).normal(0, 6, (500, 8)))
    assert (sensors[:, 8::2] <= compute_palate_height(sensors[:, 7::2])).all()


def test_every_syllable_has_the_phones_of_the_lexicon():
    text = " ".join(f"{syllable}1" for syllable in SYLLABLES)
    recording = synthesize_text(text)
    expected = [
        phone for word in Lexicon().get_pronunciations(text) for phone in word.pronunciations[0]
    ]
    names, starts, durations = zip(*recording.phones, strict=True)
    assert [name for name in names if name != "sil"] == expected
    assert min(durations) >= 0.06
    np.testing.assert_allclose(np.cumsum(durations), [*starts[1:], recording.audio.duration])
    assert 0.1 < abs(recording.audio.samples).max() < 1


def test_tones_rise_and_fall():
    def measure_pitch_ratio(tone):
        def measure_period(part):
            return 60 + np.correlate(part, part, "full")[len(part) + 59 :][:200].argmax()

        first, _, last = np.array_split(get_phone_samples(synthesize_text(f"ma{tone}"), "a"), 3)
        return measure_period(first) / measure_period(last)

    assert measure_pitch_ratio(2) > 1.1 > measure_pitch_ratio(1) > 0.9 > measure_pitch_ratio(4)


def test_consonant_spectra_match_their_manner():
    recording = synthesize_text("sa1 ma1")
    high_band_fractions = {}
    for phone in ("s", "a", "m"):
        power = abs(np.fft.rfft(get_phone_samples(recording, phone))) ** 2
        high_band_fractions[phone] = power[len(power) // 4 :].sum() / power.sum()
    assert (
        high_band_fractions["s"] > 0.6 > 0.3 > high_band_fractions["a"] > high_band_fractions["m"]
    )
    assert (
        0
        < get_phone_samples(recording, "sil")[:-160].std()
        < 0.01 * get_phone_samples(recording, "a").std()
    )


def test_consonant_is_coarticulated_with_vowel_rounding():
    def measure_protrusion(syllable):
        recording = synthesize_text(syllable)
        _, start, duration = recording.phones[1]
        return np.interp(
            start + duration / 2, recording.track.times, recording.track["upper_lip_x"]
        )

    assert measure_protrusion("lu1") > measure_protrusion("li1") + 1


def test_utterances_are_as_long_as_the_papers():
    rng = np.random.default_rng(0)
    durations = [synthesize_text(draw_prompt(rng), seed=seed).audio.duration for seed in range(100)]
    assert np.mean(durations) == pytest.approx(3.4, abs=0.2)


def test_a_larger_corpus_contains_a_smaller_one_with_the_same_seed(tmp_path):
    def simulate_tracks(name, **sizes):
        simulate_corpus(tmp_path / name, SimulationOptions(dev=1, test=1, **sizes))
        return {key: track.values for key, track in DataDir(tmp_path / name / "train").tracks()}

    small, large = (
        simulate_tracks("small", speakers=1, train=1),
        simulate_tracks("large", speakers=2, train=2),
    )
    other = simulate_tracks("other", speakers=1, train=1, seed=1)
    assert np.array_equal(small["sim1-train00001"], large["sim1-train00001"])
    assert not np.array_equal(small["sim1-train00001"], other["sim1-train00001"])
    assert len({values.tobytes() for values in large.values()}) == 4


@pytest.mark.parametrize("sizes", [{"speakers": 0}, {"seed": -1}, {"train": 10**9}])
def test_impossible_sizes_are_refused(sizes):
    with pytest.raises(InputError, match=r"at least|limit"):
        SimulationOptions(**sizes)


def test_prepared_corpus_is_valid_and_labelled(run_tool, root, tmp_path):
    sizes = ["--speakers", 3, "--train", 2, "--dev", 1, "--test", 1]
    run_tool(root / "local/prepare_simulated.sh", *sizes, tmp_path / "my data")
    all_data, *splits = (DataDir(tmp_path / "my data" / n) for n in ("all", "train", "dev", "test"))
    run_tool("data-validate", all_data.path)
    assert [len(data.utt2spk) for data in (all_data, *splits)] == [12, 6, 3, 3]
    assert sum(len(set(data.text.values())) for data in splits) == len(set(all_data.text.values()))
    for data in (all_data, *splits):
        labeled_keys = {
            line.split()[0] for line in (data.path / "phones.ctm").read_text().splitlines()
        }
        assert data.simulated and labeled_keys == set(data.utt2spk)
