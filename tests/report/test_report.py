import base64
import html
import re
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib.colors import to_hex

from pyaai.errors import InputError
from pyaai.evaluation.result_tables import write_differences
from pyaai.evaluation.results import TableOptions, gather_results
from pyaai.evaluation.score_files import read_scores, write_scores
from pyaai.evaluation.scores import Scorer, ScoringOptions
from pyaai.evaluation.tsv import read_tsv
from pyaai.formats.audio import Audio, write_audio
from pyaai.formats.labels import Interval, Tier, write_textgrid
from pyaai.formats.track import Track
from pyaai.report import examples
from pyaai.report.examples import choose_examples, load_clip
from pyaai.report.experiment import Experiment
from pyaai.report.noise_sections import build_noise_sections
from pyaai.report.report import write_report
from pyaai.report.result_table import build_result_table
from pyaai.report.style import get_line_style
from pyaai.report.system_sections import build_breakdown_section, build_comparison_section
from pyaai.signal.mixing import Condition, read_noises
from pyaai.tables.datadir import DataDir


@pytest.fixture
def work_copy(work, tmp_path):
    return shutil.copytree(work, tmp_path / "work")


def get_lines(chart):
    return {line.get_label(): line.get_xydata() for line in chart.figure.axes[0].lines}


def load_example(work, rank, noise_directory=None):
    experiment = Experiment(work)
    example = choose_examples(experiment, experiment.featured[0])[rank]
    return load_clip(work, example, noise_directory)


def build_main_table(work):
    experiment = Experiment(work)
    return build_result_table(experiment, experiment.conditions[0])


def test_utterances_are_ranked_by_the_final_pass_of_the_best_system(work, markup_key):
    assert [result.name for result in Experiment(work).featured] == ["gvp-p2", "_<u>$a_{$", "hmm"]
    clips = [load_example(work, rank) for rank in ("Best", "Median", "Worst")]
    assert [(clip.name, clip.details["RMSE"]) for clip in clips] == [
        ("a-1", "0.10 mm"),
        (markup_key, "0.30 mm"),
        ("a-2", "0.50 mm"),
    ]
    assert clips[0].details["Model"] == "gvp-p2"
    assert clips[0].details["Millimetres of"] == "speaker a"


def test_charts_and_their_tables_show_the_scores(work, utterances):
    frame_counts = np.array([len(utterance.track.times) for utterance, _ in utterances])
    squares = frame_counts * np.square([0.1, 0.5, 0.3, 0.2, 0.4])
    speaker_errors = [np.sqrt(squares[s].sum() / frame_counts[s].sum()) for s in np.s_[:3, 3:]]
    error = np.mean(speaker_errors)

    realignment, size = build_comparison_section(Experiment(work), None).charts
    initial, final = (points.get_offsets() for points in realignment.figure.axes[0].collections[1:])
    assert initial[:, 0].tolist() == pytest.approx([5 * error, error / 2], abs=1e-3)
    assert final[:, 0].tolist() == pytest.approx([4 * error, error], abs=1e-3)
    assert [float(row["rmse_mm"]) for row in realignment.rows] == final[:, 0].tolist()
    expected = [900, 2 * error, 3081, error]
    assert get_lines(size)["gvp-p2"].ravel() == pytest.approx(expected, abs=1e-3)
    by_channel, by_speaker = build_breakdown_section(Experiment(work)).charts
    assert get_lines(by_channel)["hmm"][:, 0] == pytest.approx([4 * error] * 13, abs=1e-3)
    assert get_lines(by_speaker)["gvp-p2"][:, 0] == pytest.approx(speaker_errors, abs=1e-3)
    listed = [float(row["rmse_mm"]) for row in by_speaker.rows if row["system"] == "gvp-p2"]
    assert listed == pytest.approx(speaker_errors, abs=1e-3)


def test_each_system_has_one_colour_in_all_charts_and_tables(work):
    experiment = Experiment(work)
    colors = {row.cells["system"]: row.color for row in build_main_table(work).rows}
    assert len({colors[result.system] for result in experiment.featured}) == 3
    realignment, *charts = build_comparison_section(experiment, load_example(work, "Best")).charts
    charts += build_breakdown_section(experiment).charts
    assert len(charts) == 4
    for chart in charts:
        lines = [line for line in chart.figure.axes[0].lines if line.get_label() != "measured"]
        assert len(lines) > 1
        assert all(line.get_color() == colors[line.get_label()] for line in lines)
    point_colors = realignment.figure.axes[0].collections[-1].get_facecolor()
    assert list(map(to_hex, point_colors)) == [colors["hmm"], colors["gvp-p2"]]
    assert len({get_line_style(index)["color"] for index in range(60)}) == 60


