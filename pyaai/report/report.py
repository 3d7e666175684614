"""The report.html of a recipe."""

import logging
from pathlib import Path

from pyaai.errors import InputError
from pyaai.report.examples import choose_examples, load_clip
from pyaai.report.experiment import Experiment
from pyaai.report.noise_sections import build_noise_sections
from pyaai.report.pages import render_page
from pyaai.report.result_table import build_result_table
from pyaai.report.style import use_plot_style
from pyaai.report.system_sections import build_breakdown_section, build_comparison_section
from pyaai.report.viewer import build_viewer_content
from pyaai.utils.files import atomic_output
from pyaai.utils.progress import show_progress

logger = logging.getLogger(__name__)


def write_report(
    path: str | Path, work: Path, title: str, noise_directory: str | None = None
) -> None:
    """Write a self-contained HTML report.

    Args:
        path: The file to write.
        work: A recipe's work directory, with results.tsv and exp/.
        title: The page's heading.
        noise_directory: The noise recordings that the test set was mixed with, if any.
    """
    experiment = Experiment(work)
    best = experiment.featured[0]
    examples = choose_examples(experiment, best)
    try:
        clips = {rank: load_clip(work, item, noise_directory) for rank, item in examples.items()}
        clip_error = ""
    except InputError as error:
        # The results remain useful after the corpus has been moved.
        clips, clip_error = {}, str(error)
        logger.warning("the utterances cannot be shown: %s", error)
    tables = [build_result_table(experiment, rows) for rows in show_progress(experiment.conditions)]

    with use_plot_style():
        sections = [
            build_comparison_section(experiment, clips.get("Median")),
            *build_noise_sections(work, experiment.get_style),
            build_breakdown_section(experiment),
        ]
        page = render_page(
            "report.html",
            title=title,
            simulated=experiment.simulated,
            best=best,
            tables=tables,
            columns={name for row in experiment.rows for name, cell in row.items() if cell},
            sections=[section for section in sections if section.charts or section.tables],
            viewers={rank: build_viewer_content(clip) for rank, clip in clips.items()},
            clip_error=clip_error,
        )
    with atomic_output(path) as file:
        file.write(page)
