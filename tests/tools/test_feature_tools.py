import os
import re

import numpy as np
import pytest
import python_speech_features as psf
import soundfile

from pyaai.cli.parser import read_options
from pyaai.formats.audio import Audio, read_audio
from pyaai.formats.track import Track
from pyaai.signal.deltas import add_deltas
from pyaai.signal.frontend import Frontend
from pyaai.tables.datadir import DataDir, Utterance, write_data_dir
from pyaai.tables.reader import read_table
from pyaai.tables.writer import TableWriter


def synthesize_speech(seconds, rate, seed=0):
    """A modulated pulse train in noise, with a DC offset, after 0.1 s of digital silence."""
    time = np.arange(int(seconds * rate)) / rate
    noise = np.random.default_rng(seed).normal(0, 0.003, len(time))
    pulses = 0.2 * (time * 130 % 1) ** 3 * np.sin(2 * np.pi * time) ** 2
    return ((pulses + noise + 0.01) * (time > 0.1)).astype(np.float32)


def write_wave_table(directory, *rates):
    for index, rate in enumerate(rates):
        soundfile.write(directory / f"{index}.wav", synthesize_speech(1.507, rate, index), rate)
    lines = (f"utt{index} {directory}/{index}.wav\n" for index in range(len(rates)))
    (directory / "wav.scp").write_text("".join(lines))
    return f"scp:{directory}/wav.scp"


def write_table(path, **matrices):
    with TableWriter(f"ark:{path}") as writer:
        for key, matrix in matrices.items():
            writer.write(key, matrix)
    return f"ark:{path}"


@pytest.fixture
def compute_table(run_tool, tmp_path):
    def run(tool, *args):
        run_tool(tool, *args, f"ark:{tmp_path}/out.ark")
        return dict(read_table(f"ark:{tmp_path}/out.ark"))

    return run


@pytest.mark.parametrize(
    ("kind", "rate", "options"),
    [
        ("mfcc", 16000, ""),
        ("fbank", 16000, ""),
        ("mfcc", 22050, "--use-energy=false --snip-edges=false --window-type=hamming"),
        ("mfcc", 16000, "--preemphasis-coefficient=0.5 --cepstral-lifter=0 --frame-shift=7"),
        ("mfcc", 16000, "--num-mel-bins=40 --num-ceps=20 --window-type=rectangular"),
        ("fbank", 8000, "--use-energy=true --frame-length=20 --low-freq=100 --high-freq=-400"),
    ],
)
def test_spectral_features_match_kaldi(compute_table, kaldi, tmp_path, kind, rate, options):
    args = [
        "--dither=0",
        f"--sample-frequency={rate}",
        *options.split(),
        write_wave_table(tmp_path, rate),
    ]
    expected = compute_table(kaldi / f"compute-{kind}-feats", *args)["utt0"]
    np.testing.assert_allclose(compute_table(f"feat-{kind}", *args)["utt0"], expected, atol=0.02)


@pytest.mark.parametrize(
    ("tool", "reference", "rate"),
    [("feat-mfcc", psf.mfcc, 16000), ("feat-fbank", psf.logfbank, 8000)],
)
def test_preset_equals_python_speech_features(compute_table, tmp_path, tool, reference, rate):
    features = compute_table(
        tool, "--preset=python_speech_features", write_wave_table(tmp_path, rate)
    )["utt0"]
    expected = reference(soundfile.read(tmp_path / "0.wav", dtype="int16")[0], rate)
    np.testing.assert_allclose(features, expected, atol=0.005)


def test_mixed_rates_need_a_sample_rate(run_tool, compute_table, tmp_path):
    waves = write_wave_table(tmp_path, 16000, 44100)
    result = run_tool("feat-mfcc", waves, f"ark:{tmp_path}/none.ark", check=False)
    assert "utt1 is 44100 Hz, but the others are 16000 Hz; set --sample-rate" in result.stderr
    assert result.returncode and not (tmp_path / "none.ark").exists()
    features = compute_table("feat-mfcc", "--sample-rate=16000", waves)
    assert features["utt0"].shape == features["utt1"].shape == (149, 13)


@pytest.mark.parametrize(
    ("command", "kaldi_command"),
    [
        ("feat-add-deltas", "add-deltas"),
        ("feat-splice", "splice-feats"),
        (
            "feat-cmvn --norm-vars --cmn-window=20",
            "apply-cmvn-sliding --norm-vars=true --center=true --cmn-window=20",
        ),
    ],
)
def test_transforms_match_kaldi(compute_table, kaldi, tmp_path, command, kaldi_command):
    rng = np.random.default_rng(0)
    matrices = {f"u{n}": rng.normal(5, 2, (n, 3)).astype(np.float32) for n in (1, 2, 7, 50)}
    features = write_table(tmp_path / "in.ark", **matrices)
    program, *options = kaldi_command.split()
    expected = compute_table(kaldi / program, *options, features)
    for key, matrix in compute_table(*command.split(), features).items():
        np.testing.assert_allclose(matrix, expected[key], atol=1e-4)


@pytest.mark.parametrize("tool", ["feat-mfcc", "feat-frontend"])
def test_permissive_reading_skips_a_segment_shorter_than_a_frame(run_tool, tmp_path, tool):
    waves = write_wave_table(tmp_path, 44100)
    (tmp_path / "segments").write_text("a utt0 0 0.5\nshort utt0 0.5 0.52\nb utt0 1 1.025 0\n")
    options = "--sample-rate=16000", f"--segments={tmp_path}/segments"
    output = f"ark:{tmp_path}/out.ark"
    result = run_tool(tool, *options, waves, output, check=False)
    assert result.returncode == 1 and "short: the audio has 320 samples" in result.stderr
    result = run_tool(tool, *options, waves.replace("scp:", "scp,p:"), output)
    assert re.search("warning: skipped: .*short", result.stderr)
    assert {key: len(matrix) for key, matrix in read_table(output)} == {"a": 48, "b": 1}


