"""Repair of a data directory: sorting, and removal of duplicates and unusable utterances."""

from dataclasses import dataclass
from pathlib import Path

from pyaai.data.validation import validate_data_dir
from pyaai.data.validation.report import IssueKind, ValidationReport
from pyaai.errors import InputError
from pyaai.tables.contents import DataDirContents
from pyaai.tables.layout import RECORDING, SPEAKER, UTTERANCE, get_key_kind


@dataclass(frozen=True)
class RepairResult:
    """The number of remaining utterances, a description of each removal, and the backup."""

    utterance_count: int
    removals: list[str]
    backup: Path | None


def repair_data_dir(path: str | Path) -> RepairResult:
    """Sort the files in `path`, rebuild spk2utt, and remove duplicates and unusable utterances."""
    report = validate_data_dir(path)
    for issue in report.errors:
        is_fatal = issue.kind in (IssueKind.MISSING_FILE, IssueKind.UNREADABLE_FILE)
        if is_fatal and issue.file != "spk2utt":
            raise InputError(f"{report.format_issue(issue)}; nothing was changed")
    causes = _find_unusable_utterances(report)
    if not (keys := report.files["utt2spk"].keys() - causes.keys()):
        example = next(iter(causes.values()), "utt2spk is empty")
        raise InputError(f"no utterance would remain, so nothing was changed ({example})")

    keyed = {name: report.get_values(name) for name in report.files if name != "spk2utt"}
    contents = DataDirContents.read_for_keys(keyed, report.directory)
    backup = contents.select_utterances(keys).write(path)
    removals = [f"the utterance {key} ({causes[key]})" for key in sorted(causes)]
    removals += [
        f"the line {report.format_issue(issue)}"
        for issue in report.errors
        if issue.kind in (IssueKind.UNKNOWN_KEY, IssueKind.DUPLICATE_KEY)
    ]
    return RepairResult(len(keys), removals, backup)


def _find_unusable_utterances(report: ValidationReport) -> dict[str, str]:
    """Return the first error of each utterance whose key, recording or speaker is invalid."""
    errors: dict[tuple[str, str], str] = {}
    for issue in report.errors:
        if issue.invalid_key and issue.file != "spk2utt":
            key_kind = get_key_kind(issue.file) or UTTERANCE
            errors.setdefault((key_kind, issue.invalid_key), report.format_issue(issue))
    segments = report.get_values("segments")
    causes: dict[str, str] = {}
    for key, speaker in report.get_values("utt2spk").items():
        recording = (segments.get(key) or key).split()[0]
        for entry in ((UTTERANCE, key), (RECORDING, recording), (SPEAKER, speaker)):
            if entry in errors:
                causes.setdefault(key, errors[entry])
    return causes
