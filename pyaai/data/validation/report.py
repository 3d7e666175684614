"""The issues that validation finds, and their formatting."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from pyaai.errors import InputError
from pyaai.tables.keyed import Line

MAX_LISTED_ISSUES_PER_KIND = 20


class IssueKind(StrEnum):
    """The kinds of issue that repair acts on. Other kinds are plain strings."""

    MISSING_FILE = "a missing file"
    UNREADABLE_FILE = "an unreadable file"
    UNKNOWN_KEY = "an unknown key"
    DUPLICATE_KEY = "a duplicate key"


@dataclass(frozen=True)
class ValidationIssue:
    """An error or a warning about `file`, whose name is relative to the data directory.

    `kind` groups similar issues. `invalid_key` is the key of an entry that cannot be used.
    `has_location` is true if `message` already starts with the file's path.
    """

    file: str
    line: int | None
    kind: str
    message: str
    invalid_key: str | None = None
    is_warning: bool = False
    has_location: bool = False


@dataclass
class ValidationReport:
    """The issues of `directory`. `files` has the first line of each key in each keyed file."""

    directory: Path
    files: dict[str, dict[str, Line]] = field(default_factory=dict)
    issues: list[ValidationIssue] = field(default_factory=list)

    @property
    def errors(self) -> list[ValidationIssue]:
        """The issues that make the directory invalid."""
        return [issue for issue in self.issues if not issue.is_warning]

    def get_values(self, file: str) -> dict[str, str]:
        """Return the value of each key of the keyed file named `file`."""
        return {key: line.value for key, line in self.files.get(file, {}).items()}

    def add_issue(
        self,
        file: str,
        line: Line | None,
        kind: str,
        message: str,
        invalidates_key: bool = False,
        is_warning: bool = False,
    ) -> None:
        """Record an issue of `line` in `file`, or of the whole file if `line` is None."""
        if line is None:
            issue = ValidationIssue(file, None, kind, message, is_warning=is_warning)
        else:
            key = line.key if invalidates_key else None
            message = f"{line.key}: {message}"
            issue = ValidationIssue(file, line.number, kind, message, key, is_warning)
        self.issues.append(issue)

    @contextmanager
    def capture_errors(self, file: str, line: Line | None, kind: str) -> Iterator[None]:
        """Record an InputError raised in the block as an issue that invalidates `line`."""
        try:
            yield
        except InputError as error:
            self.add_issue(file, line, kind, str(error), invalidates_key=True)

    @contextmanager
    def capture_read_errors(self, file: str) -> Iterator[None]:
        """Record an InputError from a reader of `file`, whose messages start with the path."""
        try:
            yield
        except InputError as error:
            kind = IssueKind.UNREADABLE_FILE
            self.issues.append(ValidationIssue(file, None, kind, str(error), has_location=True))

    def format_issue(self, issue: ValidationIssue) -> str:
        """Return `issue` as `path:line: message`."""
        if issue.has_location:
            return issue.message
        line_suffix = f":{issue.line}" if issue.line else ""
        severity = "warning: " if issue.is_warning else ""
        return f"{self.directory / issue.file}{line_suffix}: {severity}{issue.message}"

    def format_lines(self) -> Iterator[str]:
        """Yield the issues by file and line. Past a limit, those of one kind are only counted."""
        counts: Counter[tuple[str, str]] = Counter()
        for issue in sorted(self.issues, key=lambda issue: (issue.file, issue.line or 0)):
            counts[issue.file, issue.kind] += 1
            if counts[issue.file, issue.kind] <= MAX_LISTED_ISSUES_PER_KIND:
                yield self.format_issue(issue)
        for (file, kind), count in counts.items():
            if (unlisted_count := count - MAX_LISTED_ISSUES_PER_KIND) > 0:
                yield f"{self.directory / file}: {unlisted_count} more lines with {kind}"