def test_unused_channel_is_rejected_unless_another_is_selected(run_tool, compute_table, tmp_path):
    waves = write_wave_table(tmp_path, 16000)
    expected = compute_table("feat-mfcc", waves)["utt0"]
    speech = soundfile.read(tmp_path / "0.wav", dtype="int16")[0]
    noise = np.random.default_rng(0).integers(-9, 9, len(speech), np.int16)
    soundfile.write(tmp_path / "0.wav", np.column_stack([noise, speech]), 16000)
    assert "--channel 1" in run_tool("feat-mfcc", waves, "ark:-", check=False).stderr
    np.testing.assert_array_equal(
        compute_table("feat-mfcc", "--channel=1", waves)["utt0"], expected
    )


def test_threads_keep_the_order_and_the_values(run_tool, tmp_path):
    write_wave_table(tmp_path, 16000, 16000)
    script = "".join(f"u{index} {tmp_path}/{index % 2}.wav\n" for index in range(200)).encode()
    environments = [os.environ | {"OMP_NUM_THREADS": count} for count in "12"]
    one, two = (run_tool("feat-mfcc", "scp:-", "ark:-", stdin=script, env=e) for e in environments)
    assert one.stdout == two.stdout and "done 200" in two.stderr


def test_configured_pipe_equals_feat_frontend(run_tool, compute_table, tmp_path):
    waves = write_wave_table(tmp_path, 22050)
    run_tool("feat-configure", "--cmvn", "--cmn-window=99", "--noise-floor=30", tmp_path)
    for tool in "feat-mfcc", "feat-cmvn", "feat-add-deltas":
        source = waves if tool == "feat-mfcc" else f"ark:{tmp_path}/out.ark"
        piped = compute_table(tool, f"--config={tmp_path}/{tool}.conf", source)["utt0"]
    direct = compute_table("feat-frontend", f"--config={tmp_path}/frontend.conf", waves)["utt0"]
    np.testing.assert_array_equal(direct, piped)


def test_splice_takes_a_context_and_a_stride(compute_table, tmp_path):
    features = write_table(tmp_path / "in.ark", a=np.arange(3.0)[:, None])
    spliced = compute_table("feat-splice", "--context=1", "--stride=2", features)["a"]
    assert spliced.tolist() == [[0, 0, 2], [0, 1, 2], [0, 2, 2]]


def test_cmvn_pools_each_speaker(run_tool, compute_table, tmp_path):
    features = write_table(
        tmp_path / "in.ark", a=np.ones((2, 1)), b=np.eye(2, 1), c=np.full((2, 1), 5.0)
    )
    (tmp_path / "utt2spk").write_text("a x\nb y\nc x\n")
    option = f"--utt2spk={tmp_path}/utt2spk"
    result = compute_table("feat-cmvn", "--norm-vars", option, features)
    assert [m.ravel().tolist() for m in result.values()] == [[-1, -1], [1, -1], [1, 1]]
    assert "twice" in run_tool("feat-cmvn", option, "ark:-", "ark:-", check=False).stderr


def test_mlpg_gen_returns_a_constant(compute_table, tmp_path):
    means = write_table(tmp_path / "means.ark", a=add_deltas(np.full((5, 2), 50, np.float32)))
    variances = write_table(tmp_path / "variances.ark", a=np.ones((5, 6), np.float32))
    np.testing.assert_allclose(
        compute_table("mlpg-gen", means, variances)["a"], np.full((5, 2), 50)
    )


def test_ema_sample_names_a_track_of_another_length(run_tool, tmp_path):
    features = write_table(tmp_path / "feats.ark", odd=np.zeros((200, 1)))
    tracks = write_table(tmp_path / "ema.ark", odd=np.arange(0, 1, 0.004)[:, None] * [1, 1])
    result = run_tool("ema-sample", features, tracks, "ark:-", check=False)
    assert (
        result.returncode and "odd: the EMA ends at 1.00 s, but the audio at 2.00" in result.stderr
    )


@pytest.mark.parametrize(
    "settings", ["", "--sample-rate=8000 --frame-length=20 --cmvn --cmn-window=99 --delta-order=0"]
)
def test_make_feats_equals_the_frontend(run_tool, root, tmp_path, settings):
    times = np.arange(0, 1.4, 0.004)
    track = Track(times, 10 * times[:, None], ("jaw_z",))
    utterances = [
        Utterance(f"s-{n}", "s", Audio(synthesize_speech(1.5, 48000, n), 48000), track)
        for n in (0, 1)
    ]
    path = write_data_dir(tmp_path / "my data", utterances).path
    (tmp_path / "conf").write_text("\n".join(settings.split()))
    run_tool(root / "steps/make_feats.sh", "--nj", 3, "--config", tmp_path / "conf", path)

    data, frontend = DataDir(path), read_options(path / "frontend.conf", Frontend)
    assert frontend == read_options(tmp_path / "conf", Frontend)
    features, targets = (dict(read_table(data.table(name))) for name in ("feats", "targets"))
    for key in data.utt2spk:
        expected = frontend.compute_features(
            frontend.prepare_samples(read_audio(path / "wav" / f"{key}.wav"))
        )
        np.testing.assert_array_equal(features[key], expected)
        centres = frontend.get_frame_times(len(expected))
        assert targets[key].shape == (len(expected), 3)
        ramp = np.where(centres <= times[-1], 10 * centres, np.nan)
        np.testing.assert_allclose(targets[key][:, 0], ramp, atol=1e-4)
