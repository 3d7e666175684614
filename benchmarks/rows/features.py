"""Audio to features, against Kaldi. Its dither is off, which makes it faster and repeatable."""

from benchmarks.inputs import Inputs, compute_max_difference
from benchmarks.peers import use_kaldi
from benchmarks.table import Comparison, check_agreement
from benchmarks.timing import Time, make_command, time_alternately

OUR_MFCC, KALDI_MFCC = "feat-mfcc scp:{0}", "compute-mfcc-feats --dither=0 scp:{0}"


def compare_mfcc(inputs: Inputs) -> list[Comparison]:
    ours, kaldi, outputs = _compare_commands(inputs, OUR_MFCC + " ark:{1}", KALDI_MFCC + " ark:{1}")
    work = f"`feat-mfcc`, {inputs.format_duration()}"
    return [Comparison(work, "compute-mfcc-feats", ours, kaldi, outputs)]


def compare_pipe(inputs: Inputs) -> list[Comparison]:
    cmvn = "--norm-vars=true --cmn-window=600 ark:- ark:-"
    ours, kaldi, outputs = _compare_commands(
        inputs,
        f"{OUR_MFCC} ark:- | feat-cmvn {cmvn} | feat-add-deltas ark:- ark:{{1}}",
        f"{KALDI_MFCC} ark:- | apply-cmvn-sliding --center=true {cmvn} |add-deltas ark:- ark:{{1}}",
    )
    work = f"MFCC, CMVN and deltas in a pipe, {inputs.format_duration()}"
    return [Comparison(work, "Kaldi's pipe", ours, kaldi, outputs)]


def _compare_commands(inputs: Inputs, our_line: str, kaldi_line: str) -> tuple[Time, Time, str]:
    use_kaldi()
    waves = inputs.get_corpus() / "wav.scp"
    archives = inputs.directory / "ours.ark", inputs.directory / "kaldi.ark"
    lines = make_command(our_line, waves, archives[0]), make_command(kaldi_line, waves, archives[1])
    ours, kaldi = time_alternately(*lines, rounds=2)
    difference = compute_max_difference(*archives)
    return ours, kaldi, check_agreement(difference < 0.05, f"within {difference:.1g}")
