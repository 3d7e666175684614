"""From data directories to a calibrated encoder model."""

import dataclasses
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pyaai.errors import InputError, error_context
from pyaai.models.base import Model, TrainingMetadata
from pyaai.models.encoder.affine import Affine
from pyaai.models.encoder.extractor import FeatureExtractor
from pyaai.models.encoder.fine_tuning import FittedOutputs, TrainingData, fine_tune
from pyaai.models.encoder.options import (
    AVERAGE_SPEAKER,
    FRAME_RATE,
    SAMPLE_RATE,
    EncoderOptions,
    PretrainedOptions,
)
from pyaai.models.encoder.parallel_speech import append_average_targets
from pyaai.models.encoder.pretrained import PretrainedModelSpec
from pyaai.models.encoder.probe import fit_probe
from pyaai.models.encoder.speakers import build_reference_normalizer, fit_normalizers
from pyaai.models.encoder.system import EncoderSystem, SpeakerHead
from pyaai.models.encoder.unseen_speakers import fit_average_reference
from pyaai.signal.level import normalize_level
from pyaai.signal.mixing import NoiseBank
from pyaai.tables.datadir import DataDir
from pyaai.tables.keyed import read_keyed
from pyaai.training.calibration import fit_calibration_factors
from pyaai.training.utterances import TrainingUtterance, load_utterances, store_utterances
from pyaai.utils.arrays import Matrix


def train_encoder_model(
    name: str,
    train: DataDir,
    dev: DataDir,
    options: EncoderOptions,
    noises: NoiseBank | None = None,
    unlabeled: Sequence[TrainingUtterance] = (),
    start_model: Model | None = None,
) -> Model:
    """Train the system `name` on all speakers of `train`; choose the epoch and calibrate on `dev`.

    With `noises`, both sets are mixed with noise. `unlabeled` speech adds a consistency loss.
    The encoder model `start_model` gives the encoder, the architecture and the initial weights.
    """
    reference = options.reference_speaker or train.speakers[0]
    if reference not in (choices := [*train.speakers, AVERAGE_SPEAKER]):
        raise InputError(f"--reference-speaker must be one of {', '.join(choices)}")
    if unknown_speakers := set(dev.speakers) - set(train.speakers):
        raise InputError(
            f"{dev.path}: speaker {min(unknown_speakers)} is not in {train.path}, and so has no "
            "output; the development set needs other utterances of the training speakers"
        )
    start = _prepare_start(start_model, train.channels) if start_model else None
    if options.head == "linear" and (noises or unlabeled or start or options.parallel):
        raise InputError("--noise, --unlabeled, --parallel and --start need --head=temporal")
    if start:
        pretrained = start.extractor.pretrained
        options = _adopt_architecture(start.extractor, options)
    else:
        pretrained = PretrainedModelSpec.pin(
            options.pretrained.encoder, options.pretrained.revision
        )

    train_set, dev_set = (load_utterances(data, train.channels) for data in (train, dev))
    for data, utterances in ((train, train_set), (dev, dev_set)):
        _check_channels_have_values(data, utterances, train.channels)
    with error_context(train.path):
        normalizers = fit_normalizers(train_set)
    if options.parallel:
        groups = read_keyed(options.parallel)
        keys = [key for key, _ in train.waves()]
        train_set = append_average_targets(train_set, [groups.get(k, k) for k in keys], normalizers)
    if noises:
        dev_set = _add_noise(dev_set, noises, options)
    training_data = TrainingData(train_set, dev_set, normalizers, noises, unlabeled)
    if options.head == "linear":
        extractor = FeatureExtractor(pretrained, options.pretrained.layers)
        fitted = fit_probe(extractor, training_data, options)
    else:
        fitted = fine_tune(pretrained, training_data, options, start)

    heads = {
        speaker: SpeakerHead(normalizer, fitted.speakers[speaker], fitted.log_std)
        for speaker, normalizer in normalizers.items()
    }
    independent = SpeakerHead(
        build_reference_normalizer(normalizers, train.channels, reference),
        # With one speaker, that speaker's own output is the best estimate for anyone.
        fitted.independent if len(heads) > 1 else fitted.speakers[train.speakers[0]],
        fitted.log_std,
    )
    system = EncoderSystem(
        fitted.extractor, heads, independent, fitted.bottleneck, options.low_pass
    )
    if fitted.log_std:
        system = _calibrate(system, dev_set, options.training.device)
    metadata = TrainingMetadata.from_data_dir(train)
    metadata = replace(
        metadata,
        simulated=metadata.simulated or bool(start_model and start_model.training.simulated),
        narrow_band=metadata.narrow_band or options.accepts_telephone_band,
        reference_speaker=reference,
    )
    return fit_average_reference(Model(name, metadata, system), dev, options.training.device)


