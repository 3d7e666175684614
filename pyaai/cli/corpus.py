"""Options and final validation shared by the tools that import or select data."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from pyaai.cli.parser import ToolParser
from pyaai.cli.tool import log_summary
from pyaai.errors import InputError

# Other modules are imported where they are used, so that --help starts quickly.
if TYPE_CHECKING:
    from pyaai.data.validation.report import ValidationReport
    from pyaai.tables.datadir import DataDir


def parse_name_list(text: str) -> tuple[str, ...]:
    """Split `text` at spaces and commas."""
    return tuple(text.replace(",", " ").split())


def add_name_list_option(parser: ToolParser, name: str, help_text: str) -> None:
    """Add the option `name`, a list of names that is empty by default."""
    parser.add_argument(name, type=parse_name_list, default=(), metavar="NAMES", help=help_text)


def add_channels_option(parser: ToolParser) -> None:
    """Add --channels."""
    help_text = "channels to keep; a sensor's name selects its x and z, and y for a mouth corner"
    add_name_list_option(parser, "--channels", help_text)


def add_output_options(parser: ToolParser) -> None:
    """Add the output directory of an import, --channels and --fix."""
    parser.add_argument("data_root", type=Path, help="output directory for the data directories")
    add_channels_option(parser)
    parser.add_flag("--fix", "exclude, and list, the utterances that fail validation")


def add_import_options(parser: ToolParser, corpus_help: str) -> None:
    """Add the corpus directory, described by `corpus_help`, the output and the text options."""
    from pyaai.cli.ema import to_optional_path

    parser.add_argument("corpus", type=Path, help=corpus_help)
    add_output_options(parser)
    for name, help_text in (
        ("--transcripts", "lines of a sentence number or an utterance name, followed by its text"),
        ("--lexicon", "lines of a word and its phones, or 'cmudict' for the built-in English one"),
    ):
        parser.add_argument(name, type=to_optional_path, metavar="FILE", help=help_text)


def print_validation_report(report: ValidationReport) -> None:
    """Print the issues of `report` on stderr."""
    for line in report.format_lines():
        print(line, file=sys.stderr)


def log_written_data(utterance_count: int, backup: Path | None) -> None:
    """Print the summary of a tool that wrote a data directory, with its `backup` if any."""
    log_summary(utterance_count, detail=f"earlier files are in {backup}" if backup else "")


def finish_import(data: DataDir) -> None:
    """Validate `data`, the imported directory `all`, and print the size of each split."""
    from pyaai.data.splits import SPLIT_NAMES
    from pyaai.data.validation import validate_data_dir
    from pyaai.tables.datadir import DataDir

    report = validate_data_dir(data.path)
    print_validation_report(report)
    if report.errors:
        is_fixable = all(issue.invalid_key for issue in report.errors)
        advice = "--fix excludes those utterances" if is_fixable else "see the errors above"
        raise InputError(f"the imported data is not valid; {advice}")
    sizes = (f"{len(DataDir(data.path.parent / name).utt2spk)} {name}" for name in SPLIT_NAMES)
    detail = f"{', '.join(sizes)}, spoken by {', '.join(data.speakers)}"
    log_summary(len(data.utt2spk), detail=detail)