def test_table_agrees_with_the_paired_tests_of_score_table(work, tmp_path):
    score_sets = [s for path in sorted(work.rglob("scores.tsv")) for s in read_scores(path)]
    results = gather_results(score_sets, TableOptions(order=("hmm", "gvp-p2")))
    write_differences(tmp_path / "differences.tsv", results)
    expected = {(r["system"], r["baseline"]): r for _, r in read_tsv(tmp_path / "differences.tsv")}

    baseline, best, *others = rows = build_main_table(work).rows
    assert baseline.is_baseline and best.is_best and best.versus_best is None
    for row in others:
        for comparison, name in (row.versus_baseline, "hmm"), (row.versus_best, "gvp-p2"):
            cells = expected[row.cells["system"], name]
            interval = [float(cells[f"rmse_mm_difference{end}"]) for end in ("", "_low", "_high")]
            actual = [comparison.difference, comparison.low, comparison.high]
            assert actual == pytest.approx(interval, abs=1e-3)
        assert (row.versus_baseline.verdict, row.versus_best.verdict) == ("better", "worse")
    bars = np.array([row.bar_percentages for row in rows])
    assert (bars.min(), bars.max()) == (0, 100)
    assert (bars[:, 1] <= bars[:, 0]).all() and (bars[:, 0] <= bars[:, 2]).all()


def test_best_system_is_audio_only_and_baseline_matches_the_alignment(
    work_copy, write_system, write_work_results
):
    shutil.rmtree(work_copy / "exp")
    scorer = Scorer(DataDir(work_copy / "data/test"))
    for system, alignment, errors in [
        ("hmm", "forced", [2] * 5),
        ("hmm", "loop", [3] * 5),
        ("gvp-p2", "forced", [0.5] * 5),
        ("gvp-p2", "loop", [1] * 5),
        ("dnn", "", [0.5, 1.5, 1, 0.5, 1.5]),
    ]:
        labels = {"system": system, "alignment": alignment}
        write_system(work_copy, f"{system}/{alignment}", errors, labels, scorer)
    write_work_results(work_copy, order=("hmm", "gvp-p2"))

    rows = {(r.cells["system"], r.cells["alignment"]): r for r in build_main_table(work_copy).rows}
    assert [key for key, row in rows.items() if row.is_best] == [("gvp-p2", "loop")]
    assert rows["gvp-p2", "forced"].versus_baseline.difference == pytest.approx(-1.5, abs=1e-3)
    assert rows["gvp-p2", "loop"].versus_baseline.difference == pytest.approx(-2, abs=1e-3)
    assert rows["dnn", ""].versus_baseline.other_name == "hmm (loop)"
    assert rows["dnn", ""].versus_best.verdict == "not significant"
    write_report(work_copy / "report.html", work_copy, "Title")
    page = (work_copy / "report.html").read_text()
    assert re.search(r"Best audio-only system[^<]*</dt><dd>gvp-p2 \(loop\)", page)
    assert "<strong>loop</strong>:" in page and "<strong>discovered</strong>:" in page
    assert "differences.tsv" not in page


@pytest.mark.parametrize("frames", ["labels", "energy"])
def test_examples_follow_the_scored_frames_channels_and_offset(
    frames, work_copy, write_system, write_work_results
):
    shutil.rmtree(work_copy / "exp")
    options = ScoringOptions(frames=frames, select_channels=("jaw_z",), offset="remove")
    scorer = Scorer(DataDir(work_copy / "data/test"), options)
    write_system(work_copy, "large", [30, 30, 30, 20, 22], {"system": "large"}, scorer)
    write_work_results(work_copy)
    clip = load_example(work_copy, "Best")
    assert clip.track.channels == ("jaw_z",) and clip.details["Mean offset"] == "removed"
    assert clip.track["jaw_z"] == pytest.approx(clip.overlay["jaw_z"], abs=0.01)


def test_phones_from_a_forced_alignment_are_marked_model_labelled(work_copy):
    assert "Phones" not in load_example(work_copy, "Best").details
    (work_copy / "data/test/phones.ctm").unlink()
    assert not load_example(work_copy, "Best").tiers
    tiers = [Tier("phones", (Interval(0, 1, "n"), Interval(1, 2, "i")))]
    write_textgrid(work_copy / "exp/ali/a/textgrids/a-1.TextGrid", tiers)
    clip = load_example(work_copy, "Best")
    assert (clip.tiers, clip.details["Phones"]) == (tiers, "model-labelled")


