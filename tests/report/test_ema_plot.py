import numpy as np
import pytest
from matplotlib.image import imread

from pyaai.errors import InputError
from pyaai.formats.audio import Audio
from pyaai.formats.ema import write_track
from pyaai.formats.labels import Interval, Tier, write_textgrid
from pyaai.formats.track import Track
from pyaai.report.options import PlotOptions
from pyaai.report.plot_inputs import read_plot
from pyaai.report.spectrogram import compute_spectrogram
from pyaai.report.style import encode_figure, use_plot_style
from pyaai.report.track_plot import plot_tracks


@pytest.fixture
def track_path(tmp_path):
    times = np.arange(100) / 100
    track = Track(times, np.column_stack([times, -times]), ("a$_{$", "b"), np.ones((100, 2)))
    write_track(tmp_path / "track.csv", track, "csv")
    return str(tmp_path / "track.csv")


def test_tool_plots_from_recipe_directories(work, markup_key, run_tool, tmp_path):
    data = work / "data/test"
    options = ["--utterance", markup_key, "--measured", data, "--audio", data, "--labels", data]
    options += ["--select", "jaw_z", "--name", "_mine"]
    run_tool("ema-plot", *options, work / "exp/gvp/test", tmp_path / "figure.SVG")
    svg = (tmp_path / "figure.SVG").read_text()
    assert all(part in svg for part in (">jaw_z<", ">measured<", ">_mine<", ">sil<", "<image"))
    assert "Simulated" in svg and "lower_lip" not in svg


def test_omitted_output_argument_does_not_overwrite_a_track(track_path, run_tool):
    assert "must end in" in run_tool("ema-plot", track_path, track_path, check=False).stderr


def test_figure_shows_interval_band_and_labels(track_path, tmp_path, caplog):
    tiers = [Tier("words", (Interval(0, 1, "w"),))]
    tiers += [Tier("phones", (Interval(0, 0.1, "out"), Interval(0.1, 0.5, "你")))]
    write_textgrid(labels := str(tmp_path / "a.TextGrid"), tiers)
    options = PlotOptions(start=0.2, end=0.5, labels=labels, tier="phones")
    with use_plot_style():
        figure = plot_tracks(read_plot({"mine": track_path}, options), 4, 1)
        signatures = [encode_figure(figure, name, 50)[:5] for name in ("png", "pdf")]
    assert signatures == [b"\x89PNG\r", b"%PDF-"] and "the font lacks 你" in caplog.text

    top, bottom = figure.axes
    assert bottom.lines[0].get_xydata()[[0, -1]].ravel() == pytest.approx([0.2, -0.2, 0.5, -0.5])
    assert top.collections[0].get_paths()[0].vertices[:, 1].max() == pytest.approx(0.5 + 1.645)
    assert [label.get_text() for label in top.child_axes[0].get_xticklabels()] == ["你"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"select": ("c",)}, "track.csv: .*no channel c"),
        ({"start": 5}, "fewer than two frames"),
        ({"start": float("nan")}, "fewer than two frames"),
        ({"dpi": 10**6}, "--dpi must be"),
        ({"dpi": 600, "width": 30, "panel_height": 6.0, "select": ("b",) * 3}, "pixels"),
        ({"audio": "."}, "--utterance must name"),
        ({"audio": ".", "utterance": "a"}, "data directory"),
    ],
)
def test_invalid_options_are_rejected(options, message, track_path):
    with pytest.raises(InputError, match=message):
        read_plot({"mine": track_path}, PlotOptions(**options))


def test_tool_options_set_the_interval_tier_and_size(track_path, run_tool, tmp_path):
    tiers = [Tier(name, (Interval(0, 1, f"{name}-label"),)) for name in ("words", "phones")]
    write_textgrid(labels := tmp_path / "a.TextGrid", tiers)
    options = ["--labels", labels, "--tier", "phones", "--start", 0.2, "--end", 0.6]
    options += ["--width", 5, "--panel-height", 1.1, "--dpi", 60]
    run_tool("ema-plot", *options, track_path, tmp_path / "figure.png")
    assert imread(tmp_path / "figure.png").shape[:2] == ((2 * 1.1 + 0.8) * 60, 5 * 60)


@pytest.mark.parametrize("rate", [8000, 44100])
def test_spectrogram_peak_is_at_the_time_and_frequency_of_a_tone_burst(rate):
    times = np.arange(rate) / rate
    burst = np.sin(2 * np.pi * 3000 * times) * np.exp(-(((times - 0.7) / 0.01) ** 2))
    spectrogram = compute_spectrogram(Audio(burst.astype(np.float32), rate))
    bin_count, frame_count = spectrogram.intensities.shape
    row, column = np.unravel_index(spectrogram.intensities.argmax(), (bin_count, frame_count))
    assert row / (bin_count - 1) * spectrogram.max_khz == pytest.approx(3, abs=0.07)
    assert (column + 0.5) / frame_count == pytest.approx(0.7, abs=0.003)
