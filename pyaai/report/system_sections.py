"""The report's sections on systems: the figures of Xie et al. (2015), and errors by group."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from pyaai.evaluation.pooling import group_by, summarise
from pyaai.evaluation.tsv import Row, format_float
from pyaai.report import charts
from pyaai.report.clip import Clip
from pyaai.report.examples import read_stored_track
from pyaai.report.experiment import Experiment, ResultRow
from pyaai.report.plot_inputs import MEASURED_NAME, Plot
from pyaai.report.sections import Chart, Section
from pyaai.report.track_plot import plot_tracks

CITATION = "Xie et al. (2015)"


def build_comparison_section(experiment: Experiment, clip: Clip | None) -> Section:
    """Return the charts that compare the systems of `experiment`, one of them on `clip`."""
    return Section(
        "Systems", [*_build_summary_charts(experiment), *_build_track_chart(experiment, clip)]
    )


def build_breakdown_section(experiment: Experiment) -> Section:
    """Return the charts of the featured systems' RMSE by channel and by speaker."""
    fields = ("channel", "speaker")
    return Section("Channels and speakers", [_build_breakdown_chart(experiment, f) for f in fields])


def _build_summary_charts(experiment: Experiment) -> Iterator[Chart]:
    results = experiment.conditions[0]
    if realigned := [result for result in results if result.row.get("initial_rmse_mm")]:
        yield Chart(
            "Before and after re-alignment",
            f"After Figures 2 and 3 of {CITATION}.",
            charts.plot_realignment(realigned, experiment.get_style),
            _select_columns(realigned, "initial_rmse_mm", "rmse_mm"),
        )
    sized = [result for result in results if result.get_number("coefficients") > 0]
    # With transcripts every model has two results, and this chart needs only one.
    sized = [result for result in sized if result.is_audio_only] or sized
    if len(sized) > 1:
        yield Chart(
            "Error against model size",
            f"After Tables 1 and 3 of {CITATION}. A line joins a model to its pruned forms.",
            charts.plot_error_against_size(sized, experiment.get_style),
            _select_columns(sized, "coefficients", "rmse_mm"),
        )


def _build_track_chart(experiment: Experiment, clip: Clip | None) -> Iterator[Chart]:
    if not (clip and clip.audio and clip.overlay):
        return
    channels = [name for name in clip.track.channels if name in clip.overlay.channels]
    measured_values = np.ma.masked_invalid(clip.overlay.select(channels).values)
    channel = channels[measured_values.std(axis=0).argmax()]
    tracks = {
        result.name: replace(track, deviations=None)
        for result in experiment.featured
        if (track := read_stored_track(experiment, result, clip.name)) and channel in track.channels
    }
    if len(tracks) < 2:
        return
    tracks = {MEASURED_NAME: clip.overlay} | tracks
    labels = clip.tiers[0].intervals if clip.tiers else ()
    colors = {r.name: experiment.get_style(r.system)["color"] for r in experiment.featured}
    plot = Plot(tracks, [channel], (0, clip.audio.duration), labels=labels)
    times = clip.track.times
    columns = {"time_s": times} | {
        name: np.interp(times, track.times, track[channel], np.nan, np.nan)
        for name, track in tracks.items()
    }
    rows = [
        {name: format_float(values[frame]) for name, values in columns.items()}
        for frame in range(len(times))
    ]
    caption = (
        f"After Figure 4 of {CITATION}: {channel}, the channel that moves most in {clip.name}."
    )
    figure = plot_tracks(plot, 11, 2.4, colors)
    yield Chart("One track, by the best system of each family", caption, figure, rows, wide=True)


def _build_breakdown_chart(experiment: Experiment, field: str) -> Chart:
    series = {r.name: _compute_rmse_by_group(experiment, r, field) for r in experiment.featured}
    styles = {r.name: experiment.get_style(r.system) for r in experiment.featured}
    rows = [
        {field: group, "system": name}
        | dict(zip(("rmse_mm", "low", "high"), map(format_float, estimate), strict=True))
        for name, estimates in series.items()
        for group, estimate in estimates.items()
    ]
    figure = charts.plot_by_category(series, charts.RMSE_LABEL, styles.__getitem__)
    caption = "The best audio-only system of each family, with 95% intervals."
    return Chart(f"Error by {field}", caption, figure, rows)


def _compute_rmse_by_group(
    experiment: Experiment, result: ResultRow, field: str
) -> dict[str, charts.IntervalEstimate]:
    score_sets = experiment.read_score_sets(result)
    scores = (score for _, score_set in score_sets for score in score_set.scores)
    groups = group_by(scores, lambda score: getattr(score, field))
    estimates = {name: summarise(group).figures["rmse_mm"] for name, group in groups.items()}
    return {name: (estimate.value, *estimate.interval) for name, estimate in estimates.items()}


def _select_columns(results: Iterable[ResultRow], *columns: str) -> list[Row]:
    return [{"system": r.name} | {column: r.row[column] for column in columns} for r in results]
