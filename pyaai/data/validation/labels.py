"""Checks of the label files in a data directory."""

from collections.abc import Mapping

from pyaai.articulation.sampling import MAX_MISMATCH_SECONDS
from pyaai.data.validation.report import ValidationIssue, ValidationReport
from pyaai.formats.labels import LABEL_SUFFIXES, parse_unchecked
from pyaai.tables.ctm import COMMENT_PREFIX, parse_ctm_line
from pyaai.tables.keyed import split_keys
from pyaai.tables.layout import list_label_files
from pyaai.utils.files import list_files, read_file_bytes, read_lines

INVALID_INTERVAL = "an invalid interval"


def check_labels(report: ValidationReport, durations: Mapping[str, float]) -> None:
    """Check the CTM files, and other label files at any depth. `durations` are in s."""
    for name in list_label_files(report.directory):
        with report.capture_read_errors(name):
            _check_ctm(report, name, durations)
    for path in list_files(report.directory):
        if path.suffix.lower() in LABEL_SUFFIXES:
            name = str(path.relative_to(report.directory))
            with report.capture_errors(name, None, "unreadable labels"):
                for tier in parse_unchecked(read_file_bytes(path), suffix=path.suffix):
                    report.issues += (
                        ValidationIssue(name, line_number, INVALID_INTERVAL, message)
                        for line_number, message in tier.find_errors()
                    )


def _check_ctm(report: ValidationReport, name: str, durations: Mapping[str, float]) -> None:
    for line in split_keys(read_lines(report.directory / name)):
        if line.key.startswith(COMMENT_PREFIX):
            continue
        with report.capture_errors(name, line, INVALID_INTERVAL):
            end = parse_ctm_line(line).end
            if end > durations.get(line.key, end) + MAX_MISMATCH_SECONDS:
                message = f"a label ends at {end:g} s, but the audio at {durations[line.key]:.2f} s"
                report.add_issue(name, line, "a label after the audio", message, is_warning=True)
