import sys

import numpy as np
import pytest

from pyaai.corpora.importers import import_corpus
from pyaai.evaluation.tsv import read_tsv
from pyaai.formats.audio import Audio
from pyaai.formats.ema import write_track
from pyaai.formats.track import Track
from pyaai.tables.datadir import DataDir, Utterance, write_data_dir
from pyaai.tables.writer import TableWriter

TRACK = Track(np.arange(50) / 100, np.arange(100.0).reshape(50, 2), ("jaw_x", "jaw_z"))


def write_tracks(path, matrices):
    with TableWriter(f"ark:{path}") as writer:
        for key, matrix in matrices:
            writer.write(key, matrix)
    return f"ark:{path}"


@pytest.fixture
def data(tmp_path):
    audio = Audio(np.zeros(8000, np.float32), 16000)
    utterances = [Utterance(key, key[0], audio, TRACK) for key in ("a-1", "a-2", "b-1")]
    return write_data_dir(tmp_path / "data", utterances, simulated=True)


def test_scores_are_gathered_into_a_table(data, tmp_path, run_tool):
    for system, errors in [("good", [0, 1, 2]), ("bad", [0, 3, 4])]:
        matrices = [(key, TRACK.to_matrix() + errors) for key in data.utt2spk]
        tracks, scores = write_tracks(tmp_path / "ark", matrices), tmp_path / system / "scores.tsv"
        labels = ["--label", f"system={system}", "--label=set=test"]
        result = run_tool("ema-score", *labels, "--by=channel", data.path, tracks, scores)
    assert b"jaw_z" in result.stdout and b"4.000" in result.stdout

    files = ["--results", tmp_path / "results.tsv", "--differences", tmp_path / "differences.tsv"]
    output = run_tool("score-table", *files, "--show", "system=good", tmp_path).stdout.decode()
    assert "SIMULATED" in output and "1.500" in output and "bad" not in output
    rows = [(r["system"], r["rmse_mm"], r["data"]) for _, r in read_tsv(tmp_path / "results.tsv")]
    assert rows == [("bad", "3.500", "simulated"), ("good", "1.500", "simulated")]
    [(_, difference)] = read_tsv(tmp_path / "differences.tsv")
    assert difference["rmse_mm_difference"] == "-2.000"


@pytest.mark.parametrize(
    ("keys", "columns", "message"),
    [
        ("a-1 b-1", 3, "no track for 1 utterances"),
        ("a-1 a-2 b-1 c-1", 3, "has no EMA for c-1"),
        ("a-1 a-2 b-1", 2, "has 2 columns"),
    ],
)
def test_tracks_must_match_the_data(data, tmp_path, run_tool, keys, columns, message):
    matrices = [(key, TRACK.to_matrix()[:, :columns]) for key in keys.split()]
    tracks = write_tracks(tmp_path / "ark", matrices)
    result = run_tool("ema-score", data.path, tracks, tmp_path / "scores.tsv", check=False)
    assert result.returncode == 1 and message in result.stderr
    assert not (tmp_path / "scores.tsv").exists()


def test_agrees_with_an_independent_scorer_on_real_data(shared, tmp_path, run_tool):
    corpus = shared / "corpora/stem-e2va"
    import_corpus("stem-e2va", corpus, tmp_path, None)
    rng, matrices = np.random.default_rng(0), []
    for key, track in DataDir(tmp_path / "test").tracks():
        # A delayed, offset and noisy copy of the EMA, on the frames of a 25 ms window.
        times = np.arange(0.0125, track.times[-1] - 0.0125, 0.01)
        values = np.array([np.interp(times - 0.05, track.times, v) for v in track.values.T]).T
        values += rng.normal(0, 1.5, 13) + rng.normal(0, 0.1, values.shape).cumsum(axis=0)
        matrices.append((key, np.c_[times, values]))
        csv, header = tmp_path / f"{key.replace('-', '')}.csv", ",".join(track.column_names)
        np.savetxt(csv, matrices[-1][1], delimiter=",", header=header, comments="")
    tracks = write_tracks(tmp_path / "ark", matrices)
    run_tool("ema-score", tmp_path / "test", tracks, tmp_path / "scores.tsv")
    run_tool("score-table", "--results", tmp_path / "results.tsv", tmp_path / "scores.tsv")

    [(_, actual)] = read_tsv(tmp_path / "results.tsv")
    output = run_tool(sys.executable, shared / "tools/score_tracks.py", corpus, tmp_path).stdout
    expected = [float(word) for word in output.split()[-3::2]]
    assert [float(actual["rmse_mm"]), float(actual["pcc"])] == pytest.approx(expected, abs=0.005)


