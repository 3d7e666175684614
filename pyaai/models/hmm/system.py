"""Inversion with an HMM, MR-HMM or GVP-HMM: align, generate, realign, and generate again."""

import functools
from dataclasses import dataclass, field

import numpy as np

from pyaai.errors import InputError
from pyaai.formats.audio import Audio
from pyaai.models.base import InversionOptions, Prediction
from pyaai.models.hmm.factors import FactorSource, compute_factors
from pyaai.models.hmm.gaussians import EmissionScores, Gaussians, find_complete_frames
from pyaai.models.hmm.graphs import Graph, build_loop_graph, build_transcript_graph
from pyaai.models.hmm.gvp import Gvp, predict_gaussians
from pyaai.models.hmm.multiple_regression import MrTransforms
from pyaai.models.hmm.options import DecodingOptions, GenerationOptions
from pyaai.models.hmm.pauses import boost_silence, find_long_pauses
from pyaai.models.hmm.posteriors import get_entry_frames, slice_posterior
from pyaai.models.hmm.search import run_forward_backward, run_viterbi
from pyaai.models.hmm.two_stream import Hmm
from pyaai.signal.deltas import add_deltas
from pyaai.signal.frontend import Frontend
from pyaai.signal.mlpg import STREAM_COUNT, generate_track
from pyaai.signal.smoothing import apply_low_pass
from pyaai.tables.kinds import Posterior
from pyaai.utils.arrays import Matrix, Vector

MAX_SCORE_TABLE_SIZE = 250_000_000
# Predicting in blocks bounds the memory that the posterior's entries take.
FRAMES_PER_PREDICTION_BLOCK = 4096


PLAIN_MLPG = GenerationOptions(low_pass=0.0, delta_weight=1.0)


