"""The files in a work directory: which stage wrote each, and which results are current.

A result file whose stage is stale is renamed to NAME.stale, so that no table, report or user
reads it. It gets its name back if the stage becomes current again, as when an edit is undone.
"""

import itertools
import logging
import os
import re
import shutil
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from pyaai.errors import InputError
from pyaai.utils.hashing import RECIPE_STATE, compute_digest, list_tracked_files
from pyaai.workflow.state import (
    FileRecord,
    Signature,
    StageRecord,
    Status,
    WorkState,
    select_owners,
)

STALE_SUFFIX = ".stale"
# finish_recipe derives these from the result files.
SUMMARY_FILES = ("results.tsv", "differences.tsv", "report.html")
RESULT_FILE = re.compile(r"^exp/(.*/)?(scores|quality)\.tsv$|^tables/")
# No later stage depends on these, and any stage may rewrite them.
SCRATCH_FILE = re.compile(r"(^|/)(log|split\d+)/|\.(log|checkpoint)$")
RECORDING_LIST = re.compile(r"data/[^/]+/(wav|ema)\.scp")
# Scores that a user adds to exp/ are recorded as a stage that follows all others.
MANUAL_STAGE_NUMBER = 10**9

logger = logging.getLogger(__name__)


class OutputTracker:
    """Compares the files in the work directory `work` with the records in `state`."""

    def __init__(self, work: Path, state: WorkState) -> None:
        self.work = work
        self.state = state

    def record_changes(self, is_killed: bool = False) -> set[str]:
        """Attribute new and changed files to the running stages, or else to the user.

        Args:
            is_killed: Whether the running stages belong to an earlier run, in which case
                changes to other stages' files are the user's.

        Returns:
            The names of the files that were added, changed or removed.
        """
        files, signatures = self.state.files, self._scan_files()
        running = [self.state.stages[key] for key in self.state.running]
        changed = {name for name in files if signatures.get(name) != files[name].signature}
        added = signatures.keys() - files.keys()
        for name in sorted(changed):
            is_foreign = not set(files[name].owners) & set(self.state.running)
            # Only the stages that all systems share may write data directories.
            is_read_only = name.startswith("data/") and all(stage.system for stage in running)
            if is_foreign and (not running or is_killed or is_read_only):
                self._record_edit(name, signatures.get(name))
            elif name in signatures:
                self._record_output(name, signatures[name], running)
            else:
                del files[name]
        data_owners = self._find_data_directory_owners()
        for name in sorted(added):
            if running:
                self._record_output(name, signatures[name], running)
            else:
                files[name] = FileRecord([], data_owners.get(os.path.dirname(name), []))
                self._record_edit(name, signatures[name])
        return changed | added

    def list_files_of(self, keys: Collection[str]) -> list[str]:
        """List the files that were written only by the stages `keys`."""
        files = self.state.files
        return [n for n in files if files[n].owners and set(files[n].owners) <= set(keys)]

    def update_result_files(self, running: Collection[str] = ()) -> None:
        """Rename result files so that only those of current or `running` stages are visible."""
        state = self.state
        names = [name for name in state.files if RESULT_FILE.search(name)]
        is_changed = True
        while is_changed:
            is_changed = False
            current = {*running, *filter(state.is_current, state.stages)}
            for name in names:
                owners = state.files[name].owners
                if self._set_visible(name, current.issuperset(owners)):
                    is_changed = True
                    self._hide_summaries()
                    self._invalidate_shared_readers(name, owners)

    def discard_results(self, keys: Collection[str]) -> None:
        """Hide the result files of the stages `keys` for good, before those stages run again."""
        for name in filter(RESULT_FILE.search, self.list_files_of(keys)):
            if self._set_visible(name, False):
                self._hide_summaries()
            del self.state.files[name]

    def remove_stale_summaries(self) -> None:
        """Delete each hidden table or report that has a current replacement."""
        for name in SUMMARY_FILES:
            if (self.work / name).exists():
                (self.work / (name + STALE_SUFFIX)).unlink(missing_ok=True)

    def archive_outputs(self, keys: Collection[str]) -> Path | None:
        """Move the outputs of the stages `keys` to previous.<n>/, and return it if any moved."""
        names = self.list_files_of(keys)
        for name in names:
            if source := self._locate_file(name):
                shutil.move(source, self._create_archive_path(name))
            del self.state.files[name]
        if names:
            self._hide_summaries()
        return self.work / self.state.archive_name if names else None

    def back_up_edits(self, keys: Collection[str]) -> None:
        """Copy to previous.<n>/ the files that the user edited and the stages `keys` replace."""
        for name, file in self.state.files.items():
            if file.is_edited and set(file.owners) & set(keys):
                file.is_edited = False
                if source := self._locate_file(name):
                    target = shutil.copy2(source, self._create_archive_path(name))
                    logger.warning("the edited %s may be rewritten; a copy is %s", name, target)

    def archive_all_outputs(self) -> Path:
        """Move every output to a new previous.<n>/, forget all stages, and return its path."""
        archive = self._create_archive_directory()
        names = [*self.state.options.outputs, *(name + STALE_SUFFIX for name in SUMMARY_FILES)]
        for name in names:
            if os.path.lexists(self.work / name):
                (self.work / name).rename(archive / name)
        settings = "".join(f"{name} {value}\n" for name, value in self.state.settings.items())
        (archive / "settings").write_text(settings, errors="surrogateescape")
        for pattern in ("stage-*", "files.json", "settings"):
            for path in (self.work / RECIPE_STATE).glob(pattern):
                path.unlink()
        self.state.stages, self.state.files, self.state.running = {}, {}, []
        return archive

    def _scan_files(self) -> dict[str, Signature]:
        signatures: dict[str, Signature] = {}
        for output in set(self.state.options.outputs).difference(SUMMARY_FILES):
            root = self.work / output
            # The visible file comes last, so that it replaces its hidden predecessor.
            paths = [root] if root.is_file() else list_tracked_files(root)
            for path in sorted(paths, key=lambda path: path.suffix != STALE_SUFFIX):
                name = str(path.relative_to(self.work)).removesuffix(STALE_SUFFIX)
                is_discarded = path.suffix == STALE_SUFFIX and name not in self.state.files
                if not is_discarded and not SCRATCH_FILE.search(name) and path.exists():
                    signatures[name] = _stat_file(path)
                    if RECORDING_LIST.fullmatch(name):
                        signatures[name] += self._digest_external_files(path)
        return signatures

    def _digest_external_files(self, scp: Path) -> list[str]:
        """Return a digest of the files that `scp` lists and nothing else tracks, if it has any."""
        from pyaai.tables.keyed import read_keyed
        from pyaai.tables.locations import list_referenced_files

        paths: set[str] = set()
        # data-validate reports a malformed file.
        with suppress(InputError):
            locations = read_keyed(scp).values()
            paths = {path for location in locations for path in list_referenced_files(location)}
        tracked = tuple(f"{root}/" for root in (self.work, *self.state.options.input_paths))
        external = sorted(p for p in paths if not p.startswith(tracked) and os.path.isfile(p))
        return [compute_digest(_stat_file(Path(path)) for path in external)] if external else []

    def _record_output(self, name: str, signature: Signature, running: list[StageRecord]) -> None:
        """Attribute a file to the running systems that its path names, or else to all."""
        owners = set(select_owners(name, running))
        if RESULT_FILE.search(name):
            if (self.work / name).exists():
                (self.work / (name + STALE_SUFFIX)).unlink(missing_ok=True)
        elif name in self.state.files:
            owners.update(self.state.files[name].owners)
        self.state.files[name] = FileRecord(signature, sorted(owners))

    def _record_edit(self, name: str, signature: Signature | None) -> None:
        """Invalidate what depends on a file that the user changed; None means removed."""
        state, file = self.state, self.state.files.pop(name)
        owners = [state.stages[key] for key in file.owners if key in state.stages]
        owners = [stage for stage in owners if stage.number != MANUAL_STAGE_NUMBER]
        reason = f"{name} {'has changed' if signature else 'is missing'}"
        for stage in owners:
            stage.invalidate(Status.EDITED, reason)
            state.invalidate_dependents(stage, Status.OUTDATED, reason)
        if not signature:
            if RESULT_FILE.search(name):
                self._hide_summaries()
        elif owners or not (name.startswith("exp/") and RESULT_FILE.search(name)):
            state.files[name] = FileRecord(signature, file.owners, is_edited=bool(owners))
        else:
            stage = StageRecord(MANUAL_STAGE_NUMBER, name, status=Status.COMPLETE)
            stage.dependencies = name.split("/")
            stage.shared_inputs = state.inputs.get_shared_digests()
            state.stages[stage.key] = stage
            state.files[name] = FileRecord(signature, [stage.key])

    def _find_data_directory_owners(self) -> dict[str, list[str]]:
        """Return the key of the first stage that wrote into each directory under data/."""
        stages: dict[str, list[StageRecord]] = {}
        for name, file in self.state.files.items():
            if name.startswith("data/"):
                for key in filter(self.state.stages.__contains__, file.owners):
                    stages.setdefault(os.path.dirname(name), []).append(self.state.stages[key])
        return {name: [min(group, key=lambda s: s.number).key] for name, group in stages.items()}

    def _set_visible(self, name: str, is_visible: bool) -> bool:
        """Add or remove the suffix that hides a file, and return whether it was renamed."""
        visible, hidden = self.work / name, self.work / (name + STALE_SUFFIX)
        if is_visible == visible.exists() or (is_visible and not hidden.exists()):
            return False
        os.replace(*((hidden, visible) if is_visible else (visible, hidden)))
        return True

    def _hide_summaries(self) -> None:
        for name in SUMMARY_FILES:
            self._set_visible(name, False)

    def _invalidate_shared_readers(self, name: str, owners: Iterable[str]) -> None:
        """Invalidate the shared stages after `owners`, which may summarize the file `name`."""
        stages = self.state.stages
        for owner in (stages[key] for key in owners if key in stages):
            for stage in stages.values():
                if not stage.system and stage.depends_on(owner):
                    stage.invalidate(Status.OUTDATED, f"{name} has changed")

    def _locate_file(self, name: str) -> Path | None:
        candidates = self.work / name, self.work / (name + STALE_SUFFIX)
        return next(filter(Path.exists, candidates), None)

    def _create_archive_directory(self) -> Path:
        candidates = (self.work / f"previous.{number}" for number in itertools.count(1))
        archive = next(path for path in candidates if not os.path.lexists(path))
        archive.mkdir()
        return archive

    def _create_archive_path(self, name: str) -> Path:
        """Return the path of `name` in this run's previous.<n>/, which gets the old tables."""
        if not self.state.archive_name:
            archive = self._create_archive_directory()
            self.state.archive_name = archive.name
            for summary in SUMMARY_FILES:
                if source := self._locate_file(summary):
                    shutil.copy2(source, archive / summary)
        path = self.work / self.state.archive_name / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path


def _stat_file(path: Path) -> Signature:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]
