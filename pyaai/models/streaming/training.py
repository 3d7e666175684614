"""From data directories, and optionally a teacher, to a streaming model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from pyaai.errors import InputError, format_name_list
from pyaai.models.base import Model, TrainingMetadata
from pyaai.models.streaming.dataset import build_dataset
from pyaai.models.streaming.fitting import fit_network
from pyaai.models.streaming.network import CausalNetwork
from pyaai.models.streaming.options import StreamingOptions
from pyaai.models.streaming.system import StreamingSystem
from pyaai.models.streaming.teacher import Teacher
from pyaai.models.streaming.tracing import trace_graph
from pyaai.signal.mixing import NoiseBank
from pyaai.tables.datadir import DataDir
from pyaai.training.trainer import get_training_device
from pyaai.training.utterances import TrainingUtterance, load_unlabeled_utterances, load_utterances
from pyaai.training.weights import export_weights


def train_streaming_model(
    train: DataDir,
    dev: DataDir,
    options: StreamingOptions,
    *,
    teacher: Teacher | None = None,
    unlabeled_path: str | None = None,
    noises: NoiseBank | None = None,
    system_name: str = "streaming",
) -> Model:
    """Train one causal network on all speakers of `train`.

    Args:
        train: Audio with EMA. A speaker may lack some channels.
        dev: Other utterances of the training speakers, to select the epoch and to calibrate.
        options: The architecture, the augmentation and the schedule.
        teacher: A model to distil. The student takes its channels and coordinate frame.
        unlabeled_path: A data directory or a directory of audio files, for `teacher` to label.
        noises: Recordings at 16 kHz to mix into the training audio.
        system_name: The name that the model file records.
    """
    get_training_device(options.training)
    _check_inputs(train, dev, options, teacher, unlabeled_path)
    metadata = _build_metadata(train, options, teacher)
    speakers, channels = tuple(sorted(metadata.speakers)), metadata.channels
    # The graph does not depend on the weights, and a failure now loses no training time.
    graph = trace_graph(options.network, len(speakers) + 1, len(channels))
    torch.manual_seed(options.training.seed)
    network = CausalNetwork(options.network, len(speakers) + 1, len(channels))

    train_utterances, dev_utterances = (load_utterances(data, channels) for data in (train, dev))
    # A teacher provides the channels that no speaker has, but each set must have some EMA.
    for data, utterances in (train, train_utterances), (dev, dev_utterances):
        missing = _find_missing_channels(utterances, channels)
        if len(missing) == len(channels) or (missing and not teacher):
            raise InputError(f"{data.path}: no utterance has values of {format_name_list(missing)}")
    unlabeled = load_unlabeled_utterances(unlabeled_path) if unlabeled_path else []
    dataset = build_dataset(
        train_utterances, dev_utterances, unlabeled, teacher, metadata.reference_speaker
    )
    # These hold temporary files, of which the dataset has its own copy.
    del train_utterances, dev_utterances, utterances, unlabeled
    fit_network(network, dataset, options, noises)
    system = StreamingSystem(options.network, speakers, export_weights(network), graph)
    return Model(system_name, metadata, system)


def _check_inputs(
    train: DataDir,
    dev: DataDir,
    options: StreamingOptions,
    teacher: Teacher | None,
    unlabeled_path: str | None,
) -> None:
    if unlabeled_path and not teacher:
        raise InputError("--unlabeled needs --teacher, the model that labels the audio")
    if teacher and options.reference_speaker:
        raise InputError("--reference-speaker conflicts with --teacher, which fixes the frame")
    if options.reference_speaker not in ("", *train.speakers):
        raise InputError(
            f"--reference-speaker={options.reference_speaker} is not a speaker of {train.path}, "
            f"which has {format_name_list(train.speakers)}"
        )
    if unknown_speakers := set(dev.speakers) - set(train.speakers):
        raise InputError(
            f"{dev.path}: speaker {min(unknown_speakers)} is not in {train.path}; the development "
            "set must hold other utterances of the training speakers"
        )


def _build_metadata(
    train: DataDir, options: StreamingOptions, teacher: Teacher | None
) -> TrainingMetadata:
    metadata = TrainingMetadata.from_data_dir(train)
    narrow_band = metadata.narrow_band or options.augmentation.telephone > 0
    if not teacher:
        reference = options.reference_speaker or train.speakers[0]
        return replace(metadata, narrow_band=narrow_band, reference_speaker=reference)
    frame = teacher.model.get_coordinate_frame()
    references = dict(metadata.tract_references)
    if frame.tract_reference:
        references[frame.name] = frame.tract_reference
    return replace(
        metadata,
        channels=teacher.model.training.channels,
        simulated=metadata.simulated or teacher.model.training.simulated,
        narrow_band=narrow_band,
        tract_references=references,
        reference_speaker=frame.name,
    )


def _find_missing_channels(
    utterances: Sequence[TrainingUtterance], channels: Sequence[str]
) -> list[str]:
    is_missing = np.ones(len(channels), bool)
    for utterance in utterances:
        is_missing &= np.isnan(utterance.ema).all(axis=0)
    return [name for name, missing in zip(channels, is_missing, strict=True) if missing]
