"""Training the adapters, the temporal network and every speaker's output together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from pyaai.models.encoder.affine import Affine
from pyaai.models.encoder.backbones import load_backbone
from pyaai.models.encoder.extractor import FeatureExtractor, run_in_windows
from pyaai.models.encoder.network import FeatureNetwork, Head, OutputLayers
from pyaai.models.encoder.options import FRAME_RATE, EncoderOptions
from pyaai.models.encoder.pretrained import PretrainedModelSpec
from pyaai.models.encoder.torch_runner import run_batches
from pyaai.signal.mixing import NoiseBank
from pyaai.training.augmentation import Augmenter
from pyaai.training.batches import prefetch_batches
from pyaai.training.crops import CropBatch, CropSampler
from pyaai.training.normalization import Normalizer
from pyaai.training.track_losses import compute_deviation_loss, compute_track_loss
from pyaai.training.trainer import get_training_device, make_autocast_context, train_module
from pyaai.training.utterances import TrainingUtterance
from pyaai.training.weights import export_weights, load_weights
from pyaai.utils.arrays import Matrix

STATISTICS_EXAMPLE_COUNT = 32
# Small, so that this loss does not dominate the clipped gradient norm.
DEVIATION_WEIGHT = 0.1
SHARED_LAYERS = ("bottleneck", "independent", "log_std")

Batch = tuple[CropBatch, CropBatch | None]


@dataclass(frozen=True)
class TrainingData:
    """The utterances and noises of one training, and each speaker's normalizer."""

    train: Sequence[TrainingUtterance]
    dev: Sequence[TrainingUtterance]
    normalizers: dict[str, Normalizer]
    noises: NoiseBank | None = None
    unlabeled: Sequence[TrainingUtterance] = ()


@dataclass(frozen=True)
class FittedOutputs:
    """An extractor, and maps from its features to z-scored positions and raw log deviations."""

    extractor: FeatureExtractor
    speakers: dict[str, Affine]
    independent: Affine
    log_std: Affine | None = None
    bottleneck: Affine | None = None


def fine_tune(
    pretrained: PretrainedModelSpec,
    data: TrainingData,
    options: EncoderOptions,
    start: FittedOutputs | None = None,
) -> FittedOutputs:
    """Train on `data`, from `start` if given, and keep the epoch with the least dev error."""
    task = FineTuningTask(pretrained, data, options)
    speakers = list(data.normalizers)
    if start:
        load_weights(task.head, start.extractor.weights)
        load_weights(task.outputs, _unfold_outputs(start, speakers))
    else:
        task.fit_input_statistics()
    train_module(
        task.trainable, task.iter_batches, task.compute_loss, task.validate, options.training
    )
    # Half precision halves the file, and is finer than the arithmetic of inference.
    weights = {
        name: array.astype(np.float16) if array.ndim > 1 else array
        for name, array in export_weights(task.head).items()
    }
    layers = options.pretrained.layers
    extractor = FeatureExtractor(pretrained, layers, options.head_config, weights)
    return _fold_outputs(extractor, task.outputs, speakers)