def _prepare_start(model: Model, channels: Sequence[str]) -> FittedOutputs:
    """Return the weights of `model`, with its outputs rearranged into `channels`.

    A channel that is new to the model starts with weights of zero.
    """
    system = model.inverter
    assert isinstance(system, EncoderSystem)
    if not (system.bottleneck and system.independent.log_std):
        raise InputError("--start needs a model with a temporal head, not a linear probe")
    matches = np.array(model.training.channels)[:, None] == np.array(channels)
    selection = Affine(matches.astype(np.float32), np.zeros(len(channels), np.float32))
    return FittedOutputs(
        system.extractor,
        {speaker: head.mean.compose(selection) for speaker, head in system.speakers.items()},
        system.independent.mean.compose(selection),
        system.independent.log_std.compose(selection),
        system.bottleneck,
    )


def _adopt_architecture(extractor: FeatureExtractor, options: EncoderOptions) -> EncoderOptions:
    for group in (options.pretrained, options.head_config):
        for field in dataclasses.fields(group):
            if (value := getattr(group, field.name)) != field.default:
                raise InputError(
                    f"--{field.name.replace('_', '-')}={value} conflicts with --start, which "
                    "fixes the architecture"
                )
    assert extractor.head_config
    pretrained = PretrainedOptions(layers=extractor.layers)
    return replace(options, pretrained=pretrained, head_config=extractor.head_config)


def _check_channels_have_values(
    data: DataDir, utterances: Sequence[TrainingUtterance], channels: Sequence[str]
) -> None:
    has_values = np.any([np.isfinite(item.ema).any(axis=0) for item in utterances], axis=0)
    if empty_channels := np.array(channels)[~has_values].tolist():
        raise InputError(
            f"{data.path}: no utterance has values for {', '.join(empty_channels)}; "
            "leave those channels out with data-subset"
        )


def _add_noise(
    utterances: Sequence[TrainingUtterance], noises: NoiseBank, options: EncoderOptions
) -> list[TrainingUtterance]:
    rng = np.random.default_rng(options.training.seed)

    def mix(utterance: TrainingUtterance) -> TrainingUtterance:
        if rng.random() >= options.augmentation.noise_fraction:
            return utterance
        noisy = noises.add_random_noise(utterance.samples, rng).noisy
        return replace(utterance, samples=normalize_level(noisy, SAMPLE_RATE))

    return store_utterances(map(mix, utterances))


def _calibrate(
    system: EncoderSystem, utterances: Sequence[TrainingUtterance], device: str
) -> EncoderSystem:
    speaker_errors: dict[str, list[Matrix]] = {speaker: [] for speaker in system.speakers}
    independent_errors = []
    for utterance, features in system.extractor.iter_utterances(utterances, device):
        head = system.speakers[utterance.speaker]
        inputs = features, utterance.get_targets(FRAME_RATE), system.low_pass
        speaker_errors[utterance.speaker].append(head.standardize_errors(*inputs))
        # The independent output is evaluated with each speaker's own mean and range.
        head = replace(system.independent, normalizer=head.normalizer)
        independent_errors.append(head.standardize_errors(*inputs))
    factors = fit_calibration_factors(speaker_errors)
    independent_factors = fit_calibration_factors({"all": independent_errors})["all"]
    return replace(
        system,
        speakers={name: head.scale_std(factors[name]) for name, head in system.speakers.items()},
        independent=system.independent.scale_std(independent_factors),
    )
