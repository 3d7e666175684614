"""Decide which stages of a recipe must run, and record the ones that do."""

import logging
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from pyaai.cli.tool import log_info
from pyaai.errors import InputError, format_name_list
from pyaai.utils.hashing import RECIPE_STATE, compute_digest
from pyaai.workflow.inputs import CONFIG_SUFFIX, RunInputs
from pyaai.workflow.outputs import MANUAL_STAGE_NUMBER, RESULT_FILE, OutputTracker
from pyaai.workflow.state import RunOptions, StageRecord, Status, load_state, save_state
from pyaai.workflow.systems import SystemGraph

# utils/stages.sh writes a marker here for each call of for_each that finishes.
FINISHED_CALLS_DIRECTORY = "finished_calls"

logger = logging.getLogger(__name__)


class Workflow:
    """The stages of the work directory `work`. The caller holds its lock, and calls `save`."""

    def __init__(self, work: Path) -> None:
        self.work = work
        self.state = load_state(work / RECIPE_STATE)
        self.outputs = OutputTracker(work, self.state)

    def save(self) -> None:
        """Write the state."""
        save_state(self.work / RECIPE_STATE, self.state)

    def start_run(
        self,
        options: RunOptions,
        inputs: RunInputs,
        settings: dict[str, str],
        setting_digests: dict[str, str],
    ) -> None:
        """Find what has changed since the last run, and hide the results that it makes stale.

        See `WorkState` for the arguments.
        """
        state = self.state
        state.options, state.archive_name = options, ""
        if difference := self._describe_changed_settings(settings, setting_digests):
            reason = f"{self.work} was made with {difference}"
            if options.keeps_stage(1):
                raise InputError(f"{reason}; use the same settings, or omit --stage")
        else:
            reason = "" if options.keeps_stage(1) else self._describe_shared_change(inputs)
        if reason:
            log_info(
                f"{reason}; the earlier outputs are now in {self.outputs.archive_all_outputs()}"
            )

        changed = self.outputs.record_changes(is_killed=True)
        if changed.intersection(state.interrupted_files):
            state.resume_key = ""
        state.inputs, state.settings, state.setting_digests = inputs, settings, setting_digests
        self.outputs.update_result_files()

    def begin_stage(
        self,
        number: int,
        title: str,
        variant: str,
        systems: Sequence[str],
        graph: SystemGraph,
    ) -> list[str]:
        """Decide whether a stage must run and, if so, invalidate what depends on it.

        Args:
            number: The stage's number.
            title: The stage's title, for messages.
            variant: The recipe's variant at this stage, or "".
            systems: The chosen systems that the stage builds, or [""] if all systems share it.
            graph: The recipe's systems.

        Returns:
            Those of `systems` that must be built; an empty list if the stage is to be skipped.
        """
        state = self.state
        planned = [self._plan_stage(number, system, variant, systems, graph) for system in systems]
        reasons = {
            stage.key: state.stages[stage.key].get_stale_reason(state.inputs)
            for stage in planned
            if stage.key in state.stages
        }
        is_kept = state.options.keeps_stage(number)
        if is_kept and not self._must_refresh(planned, title):
            if reason := next(filter(None, reasons.values()), ""):
                logger.warning(
                    f"stage {number} ({title}) is kept for --stage {state.options.first_stage}, "
                    f"although {reason}"
                )
            return []

        is_forced = state.options.first_stage is not None
        stale = [stage for stage in planned if is_forced or not state.is_current(stage.key)]
        stale = [s for s in planned if s in stale or any(map(s.depends_on, stale))]
        reason = next(filter(None, reasons.values()), "")
        remark = f" (again: {reason})" if reason else "" if stale else " (finished earlier)"
        print(f"== Stage {number}: {title}{remark}", file=sys.stderr)
        if stale:
            # What --stage keeps must stay usable after the refresh of an earlier stage.
            self._start_stages(stale, Status.OUTDATED if is_kept else Status.INCOMPLETE, graph)
        return [stage.system for stage in stale]

    def finish_stage(self) -> None:
        """Record the outputs of the running stage, and mark it complete."""
        state = self.state
        for key in state.running:
            state.stages[key].status = Status.COMPLETE
        self.outputs.record_changes()
        state.running, state.resume_key, state.interrupted_files = [], "", []
        self.outputs.update_result_files()

    def interrupt_stage(self) -> None:
        """Record the outputs so far of the running stage, which has failed or been stopped."""
        self.outputs.record_changes()
        self.state.interrupted_files = self.outputs.list_files_of(self.state.running)
        self.outputs.update_result_files()

    def finish_run(self) -> None:
        """Name the systems whose stale scores are missing from the tables, with the reasons."""
        state = self.state
        self.outputs.remove_stale_summaries()
        results = (file for name, file in state.files.items() if RESULT_FILE.search(name))
        keys = {key for file in results for key in file.owners}
        systems_by_reason: dict[str, dict[str, None]] = {}
        for stage in (stage for key, stage in state.stages.items() if key in keys):
            if stage.system and (reason := stage.get_stale_reason(state.inputs)):
                name = f"{stage.system} ({stage.variant})" if stage.variant else stage.system
                systems_by_reason.setdefault(reason, {})[name] = None
        for reason, systems in systems_by_reason.items():
            logger.warning(
                f"the tables omit the stale scores of {format_name_list(list(systems))}, because "
                f"{reason}; to rebuild a system, name it in --systems and omit --stage"
            )

    def _describe_changed_settings(self, settings: dict[str, str], digests: dict[str, str]) -> str:
        """Return the earlier values of the settings that differ, or "" if none does."""
        state, differences = self.state, []
        for name, value in state.settings.items():
            if settings.get(name, value) != value:
                differences.append(f"{name} {value}")
            elif name in settings and state.setting_digests.get(name) not in (
                None,
                digests.get(name),
            ):
                differences.append(f"{name} {value}, whose contents have changed since")
        return " and ".join(differences)

    def _describe_shared_change(self, inputs: RunInputs) -> str:
        """Return why all outputs must be set aside although the settings are the same, or ""."""
        stages = [s for s in self.state.stages.values() if s.number != MANUAL_STAGE_NUMBER]
        has_outputs = any((self.work / name).exists() for name in self.state.options.outputs)
        if has_outputs and not (self.state.inputs.digests and all(s.shared_inputs for s in stages)):
            return f"{self.work} was made by another release of pyaai"
        for stage in stages:
            for name in stage.list_changed_inputs(inputs):
                if (
                    name.endswith(CONFIG_SUFFIX)
                    and name not in stage.system_inputs | inputs.consumers
                ):
                    return f"the configuration file {name}, which all systems share, has changed"
        return ""

    def _plan_stage(
        self, number: int, system: str, variant: str, peers: Sequence[str], graph: SystemGraph
    ) -> StageRecord:
        """Return the record that a stage would have if it ran now, together with `peers`."""
        dependencies = graph.resolve_dependencies([system]) if system else []
        # A dependency that is first built by a later stage cannot affect this one.
        built = {*peers, *(s.system for s in self.state.stages.values() if s.number <= number)}
        inputs = self.state.inputs
        system_inputs = inputs.get_system_digests([name for name in dependencies if name in built])
        return StageRecord(
            number, system, variant, dependencies, inputs.get_shared_digests(), system_inputs
        )

    def _must_refresh(self, planned: Sequence[StageRecord], title: str) -> bool:
        """Return whether a stage before --stage must run anyway; raise if it never finished.

        Shared stages derive the data that later stages are scored on. If the user has edited
        their inputs, keeping them would give scores on the old data.
        """
        stages = self.state.stages
        for plan in planned:
            stage = stages.get(plan.key) or stages.get(StageRecord(plan.number, plan.system).key)
            if not stage or stage.status == Status.INCOMPLETE:
                raise InputError(
                    f"stage {plan.number} ({title}) has not finished"
                    f"{plan.system and ' for '}{plan.system} in {self.work}; "
                    f"use --stage {plan.number}, or omit --stage"
                )
            if not stage.system and stage.status == Status.OUTDATED:
                return True
        return False

    def _start_stages(
        self, stages: Sequence[StageRecord], dependent_status: Status, graph: SystemGraph
    ) -> None:
        """Make `stages` the running ones, and give their dependents `dependent_status`."""
        state = self.state
        keys = [stage.key for stage in stages]
        resume_key = compute_digest([*stages, graph])
        if resume_key != state.resume_key or state.options.first_stage is not None:
            calls = self.work / RECIPE_STATE / FINISHED_CALLS_DIRECTORY
            if calls.exists():
                shutil.rmtree(calls)
            self.outputs.back_up_edits(keys)
            self._archive_superseded_outputs(stages)
            self.outputs.discard_results(keys)
        for stage in stages:
            state.invalidate_dependents(stage, dependent_status, f"stage {stage.number} ran again")
        state.stages |= {stage.key: stage for stage in stages}
        state.running, state.resume_key, state.interrupted_files = keys, resume_key, []
        self.outputs.update_result_files(keys)

    def _archive_superseded_outputs(self, stages: Sequence[StageRecord]) -> None:
        """Set aside the systems that were built from other inputs, which cannot be rebuilt."""
        earlier = [self.state.stages[s.key] for s in stages if s.key in self.state.stages]
        earlier = [s for s in earlier if s.system and s.list_changed_inputs(self.state.inputs)]
        if archive := self.outputs.archive_outputs([stage.key for stage in earlier]):
            names = format_name_list([stage.system for stage in earlier])
            log_info(f"the earlier outputs of {names} are now in {archive}")
