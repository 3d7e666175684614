"""What a work directory records about its stages and files, in WORK/.recipe/state.json."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from pathlib import Path

from pyaai.errors import InputError
from pyaai.utils.files import write_text
from pyaai.workflow.inputs import RunInputs

STATE_FILE = "state.json"
# The size and modification time of a file, and perhaps a digest of the files that it lists.
Signature = list[int | str]


class Status(StrEnum):
    """The condition of a stage's outputs, from best to worst."""

    COMPLETE = "complete"
    OUTDATED = "outdated"  # Something that the stage read from an earlier stage has changed.
    EDITED = "edited"  # One of its own outputs was changed outside the recipe.
    INCOMPLETE = "incomplete"


@dataclass
class StageRecord:
    """One stage's work for one system.

    Attributes:
        number: The stage's number.
        system: The system, or "" for a stage that all systems share.
        variant: The variant of the recipe, such as a protocol, or "" for all variants.
        dependencies: `system` and every system that it is built on.
        shared_inputs: Digests of the inputs of all stages, when this one ran.
        system_inputs: Digests of the inputs specific to the system and its dependencies.
        status: The condition of the outputs.
        reason: Why `status` is not COMPLETE, for messages.
    """

    number: int
    system: str = ""
    variant: str = ""
    dependencies: list[str] = field(default_factory=list)
    shared_inputs: dict[str, str] = field(default_factory=dict)
    system_inputs: dict[str, str] = field(default_factory=dict)
    status: Status = Status.INCOMPLETE
    reason: str = ""

    @property
    def key(self) -> str:
        """The record's identifier, such as `stage-3 for hmm`."""
        system, variant = self.system, self.variant
        return f"stage-{self.number}{system and ' for '}{system}{variant and ' in '}{variant}"

    def depends_on(self, other: "StageRecord") -> bool:
        """Return whether this stage may read the outputs of the stage `other`."""
        return (
            self.key != other.key
            and self.number >= other.number
            and other.variant in ("", self.variant)
            and (not self.system or not other.system or other.system in self.dependencies)
        )

    def list_changed_inputs(self, inputs: RunInputs) -> list[str]:
        """List the names of the inputs that differ between this record and `inputs`."""
        shared = inputs.get_shared_digests()
        names = [
            n for n in shared | self.shared_inputs if shared.get(n) != self.shared_inputs.get(n)
        ]
        return names + [
            n for n, old in self.system_inputs.items() if inputs.digests.get(n, "") != old
        ]

    def get_stale_reason(self, inputs: RunInputs) -> str:
        """Return why the outputs are not what `inputs` would give now, or "" if they are."""
        if changed := self.list_changed_inputs(inputs):
            return f"{changed[0]} has changed"
        return "" if self.status == Status.COMPLETE else self.reason or "it has not finished"

    def invalidate(self, status: Status, reason: str) -> None:
        """Set `status`, unless the present one is worse. The first `reason` is kept."""
        order = list(Status)
        if order.index(status) > order.index(self.status):
            self.status, self.reason = status, self.reason or reason


@dataclass
class FileRecord:
    """A file's last known signature, the keys of the stages that wrote it, and if it was edited."""

    signature: Signature
    owners: list[str] = field(default_factory=list)
    is_edited: bool = False


@dataclass
class RunOptions:
    """The options of the run that holds the work directory.

    Attributes:
        outputs: Names of the files and directories that stages write in the work directory.
        first_stage: The value of --stage, or None without it.
        input_paths: The files and directories that the settings name, such as the corpus.
    """

    outputs: list[str] = field(default_factory=list)
    first_stage: int | None = None
    input_paths: list[str] = field(default_factory=list)

    def keeps_stage(self, number: int) -> bool:
        """Return whether --stage asks to keep the outputs of stage `number`."""
        return self.first_stage is not None and number < self.first_stage


@dataclass
class WorkState:
    """The contents of state.json.

    Attributes:
        options: The options of the current or last run.
        inputs: The inputs of that run.
        settings: The options whose change sets all outputs aside, such as --corpus.
        setting_digests: Digests of the files and directories that `settings` name.
        stages: Stage records by key.
        files: File records by path, relative to the work directory.
        running: Keys of the stages that have begun and not finished.
        resume_key: Identifies the work of `running`, so that the same work can be resumed.
        interrupted_files: The outputs of `running` at the time of an orderly interruption.
        archive_name: The previous.<n> directory of the current run, once it needs one.
        code_cache: See `compute_recipe_code_digest`.
    """

    options: RunOptions = field(default_factory=RunOptions)
    inputs: RunInputs = field(default_factory=RunInputs)
    settings: dict[str, str] = field(default_factory=dict)
    setting_digests: dict[str, str] = field(default_factory=dict)
    stages: dict[str, StageRecord] = field(default_factory=dict)
    files: dict[str, FileRecord] = field(default_factory=dict)
    running: list[str] = field(default_factory=list)
    resume_key: str = ""
    interrupted_files: list[str] = field(default_factory=list)
    archive_name: str = ""
    code_cache: dict[str, str] = field(default_factory=dict)

    def is_current(self, key: str) -> bool:
        """Return whether the stage `key` is complete and up to date."""
        return key in self.stages and not self.stages[key].get_stale_reason(self.inputs)

    def invalidate_dependents(self, stage: StageRecord, status: Status, reason: str) -> None:
        """Give `status` and `reason` to every stage that depends on `stage`."""
        for other in self.stages.values():
            if other.depends_on(stage):
                other.invalidate(status, reason)


def select_owners(name: str, stages: Sequence[StageRecord]) -> list[str]:
    """Return the keys of the `stages` whose system is a component of the path `name`, or all."""
    components = name.split("/")
    matching = [stage for stage in stages if stage.system in components]
    return [stage.key for stage in matching or stages]


def save_state(directory: Path, state: WorkState) -> None:
    """Write `state` to `directory`, a work directory's .recipe/, atomically."""
    write_text(directory / STATE_FILE, json.dumps(asdict(state)))


def load_state(directory: Path) -> WorkState:
    """Read the state in `directory`, a work directory's .recipe/."""
    if not (path := directory / STATE_FILE).exists():
        return _load_marker_files(directory)
    try:
        values = json.loads(path.read_bytes())
        values["options"] = RunOptions(**values["options"])
        values["inputs"] = RunInputs(**values["inputs"])
        values["files"] = {name: FileRecord(**file) for name, file in values["files"].items()}
        values["stages"] = {
            key: StageRecord(**stage | {"status": Status(stage["status"])})
            for key, stage in values["stages"].items()
        }
        return WorkState(**values)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path}: the file is damaged or from a newer release ({error}); "
            "delete it to move the outputs to previous.<n>/ and start again"
        ) from None


def _load_marker_files(directory: Path) -> WorkState:
    """Read the state of pyaai 0.1, whose stages have no input digests and so are all stale."""
    state = WorkState()
    if (path := directory / "settings").exists():
        pattern = r"^(--\S+|the recipe) (.*?)(?: \(checksum \w+\))?$"
        state.settings = dict(re.findall(pattern, path.read_text(errors="surrogateescape"), re.M))
    for marker in directory.glob("stage-*"):
        number, _, system = marker.name.removeprefix("stage-").partition(" for ")
        stage = StageRecord(int(number), system, dependencies=[system], status=Status.COMPLETE)
        state.stages[stage.key] = stage
    if (path := directory / "files.json").exists():
        for name, (signature, keys) in json.loads(path.read_bytes()).items():
            stages = [state.stages[key] for key in keys if key in state.stages]
            state.files[name] = FileRecord(signature, select_owners(name, stages) or keys)
    return state