@dataclass(frozen=True)
class HmmSystem:
    """A two-stream HMM, optionally with a dependency between its streams.

    Attributes:
        frontend: The acoustic feature extractor.
        hmm: The states and their Gaussians.
        decoding: The options for finding the states.
        cross_stream_model: The polynomials of a GVP-HMM, or the transforms of an MR-HMM.
        auxiliary: Whether a GVP-HMM's factors are other than the acoustic features.
        factor_source: The network that computes auxiliary factors from audio.
        generation: The options for generating tracks. Files of format 1 have None, which means
            `PLAIN_MLPG`.
    """

    frontend: Frontend
    hmm: Hmm
    decoding: DecodingOptions = field(default_factory=DecodingOptions)
    cross_stream_model: Gvp | MrTransforms | None = None
    auxiliary: bool = False
    factor_source: FactorSource | None = None
    generation: GenerationOptions | None = None

    @property
    def has_speaker_outputs(self) -> bool:
        return False

    @property
    def sample_rate(self) -> int:
        return self.frontend.sample_rate

    @property
    def effective_generation(self) -> GenerationOptions:
        return self.generation or PLAIN_MLPG

    @property
    def coefficients_per_state(self) -> int:
        """The average number of mean coefficients of a state, as the paper's tables count them."""
        count = self.hmm.articulatory.means.size
        if isinstance(self.cross_stream_model, MrTransforms):
            count = self.cross_stream_model.blocks.size
        elif self.cross_stream_model:
            count = self.cross_stream_model.mean.packed.size
        return round(count / self.hmm.topology.state_count)

    def invert(self, samples: Vector, options: InversionOptions) -> Prediction:
        """Invert (samples,) level-normalized audio, with the transcript in `options` if any."""
        features = self.frontend.compute_features(samples)
        times = self.frontend.get_frame_times(len(features))
        factors = self._compute_auxiliary_factors(samples, times) if self.auxiliary else features
        track = self.generate(features, factors, self.align(features, options.text))
        if options.realign:
            posterior = self.align(features, options.text, add_deltas(track), factors)
            track = self.generate(features, factors, posterior)
        return Prediction(times, track)

    def align(
        self,
        features: Matrix,
        text: str | None = None,
        targets: Matrix | None = None,
        factors: Matrix | None = None,
    ) -> Posterior:
        """Return the state posteriors of one utterance.

        Args:
            features: (frames, dimensions) acoustic features.
            text: The transcript for forced alignment. Without it, any unit can follow any other.
            targets: A measured or generated track with deltas, to score along with the features.
            factors: A GVP-HMM's (frames, N) factors, if they are not the features.
        """
        topology, decoding = self.hmm.topology, self.decoding
        graph = self._loop_graph if text is None else build_transcript_graph(topology, text)
        if len(features) * len(graph.states) > MAX_SCORE_TABLE_SIZE:
            raise InputError(
                f"{len(features)} frames are too many to align at once, and the limit is "
                f"{MAX_SCORE_TABLE_SIZE // len(graph.states)}; cut the audio into segments"
            )
        factors = features if factors is None else factors
        scores = self._compute_scores(graph, features, targets, factors)
        beam = decoding.text_beam
        if text is None:
            beam = decoding.loop_beam if topology.lexicon else decoding.beam
            if isinstance(scores, EmissionScores):
                # So many states are within the beam that one matrix product is faster.
                scores = scores.compute_table(graph.states)
        if decoding.posteriors:
            return run_forward_backward(graph, scores, beam, decoding.acoustic_scale)
        return Posterior.from_alignment(run_viterbi(graph, scores, beam, decoding.acoustic_scale))

    def predict(self, factors: Matrix, posterior: Posterior) -> tuple[Matrix, Matrix]:
        """Return the (frames, 3 * channels) means in mm and variances in mm² that MLPG takes.

        `factors` is (frames, N) and `posterior` weights the states. The generation options are
        already applied, so `generate_track` of the result is the model's track.
        """
        gvp = self.cross_stream_model
        if isinstance(gvp, MrTransforms):
            raise InputError("an MR-HMM has no per-channel Gaussians; use hmm-generate")
        shape = len(posterior), self.hmm.articulatory.dimension
        means, variances = np.empty(shape, np.float32), np.empty(shape, np.float32)
        _check_every_frame_has_a_state(posterior)
        for start in range(0, len(posterior), FRAMES_PER_PREDICTION_BLOCK):
            frames = slice(start, start + FRAMES_PER_PREDICTION_BLOCK)
            block = slice_posterior(posterior, frames)
            means[frames], variances[frames] = (
                predict_gaussians(gvp, factors[frames], block)
                if gvp
                else self.hmm.articulatory.predict(block)
            )
        variances *= self._get_variance_scales()
        if cutoff := self.effective_generation.low_pass:
            for stream in np.hsplit(means, STREAM_COUNT):
                stream[:] = apply_low_pass(stream, cutoff, self._frame_rate)
            # MLPG multiplies the means by the precisions, which adds their bandwidths. The
            # logarithm keeps the variances positive despite the filter's negative taps.
            for stream in np.hsplit(variances, STREAM_COUNT):
                stream[:] = np.exp(apply_low_pass(np.log(stream), cutoff / 2, self._frame_rate))
        return means, variances

    def generate(self, features: Matrix, factors: Matrix, posterior: Posterior) -> Matrix:
        """Return the most likely (frames, channels) track, in mm.

        An MR-HMM uses the (frames, dimensions) `features`, and a GVP-HMM the (frames, N) `factors`.
        `posterior` weights the states.
        """
        if not isinstance(self.cross_stream_model, MrTransforms):
            return generate_track(*self.predict(factors, posterior))
        _check_every_frame_has_a_state(posterior)
        stream = self.hmm.articulatory
        prior = Gaussians(stream.means, stream.variances * self._get_variance_scales())
        track = self.cross_stream_model.generate_track(prior, features, posterior)
        cutoff = self.effective_generation.low_pass
        return apply_low_pass(track, cutoff, self._frame_rate) if cutoff else track

    def describe(self) -> dict[str, object]:
        """Return the system's sizes and settings, for display only."""
        topology, model = self.hmm.topology, self.cross_stream_model
        description: dict[str, object] = {"states": topology.state_count}
        description["phones"] = "none (discovered states)"
        if topology.lexicon:
            description["phones"] = " ".join(topology.units)
            description["transcripts"] = "phones" if topology.has_phone_transcripts else "words"
        if isinstance(model, MrTransforms):
            description["transform blocks"] = len(model.blocks)
        elif model:
            kind = "auxiliary" if self.auxiliary else "acoustic"
            description["factors"] = f"{model.mean.factor_count} {kind}"
            description["mean order"] = model.orders.order
            description["variance order"] = model.orders.variance_order
            description["shared coefficients"] = np.count_nonzero(model.mean.shared)
        cutoff = self.effective_generation.low_pass
        description["low-pass filter"] = f"{cutoff:g} Hz" if cutoff else "none"
        return description | {"coefficients per state": self.coefficients_per_state}

    @functools.cached_property
    def _loop_graph(self) -> Graph:
        return build_loop_graph(self.hmm.topology)

    @property
    def _frame_rate(self) -> float:
        return 1000 / self.frontend.frame_shift

    def _get_variance_scales(self) -> Vector:
        """Return the (3 * channels,) multipliers of the variances that weight the deltas."""
        scales = np.full(
            self.hmm.articulatory.dimension, 1 / self.effective_generation.delta_weight
        )
        scales[: len(scales) // STREAM_COUNT] = 1
        return scales

    def _compute_scores(
        self, graph: Graph, features: Matrix, targets: Matrix | None, factors: Matrix
    ) -> EmissionScores | Matrix:
        """Interpolate the acoustic log-likelihood with the joint one of equation 1, 2 or 3."""
        hmm, track_weight, ones = self.hmm, self.decoding.track_weight, np.ones(len(features))
        model = None if targets is None else self.cross_stream_model
        if targets is None or isinstance(model, Gvp):
            scores = hmm.acoustic_stream.compute_scores([features], [ones])
        else:
            target_weights = track_weight * find_complete_frames(targets)
            stream_weights = [ones - target_weights if model else ones, target_weights]
            scores = hmm.both_streams.compute_scores([features, targets], stream_weights)
        pauses = find_long_pauses(hmm, features, self._frame_rate) if hmm.topology.lexicon else []
        if not (model or pauses):
            return scores

        table = scores.compute_table(graph.states)
        if model and targets is not None:
            rows = find_complete_frames(targets)
            inputs = factors if isinstance(model, Gvp) else features
            conditional = model.compute_log_likelihoods(inputs[rows], targets[rows], graph.states)
            table[rows] += track_weight * conditional
        for pause in pauses:
            boost_silence(hmm, graph.states, table[pause])
        return table

    def _compute_auxiliary_factors(self, samples: Vector, times: Vector) -> Matrix:
        if self.factor_source is None:
            raise InputError(
                "the model's factors cannot be computed from audio; give them to hmm-generate, "
                "or train with gvp-hmm-init --factor-model"
            )
        return compute_factors(self.factor_source, Audio(samples, self.sample_rate), times)


def _check_every_frame_has_a_state(posterior: Posterior) -> None:
    totals = np.bincount(get_entry_frames(posterior), posterior.weights, len(posterior))
    if not totals.all():
        raise InputError(f"frame {np.argmin(totals)} has no state")
