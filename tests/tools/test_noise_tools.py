import shutil

import numpy as np
import pytest
import soundfile

from pyaai.tables.datadir import DataDir
from pyaai.tables.keyed import read_keyed
from pyaai.tables.reader import read_waves


@pytest.fixture(scope="module")
def noises(tmp_path_factory, run_tool):
    directory = tmp_path_factory.mktemp("some noises")
    run_tool("noise-generate", directory)
    return directory


def test_the_step_gives_exact_snrs_for_any_job_count(
    small_corpus, noises, run_tool, root, tmp_path
):
    clean = shutil.copytree(small_corpus / "test", tmp_path / "clean")
    copies = []
    for job_count in 1, 2:
        out = tmp_path / f"{job_count} jobs"
        run_tool(
            root / "steps/add_noise.sh", "--nj", job_count, "--snrs", "-3 12", clean, noises, out
        )
        copies.append(dict(DataDir(out).waves()))
    assert not (out / "feats.scp").exists()
    conditions = read_keyed(out / "utt2condition")
    for key, audio in DataDir(clean).waves():
        noisy, speech = copies[0][key].samples, audio.samples
        assert np.array_equal(noisy, copies[1][key].samples)
        # The mixture may have been attenuated to avoid clipping.
        speech = speech * (noisy @ speech) / (speech @ speech)
        snr_db = 10 * np.log10(np.var(speech) / np.var(noisy - speech))
        assert snr_db == pytest.approx(float(conditions[key].split()[1]), abs=0.7)


def test_a_silent_file_is_reported_and_the_pipe_continues(small_corpus, noises, run_tool, tmp_path):
    pytest.importorskip("pesq")
    soundfile.write(tmp_path / "silent.wav", np.zeros(16000), 16000)
    first = (small_corpus / "test/wav.scp").read_text().splitlines()[0]
    (tmp_path / "wav.scp").write_text(f"quiet {tmp_path / 'silent.wav'}\n{first}\n")
    clean = f"scp:{tmp_path / 'wav.scp'}"

    noisy = run_tool("wav-add-noise", "--snrs=5", noises / "generated-pink.wav", clean, "ark:-")
    enhanced = run_tool("wav-logmmse", "ark:-", "ark:-", stdin=noisy.stdout)
    scored = run_tool("wav-quality", clean, "ark:-", stdin=enhanced.stdout)

    assert "quiet is silent" in noisy.stderr
    assert "quiet: the clean audio is silent" in scored.stderr
    _, silent, speech = (line.split("\t") for line in scored.stdout.decode().splitlines())
    assert silent[:3] == ["quiet", "", ""]
    assert 1 < float(speech[1]) < 4.6


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--snrs=nan", "."], "SNRs within"),
        (["nowhere"], "nowhere: no such noise directory"),
    ],
)
def test_bad_arguments_leave_no_output(small_corpus, run_tool, tmp_path, arguments, message):
    tables = f"scp:{small_corpus / 'test/wav.scp'}", f"ark:{tmp_path / 'out.ark'}"
    result = run_tool("wav-add-noise", *arguments, *tables, check=False)
    assert result.returncode == 1
    assert message in result.stderr
    assert not list(tmp_path.iterdir())


def test_add_noise_options_select_the_segment_rate_part_and_seed(run_tool, tmp_path):
    times = np.arange(16000) / 16000
    soundfile.write(tmp_path / "speech.wav", 0.1 * np.sin(2 * np.pi * 200 * times), 16000)
    noise = 0.5 * np.sin(2 * np.pi * np.where(times < 0.7, 1000, 3000) * times)
    soundfile.write(tmp_path / "noise.wav", noise, 16000)
    (tmp_path / "wav.scp").write_text(f"recording {tmp_path / 'speech.wav'}\n")
    (tmp_path / "segments").write_text("first recording 0.25 0.75\n")

    def add_noise(*options):
        common = "--snrs=-10", "--sample-rate=8000", "--segments=segments"
        tables = "scp:wav.scp", "ark:noisy.ark"
        run_tool("wav-add-noise", *common, *options, "noise.wav", *tables, cwd=tmp_path)
        ((key, audio),) = read_waves(f"ark:{tmp_path / 'noisy.ark'}")
        assert (key, audio.rate, audio.duration) == ("first", 8000, 0.5)
        return audio.samples

    mixtures = add_noise("--part=train"), add_noise(), add_noise("--seed=1")
    peaks_hz = [2 * np.abs(np.fft.rfft(samples)).argmax() for samples in mixtures]
    assert peaks_hz == [1000, 3000, 3000]
    assert not np.array_equal(mixtures[1], mixtures[2])


def test_wide_band_pesq_has_its_own_maximum(small_corpus, run_tool):
    pytest.importorskip("pesq")
    table = f"scp:{small_corpus / 'test/wav.scp'}"
    assert "PESQ 4.644 on 4" in run_tool("wav-quality", "--wide-band", table, table).stderr