def test_results_are_reported_without_the_audio(work_copy, caplog, write_work_results):
    for name in ("gvp", "bic", "markup", "hmm/test-initial"):
        shutil.rmtree(work_copy / "exp" / name)
    write_work_results(work_copy)
    wav_scp = work_copy / "data/test/wav.scp"
    wav_scp.write_text(wav_scp.read_text().replace(".wav", ".moved"))
    write_report(work_copy / "report.html", work_copy, "Title")

    page = html.unescape((work_copy / "report.html").read_text())
    assert "cannot be shown" in page and "a-1.moved" in page and "a-1.moved" in caplog.text
    charts = re.findall(r"svg\+xml;base64,([^\"]+)", page)
    assert len(charts) == 2 and b"tongue_tip_z" in base64.b64decode(charts[0])


def test_tracks_that_differ_from_the_scored_ones_are_rejected(work_copy):
    shutil.copy(work_copy / "exp/hmm/test/tracks.scp", work_copy / "exp/gvp/test")
    with pytest.raises(InputError, match="has changed since"):
        load_example(work_copy, "Best")


@pytest.mark.parametrize("content", [None, "", "a\tb\n1\t2\n"])
def test_directory_without_results_is_rejected(content, tmp_path):
    if content is not None:
        (tmp_path / "results.tsv").write_text(content)
    with pytest.raises(InputError, match="score-table"):
        Experiment(tmp_path)


def test_noisy_example_is_the_mixture_that_was_scored(work_copy, monkeypatch, write_work_results):
    def invert(model, audio, options):
        level = np.full((100, 1), 1000 * np.abs(audio.samples).mean())
        return Track(np.linspace(0, audio.duration, 100), level, ("jaw_z",))

    data, noise_directory = DataDir(work_copy / "data/test"), work_copy / "noise"
    rate = next(data.waves())[1].rate
    hiss = Audio(np.random.default_rng(0).normal(0, 0.1, 9 * rate), rate)
    write_audio(noise_directory / "hiss.wav", hiss)
    noises, score_sets = read_noises(noise_directory, rate, "test"), []
    for snr_db in (10, 0):
        condition = Condition("hiss", snr_db)
        mixtures = {
            key: noises.add_noise(audio.samples, condition, key).noisy
            for key, audio in data.waves()
        }
        tracks = ((key, invert(None, Audio(mix, rate), None)) for key, mix in mixtures.items())
        labels = {"system": "aai-c", "set": "test", "protocol": "loso", "noise": "hiss"}
        score_sets.append(Scorer(data).score_all(tracks, labels | {"snr_db": snr_db}))
    shutil.rmtree(work_copy / "exp")
    write_scores(work_copy / "exp/loso/aai-c/scores.tsv", score_sets)
    write_work_results(work_copy, pool=("noise",))

    model = SimpleNamespace(inverter=SimpleNamespace(sample_rate=rate), selectable_speakers=())
    monkeypatch.setattr(
        examples, "load_model", {work_copy / "models/aai-c/loso/all.aai": model}.get
    )
    monkeypatch.setattr(examples, "invert_audio", invert)
    clip = load_example(work_copy, "Worst", noise_directory)
    assert clip.details["Noise"] == "hiss at 0 dB"
    assert np.array_equal(clip.audio.samples, mixtures[clip.name])
    with pytest.raises(InputError, match="--noise"):
        load_example(work_copy, "Worst")


def test_noise_charts_plot_their_files_in_the_systems_colours(work, tmp_path):
    (directory := tmp_path / "tables/loso").mkdir(parents=True)
    rows = ["system snr_db pcc low high", "aai-c 10 0.6 0.5 0.7", "aai-c 5 0.4 0.3 0.5"]
    rows += ["dsp-se+aai-c 5 0.3 0.2 0.4", "aai-mc 5 0.5 0.4 0.6"]
    (directory / "figure5.tsv").write_text("\n".join(rows).replace(" ", "\t"))
    get_style = Experiment(work).get_style
    ((chart,),) = [section.charts for section in build_noise_sections(tmp_path, get_style)]
    lines = {name: points.tolist() for name, points in get_lines(chart).items()}
    assert lines == {"aai-c": [[5, 0.4], [10, 0.6]], "dsp-se+aai-c": [[5, 0.3]]}
    assert [row["pcc"] for row in chart.rows] == ["0.6", "0.4", "0.3"]
    assert chart.figure.axes[0].lines[0].get_color() == get_style("aai-c")["color"]
