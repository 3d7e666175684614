"""A figure of tracks over time, with one panel per channel."""

from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pyaai.evaluation.metrics import BAND_DEVIATIONS
from pyaai.formats.audio import Audio
from pyaai.formats.tiers import Interval
from pyaai.formats.track import Track
from pyaai.report.clip import crop_track
from pyaai.report.plot_inputs import MEASURED_NAME, Plot
from pyaai.report.spectrogram import compute_spectrogram
from pyaai.report.style import AXIS_COLOR, TEXT_COLOR, add_legend_below, get_line_style
from pyaai.report.units import get_unit

LEGEND_ENTRY_INCHES = 1.8
SPECTROGRAM_HEIGHT_RATIO = 1.4


def plot_tracks(
    plot: Plot, width: float, panel_height: float, colors: Mapping[str, str] | None = None
) -> Figure:
    """Draw `plot`, `width` inches wide and with panels `panel_height` inches high.

    `colors` maps track names to colours; by default they are assigned in order. The track named
    MEASURED_NAME is black.
    """
    height_ratios = [SPECTROGRAM_HEIGHT_RATIO] * bool(plot.audio) + [1.0] * len(plot.channels)
    figure = Figure((width, panel_height * sum(height_ratios) + 0.8))
    figure.subplots(len(height_ratios), sharex=True, height_ratios=height_ratios)
    panels, (start, end) = figure.axes, plot.span
    if plot.audio:
        _draw_spectrogram(panels[0], plot.audio, start)
    names = (name for name in plot.tracks if name != MEASURED_NAME)
    colors = colors or {name: get_line_style(index)["color"] for index, name in enumerate(names)}
    for panel, channel in zip(panels[bool(plot.audio) :], plot.channels, strict=True):
        for name, track in plot.tracks.items():
            visible = crop_track(track.select([channel]), start, end)
            _draw_channel(panel, visible, name, colors.get(name, TEXT_COLOR))
        label = f"{channel}\n({unit})" if (unit := get_unit(channel)) else channel
        panel.set_ylabel(label, rotation=0, ha="right", va="center")
        panel.grid(not plot.labels, axis="x")
    _draw_labels(
        panels, [label for label in plot.labels if label.end > start and label.start < end]
    )
    panels[-1].set(xlabel="Time (s)", xlim=plot.span)
    figure.align_ylabels()
    if plot.simulated:
        figure.suptitle("Simulated data", fontsize="medium")
    if len(plot.tracks) > 1:
        add_legend_below(figure, max(1, int(width / LEGEND_ENTRY_INCHES)))
    return figure


def _draw_channel(panel: Axes, track: Track, name: str, color: str) -> None:
    mean = track.values[:, 0]
    panel.plot(track.times, mean, color=color, label=name, zorder=3 if name == MEASURED_NAME else 2)
    if track.deviations is not None:
        half_width = BAND_DEVIATIONS * track.deviations[:, 0]
        panel.fill_between(track.times, mean - half_width, mean + half_width, fc=color, alpha=0.18)


def _draw_spectrogram(panel: Axes, audio: Audio, start: float) -> None:
    spectrogram = compute_spectrogram(audio)
    extent = (start, start + audio.duration, 0, spectrogram.max_khz)
    panel.imshow(spectrogram.intensities, "Greys", aspect="auto", origin="lower", extent=extent)
    panel.set_ylabel("kHz", rotation=0, ha="right", va="center")
    panel.grid(False)


def _draw_labels(panels: Sequence[Axes], labels: Sequence[Interval]) -> None:
    if not labels:
        return
    boundaries = sorted({time for label in labels for time in (label.start, label.end)})
    for panel in panels:
        panel.vlines(boundaries, 0, 1, AXIS_COLOR, lw=0.4, transform=panel.get_xaxis_transform())
    label_axis = panels[0].secondary_xaxis("top")
    midpoints = [(label.start + label.end) / 2 for label in labels]
    label_axis.set_xticks(midpoints, [label.label for label in labels], fontsize="small")
    label_axis.tick_params(length=0)