class FineTuningTask:
    """The modules in training, and the batches, loss and validation that the trainer calls."""

    def __init__(
        self, pretrained: PretrainedModelSpec, data: TrainingData, options: EncoderOptions
    ) -> None:
        self.data, self.options = data, options
        self.device = get_training_device(options.training)
        self.sampler = CropSampler(data.train, options.crops, FRAME_RATE)
        self.unlabeled_sampler = CropSampler(data.unlabeled, options.crops, FRAME_RATE)
        self.augmenter = Augmenter(options.augmentation, data.noises).to(self.device)
        self.track_loss = partial(
            compute_track_loss,
            correlation_weight=options.loss.correlation_weight,
            delta_weight=options.loss.delta_weight,
        )
        self.speaker_indices = {speaker: index for index, speaker in enumerate(data.normalizers)}

        backbone = load_backbone(pretrained, options.pretrained.layers)
        backbone.prepare_for_device(self.device)
        scales = np.array([normalizer.scale for normalizer in data.normalizers.values()])
        torch.manual_seed(options.training.seed)
        self.head = Head(backbone, options.head_config)
        for adapter, layer in self.head.adapted_layers:
            adapter.attach(layer)
        self.network = FeatureNetwork(backbone, self.head)
        self.outputs = OutputLayers(options.head_config, *scales.shape)
        self.trainable = nn.ModuleList([self.head, self.outputs]).to(self.device)
        # The score is a mean of RMSEs in mm, to which a channel adds in proportion to its range.
        self.channel_weights = self._to_device(np.nan_to_num(scales / np.nanmean(scales))[:, None])

    def fit_input_statistics(self) -> None:
        rng = np.random.default_rng(self.options.training.seed)
        samples = self._to_device(self.sampler.draw_batch(rng, STATISTICS_EXAMPLE_COUNT).samples)
        with torch.no_grad(), make_autocast_context(self.device):
            self.head.fit_input_statistics(self.network.backbone(self.augmenter(samples)))

    def iter_batches(self, rng: np.random.Generator) -> Iterator[Batch]:
        options = self.options.training
        step_count = options.get_epoch_steps(self.sampler.crops_per_pass)
        draw = partial(
            _draw_batch, self.data, self.sampler, self.unlabeled_sampler, options.batch_size
        )
        return prefetch_batches(draw, step_count, rng, options)

    def compute_loss(self, batch: Batch) -> Tensor:
        labeled, unlabeled = batch
        samples, targets = self._to_device(labeled.samples), self._to_device(labeled.targets)
        targets, shared_targets = targets[:, :, 0], targets[:, :, -1]
        speakers = self._to_device(np.array([self.speaker_indices[s] for s in labeled.speakers]))
        if unlabeled:
            samples = torch.cat([samples, self._to_device(unlabeled.samples)])
        features, count = self.network(self.augmenter(samples)), len(speakers)
        specific, independent, log_std = self.outputs(features[:count], speakers)
        options, weights = self.options.loss, self.channel_weights[speakers]
        loss = (
            self.track_loss(specific, targets, weights)
            + self.track_loss(independent, shared_targets, weights) * options.independent_weight
            + compute_deviation_loss(specific, log_std, targets) * DEVIATION_WEIGHT
        )
        if unlabeled:
            consistency = self._compute_consistency_loss(samples[count:], features[count:])
            loss = loss + options.consistency_weight * consistency
        return loss

    def _compute_consistency_loss(self, clean_samples: Tensor, features: Tensor) -> Tensor:
        """Compare the independent output for augmented speech with that for the clean speech."""
        speakers = torch.zeros(len(features), dtype=torch.long, device=self.device)
        # Autocast would cache the weights that it casts here, without their gradients.
        dtype, is_enabled = torch.bfloat16, torch.is_autocast_enabled(self.device.type)
        with torch.no_grad(), torch.autocast(self.device.type, dtype, is_enabled, False):
            self.head.eval()
            targets = self.outputs(self.network(clean_samples), speakers)[1]
            self.head.train()
        weights = self.channel_weights.mean(dim=0)
        predictions = self.outputs(features, speakers)[1]
        return self.track_loss(predictions, targets, weights)

    def validate(self) -> float:
        """Return the development set's RMSE in mm, averaged over the channels."""
        runner = partial(run_batches, self.network, device=self.device)
        features = run_in_windows(runner, (utterance.samples for utterance in self.data.dev))
        errors = []
        for utterance, matrix in zip(self.data.dev, features, strict=True):
            speaker = self._to_device(np.array([self.speaker_indices[utterance.speaker]]))
            predictions = self.outputs(self._to_device(matrix)[None], speaker)[0][0].cpu().numpy()
            positions = self.data.normalizers[utterance.speaker].denormalize(predictions)
            errors.append(positions - utterance.get_targets(FRAME_RATE))
        squares = np.ma.masked_invalid(np.concatenate(errors) ** 2)
        return float(np.ma.sqrt(squares.mean(axis=0)).mean())

    def _to_device(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array).to(self.device, non_blocking=True)


def _draw_batch(
    data: TrainingData,
    sampler: CropSampler,
    unlabeled_sampler: CropSampler,
    batch_size: int,
    _index: int,
    rng: np.random.Generator,
) -> Batch:
    """Draw labelled crops with z-scored targets, and half as many unlabelled crops, if any."""
    labeled = sampler.draw_batch(rng, batch_size)
    normalizers = [data.normalizers[speaker] for speaker in labeled.speakers]
    # The targets have one set of channels, or two if the speakers' average is appended.
    sets = labeled.targets.reshape(*labeled.targets.shape[:2], -1, len(normalizers[0].scale))
    targets = np.stack(list(map(Normalizer.normalize, normalizers, sets)))
    unlabeled = unlabeled_sampler.draw_batch(rng, (batch_size + 1) // 2) if data.unlabeled else None
    return labeled._replace(targets=targets), unlabeled


def _fold_outputs(
    extractor: FeatureExtractor, outputs: OutputLayers, speakers: Sequence[str]
) -> FittedOutputs:
    """Fold the bottleneck into each output, so that all of them read the same features."""
    arrays = export_weights(outputs)
    bottleneck, independent, log_std = (
        Affine(arrays[f"{name}.weight"].T, arrays[f"{name}.bias"]) for name in SHARED_LAYERS
    )
    differences = map(Affine, arrays["differences"], arrays["offsets"][:, 0])
    specific = {
        speaker: bottleneck.compose(independent + difference)
        for speaker, difference in zip(speakers, differences, strict=True)
    }
    return FittedOutputs(extractor, specific, bottleneck.compose(independent), log_std, bottleneck)


def _unfold_outputs(fitted: FittedOutputs, speakers: Sequence[str]) -> dict[str, Matrix]:
    """Invert `_fold_outputs`. A speaker that `fitted` lacks starts from the independent output."""
    assert fitted.bottleneck
    assert fitted.log_std
    independent = fitted.independent.factor_out(fitted.bottleneck)
    specific = [
        fitted.speakers.get(speaker, fitted.independent).factor_out(fitted.bottleneck)
        for speaker in speakers
    ]
    arrays: dict[str, Matrix] = {
        "differences": np.stack([affine.weights - independent.weights for affine in specific]),
        "offsets": np.stack([affine.bias - independent.bias for affine in specific])[:, None],
    }
    layers = fitted.bottleneck, independent, fitted.log_std
    for name, affine in zip(SHARED_LAYERS, layers, strict=True):
        arrays |= {f"{name}.weight": affine.weights.T, f"{name}.bias": affine.bias}
    return arrays