def test_tracks_without_times_take_them_from_the_front_end(data, tmp_path, run_tool):
    (conf := tmp_path / "frontend.conf").write_text("--frame-length=40\n--frame-shift=20\n")
    # TRACK rises by 200 mm a second, so frames that were 5 ms late would err by 1 mm.
    frames = 200 * (0.02 + 0.02 * np.arange(24))[:, None] + [0, 1]
    tracks = write_tracks(tmp_path / "ark", [(key, frames) for key in data.utt2spk])
    run_tool("ema-score", "--frontend", conf, data.path, tracks, tmp_path / "scores.tsv")
    expected = np.sqrt((4**2 + 2**2 + 2**2) / 50)  # before the first frame and after the last
    for _, row in read_tsv(tmp_path / "scores.tsv"):
        assert float(row["rmse_mm"]) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    "source", ["ark:out/tracks.ark", "scp:out/tracks.scp", "scp:all.scp", "out"]
)
def test_the_channels_file_beside_the_table_names_its_columns(data, tmp_path, run_tool, source):
    with TableWriter(f"ark,scp:{tmp_path}/out/tracks.ark,{tmp_path}/out/tracks.scp") as writer:
        for key in data.utt2spk:
            writer.write(key, TRACK.select(["jaw_z", "jaw_x"]).to_matrix())
    (tmp_path / "out/channels").write_text("jaw_z\njaw_x\n")
    (tmp_path / "all.scp").write_text((tmp_path / "out/tracks.scp").read_text())
    run_tool("ema-score", data.path, source, "scores.tsv", cwd=tmp_path)
    assert max(float(row["rmse_mm"]) for _, row in read_tsv(tmp_path / "scores.tsv")) < 1e-4


def test_the_channels_option_takes_precedence(data, tmp_path, run_tool):
    tracks = write_tracks(tmp_path / "ark", [(key, TRACK.to_matrix()) for key in data.utt2spk])
    (tmp_path / "channels").write_text("jaw_x jaw_z")
    (tmp_path / "names").write_text("velum_x jaw_x")
    result = run_tool("ema-score", "--channels", tmp_path / "names", data.path, tracks)
    assert b"1.000" in result.stdout and b"channels: jaw_x\n" in result.stdout
    assert "only one side has them: jaw_z velum_x" in result.stderr


def test_track_files_are_scored_by_phone_with_a_config_file(data, tmp_path, run_tool):
    labels = "{0} 1 0 0.105 sil\n{0} 1 0.105 0.1 m\n{0} 1 0.205 0.3 aa\n"
    (data.path / "phones.ctm").write_text("".join(map(labels.format, data.utt2spk)))
    errors = np.select([TRACK.times < 0.105, TRACK.times < 0.205], [9, 2], 0)[:, None]
    for key in data.utt2spk:
        track = Track(TRACK.times, TRACK.values + errors, TRACK.channels)
        write_track(tmp_path / f"tracks/{key}.csv", track, "csv")
    (tmp_path / "score.conf").write_text("--frames=speech\n--select-channels=jaw_z\n")
    arguments = ["--config=score.conf", data.path, "tracks", "exp/scores.tsv"]
    run_tool("ema-score", "--by=phone", "--by=phone_class", *arguments, cwd=tmp_path)

    def read_results(*options):
        run_tool("score-table", *options, "--results=results.tsv", "exp", cwd=tmp_path)
        return [row for _, row in read_tsv(tmp_path / "results.tsv")]

    [overall] = read_results()
    assert (overall["frames"], overall["channels"]) == ("speech (labels)", "jaw_z")
    assert float(overall["rmse_mm"]) == pytest.approx(np.sqrt(10 * 2**2 / 39), abs=1e-3)
    by_class = {row["phone_class"]: row["rmse_mm"] for row in read_results("--by=phone_class")}
    assert by_class == {"nasal": "2.000", "vowel": "0.000"}

    run_tool("ema-score", *arguments, cwd=tmp_path)
    result = run_tool("score-table", "--by=phone", "exp", cwd=tmp_path, check=False)
    assert result.returncode == 1 and "run ema-score with --by phone" in result.stderr
