"""One run of aai-invert: check each output, invert each input, and write its files."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from pyaai.errors import InputError
from pyaai.formats.audio import Recording
from pyaai.formats.track import Track
from pyaai.inference.api import LoadedModel
from pyaai.inference.batch import BatchInverter, InversionJob
from pyaai.inference.manifest import Provenance, compute_sha256
from pyaai.inference.outputs import OutputDirectory
from pyaai.inference.track_writers import FileTrackWriter, TableTrackWriter, TrackWriter
from pyaai.models.base import BUNDLED_MODELS, resolve_model_path
from pyaai.tables.locations import list_referenced_files
from pyaai.utils.progress import show_progress

PAGE_SUFFIX = ".html"

PageRenderer = Callable[[InversionJob, Recording, Track], bytes]
"""Returns the HTML page of a job, given its audio file and its track."""

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class OutputOptions:
    """What to write for each input.

    Attributes:
        format: One of `pyaai.formats.ema.OUTPUT_FORMATS`; "ark" gives one table for all inputs.
        tract_variables: Whether to write tract variables instead of sensor positions.
        render_page: The renderer of an HTML page for each input, or None for no pages.
    """

    format: str = "csv"
    tract_variables: bool = False
    render_page: PageRenderer | None = None


class InversionRun:
    """Inverts inputs with `loaded`, which was read from `model_name`, into `directory`."""

    def __init__(
        self,
        loaded: LoadedModel,
        model_name: str,
        directory: OutputDirectory,
        options: OutputOptions,
    ) -> None:
        self._loaded, self._directory, self._options = loaded, directory, options
        self._model_provenance = Provenance(
            model=model_name if model_name in BUNDLED_MODELS else os.path.abspath(model_name),
            model_sha256=compute_sha256(resolve_model_path(model_name)),
            system=loaded.model.system,
            simulated=loaded.model.training.simulated,
            coordinate_frame="",
        )
        self.written_count = 0

    def execute(self, jobs: Sequence[InversionJob]) -> Iterator[InputError]:
        """Run `jobs`, yielding the error of each that fails and counting in `written_count`."""
        provenances = {job.input.name: self._build_provenance(job) for job in jobs}
        with ExitStack() as stack:
            writer: TrackWriter = FileTrackWriter(self._directory, self._options.format)
            if self._options.format == "ark":
                writer = stack.enter_context(TableTrackWriter(self._directory, provenances.keys()))
            inverter = stack.enter_context(BatchInverter(self._loaded.model))

            writable_jobs = []
            for job in jobs:
                try:
                    self._check_outputs(writer, job.input.name, provenances[job.input.name])
                    writable_jobs.append(job)
                except InputError as error:
                    yield error
            outcomes = inverter.invert_all(writable_jobs)
            for job, outcome in show_progress(outcomes, total=len(writable_jobs), unit=" inputs"):
                provenance = provenances[job.input.name]
                try:
                    if isinstance(outcome, InputError):
                        raise outcome
                    self._write_outputs(writer, inverter, job, provenance, outcome)
                    self.written_count += 1
                except InputError as error:
                    if error is outcome and job.input.is_optional:
                        logger.warning("skipped: %s", error)
                    else:
                        yield error
                    writer.invalidate(job.input.name, provenance)
                    self._directory.invalidate_file(job.input.name + PAGE_SUFFIX, provenance)
            errors = writer.commit()
        self.written_count -= len(errors)
        yield from errors

    def _check_outputs(self, writer: TrackWriter, key: str, provenance: Provenance) -> None:
        writer.check(key, provenance)
        if self._options.render_page:
            self._directory.check_file(key + PAGE_SUFFIX, provenance)

    def _write_outputs(
        self,
        writer: TrackWriter,
        inverter: BatchInverter,
        job: InversionJob,
        provenance: Provenance,
        track: Track,
    ) -> None:
        item = job.input
        if self._options.tract_variables:
            track = self._loaded.tract_variables(track, job.options.speaker)
        render_page = self._options.render_page
        page = render_page(job, inverter.get_recording(item), track) if render_page else None
        writer.write(item.name, provenance, track, partial(inverter.load_audio, item))
        if page is not None:
            self._directory.write_file(item.name, PAGE_SUFFIX, provenance, lambda f: f.write(page))

    def _build_provenance(self, job: InversionJob) -> Provenance:
        item = job.input
        paths = list_referenced_files(item.location) if item.is_from_script else [item.location]
        paths = [os.path.realpath(path) for path in paths if path]
        if len(paths) == 1 and not (item.is_from_script and item.location.endswith("|")):
            absolute_input = paths[0]
            relative_input = os.path.relpath(paths[0], self._directory.resolved_path)
        else:
            # The same command reads other audio when it is run in another directory.
            absolute_input = relative_input = f"{item.location} ({', '.join(paths) or Path.cwd()})"
        return replace(
            self._model_provenance,
            coordinate_frame=self._loaded.model.get_coordinate_frame(job.options.speaker).name,
            input=absolute_input,
            relative_input=relative_input,
            channel=item.channel,
            span=item.span,
        )


def list_input_files(jobs: Iterable[InversionJob]) -> Iterator[str]:
    """Yield the files that `jobs` read, which no output may replace."""
    for item in (job.input for job in jobs):
        yield from list_referenced_files(item.location) if item.is_from_script else [item.location]
