"""Checks of a data directory's keyed files: sort order, duplicates and consistency of keys."""

import codecs
import itertools

from pyaai.data.validation.report import IssueKind, ValidationReport
from pyaai.errors import InputError
from pyaai.tables.datadir import check_speaker
from pyaai.tables.keyed import Line, check_key, parse_segment, split_keys
from pyaai.tables.layout import (
    OPTIONAL_VALUES,
    RECORDING,
    SPEAKER,
    find_used_keys,
    get_key_kind,
    invert_utt2spk,
    list_keyed_files,
)
from pyaai.utils.files import read_lines


def check_keys(report: ValidationReport) -> None:
    """Read the keyed files into `report.files`, and check each alone and against utt2spk."""
    names = list_keyed_files(report.directory)
    # A Kaldi data directory may have features and no audio.
    for name in ("utt2spk", "spk2utt", "feats.scp" if "feats.scp" in names else "wav.scp"):
        if name not in names:
            report.add_issue(name, None, IssueKind.MISSING_FILE, "the file is missing")
    for name in names:
        with report.capture_read_errors(name):
            report.files[name] = _read_keyed_file(report, name)
    if report.files.get("utt2spk"):
        _check_key_consistency(report)
        _check_speakers(report)
    elif "utt2spk" in report.files:
        report.add_issue("utt2spk", None, "an empty file", "the file is empty")


def _read_keyed_file(report: ValidationReport, name: str) -> dict[str, Line]:
    lines = split_keys(read_lines(report.directory / name))
    content = (report.directory / name).read_bytes()
    if content.startswith(codecs.BOM_UTF8) or b"\r" in content or content[-1:] not in b"\n":
        message = (
            "the file has a byte-order mark, CR line endings or no final newline, "
            "which Kaldi rejects"
        )
        report.add_issue(name, None, "non-Unix line endings", message, is_warning=True)
    for previous, line in itertools.pairwise(lines):
        if line.key < previous.key:
            message = f"the key is not sorted: it belongs before {previous.key} (as with LC_ALL=C)"
            report.add_issue(name, line, "an unsorted key", message)
    lines_by_key: dict[str, Line] = {}
    for line in lines:
        first = lines_by_key.setdefault(line.key, line)
        if first is line:
            with report.capture_errors(name, line, "a malformed entry"):
                _check_line(name, line)
        else:
            conflicts = first.value != line.value
            detail = ", with another value" if conflicts else ""
            message = f"the key is a duplicate of line {first.number}{detail}"
            report.add_issue(name, line, IssueKind.DUPLICATE_KEY, message, conflicts)
    return lines_by_key


def _check_line(name: str, line: Line) -> None:
    check_key(line.key)
    if not line.value and name not in OPTIONAL_VALUES:
        raise InputError("the key has no value; separate the two with a space or a tab")
    if name == "utt2spk":
        check_speaker(line.value)
    elif name == "segments":
        parse_segment(line.value)


def _check_key_consistency(report: ValidationReport) -> None:
    has_segments = "segments" in report.files
    expected_keys = find_used_keys(
        report.get_values("utt2spk"), report.get_values("segments") if has_segments else None
    )
    for name, lines in report.files.items():
        key_kind = get_key_kind(name)
        reference = "segments" if has_segments and key_kind == RECORDING else "utt2spk"
        keys_are_reference_values = reference == "segments" or key_kind == SPEAKER
        for key in lines.keys() - expected_keys[key_kind]:
            message = f"the key is not in {reference}"
            report.add_issue(name, lines[key], IssueKind.UNKNOWN_KEY, message)
        missing_keys = expected_keys[key_kind] - lines.keys()
        for line in report.files[reference].values() if missing_keys else ():
            key = "".join(line.value.split()[:1]) if keys_are_reference_values else line.key
            if key in missing_keys:
                subject = f"its {key_kind} {key}" if keys_are_reference_values else "the key"
                kind, message = f"a key missing from {name}", f"{subject} is missing from {name}"
                report.add_issue(reference, line, kind, message, name != "spk2utt")


def _check_speakers(report: ValidationReport) -> None:
    expected_spk2utt = invert_utt2spk(report.get_values("utt2spk"))
    for speaker, line in report.files.get("spk2utt", {}).items():
        actual, expected = line.value.split(), expected_spk2utt.get(speaker, line.value).split()
        if sorted(actual) != sorted(expected):
            example = min(set(actual) ^ set(expected), default="a repeated utterance")
            message = f"the line disagrees with utt2spk on {example}"
            report.add_issue("spk2utt", line, "other utterances than utt2spk", message)
    lines = sorted(report.files["utt2spk"].values(), key=lambda line: line.key)
    for previous, line in itertools.pairwise(lines):
        if line.value < previous.value:
            message = "Kaldi requires sorted speakers too; start each key with its speaker and -"
            report.add_issue("utt2spk", line, "an unsorted speaker", message, is_warning=True)
            break
