"""The body of aai-invert, which joins `pyaai.inference` to the pages of `pyaai.report`."""

import argparse
from functools import partial

from pyaai.cli.tool import log_info, log_summary
from pyaai.errors import InputError, error_context
from pyaai.formats.audio import Recording
from pyaai.formats.track import Track
from pyaai.inference.api import SIMULATED_WARNING, LoadedModel
from pyaai.inference.batch import InversionJob
from pyaai.inference.inputs import get_source_path, list_inputs, read_speakers, read_transcripts
from pyaai.inference.outputs import OutputDirectory
from pyaai.inference.runner import InversionRun, OutputOptions, list_input_files
from pyaai.models.base import InversionOptions, Model, load_model, resolve_model_path


def invert_inputs(args: argparse.Namespace) -> None:
    """Run aai-invert with the parsed `args`. Raise InputError at the end if any input failed."""
    model = load_model(args.model)
    if model.training.simulated:
        log_info(f"warning: {SIMULATED_WARNING}")
    with error_context(args.model):
        model.check_speaker(args.speaker)
    jobs = _build_jobs(args, model)
    with error_context(args.model):
        loaded = LoadedModel(model, args.device)
    if len(speakers := model.selectable_speakers) > 1 and not (args.speaker or args.utt2spk):
        frame_name = model.get_coordinate_frame().name
        frame = f"the coordinate frame {frame_name!r}" if frame_name else "an average frame"
        log_info(
            f"no --speaker ({', '.join(speakers)}), so the tracks are in {frame}, "
            "not in the talker's own millimetres"
        )

    input_paths = [str(resolve_model_path(args.model)), *map(get_source_path, args.audio)]
    input_paths += [
        *filter(None, (args.text, args.utt2spk, args.segments)),
        *list_input_files(jobs),
    ]
    directory = OutputDirectory(args.out_dir, input_paths, args.overwrite)
    renderer = partial(_render_page, model, args.model) if args.view else None
    options = OutputOptions(args.format, args.tract_variables, renderer)
    run, failure_count = InversionRun(loaded, args.model, directory, options), 0
    for error in run.execute(jobs):
        log_info(f"error: {error}")
        failure_count += 1
    log_summary(run.written_count, detail=f"in {args.out_dir}")
    if failure_count:
        raise InputError(f"{failure_count} of {len(jobs)} failed; see above")


def _build_jobs(args: argparse.Namespace, model: Model) -> list[InversionJob]:
    inputs = list_inputs(args.audio, args.segments, args.channel)
    texts = read_transcripts(args.text, inputs) if args.text else {}
    speakers = (
        read_speakers(args.utt2spk, inputs, model.selectable_speakers) if args.utt2spk else {}
    )
    shared_options = args.realign, args.check_bandwidth, args.device, args.source_features
    jobs = []
    for item in inputs:
        speaker, text = speakers.get(item.name, args.speaker), texts.get(item.name)
        jobs.append(InversionJob(item, InversionOptions(speaker, text, *shared_options)))
    return jobs


def _render_page(
    model: Model, model_name: str, job: InversionJob, recording: Recording, track: Track
) -> bytes:
    from pyaai.report.recording import format_model_name, render_recording_page

    frame = model.get_coordinate_frame(job.options.speaker)
    return render_recording_page(
        *(job.input.name, recording, job.input.channel, job.input.span, track),
        model_name=format_model_name(model_name, model.system),
        coordinate_frame=frame.name,
        reference=frame.tract_reference,
        simulated=model.training.simulated,
    )
