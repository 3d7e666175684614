"""One pass of HMM training, against Kaldi with the same model, features, scales and beam."""

import numpy as np

from benchmarks.inputs import Inputs, ensure_features
from benchmarks.kaldi_model import export_to_kaldi
from benchmarks.peers import use_kaldi
from benchmarks.table import Comparison, check_agreement
from benchmarks.timing import make_command, run_shell, time_alternately
from pyaai.cli.hmm import HmmFile
from pyaai.tables.keyed import read_keyed
from pyaai.tables.kinds import ALIGNMENT
from pyaai.tables.reader import read_table

# The acoustic scale and beams are those of Kaldi's training scripts.
OURS = """cd {0}
hmm-align --acoustic-scale 0.1 --text-beam 10 --track-weight 1 --text {2}/text \\
  --targets scp:{2}/targets.scp --stats ours.acc {1} scp:{2}/feats.scp ark:ours.ali"""
KALDI = """cd {0}
gmm-align-compiled --acoustic-scale=0.1 --beam=10 --retry-beam=40 --transition-scale=1 \\
  --self-loop-scale=1 final.mdl ark:graphs.ark ark:joint.ark ark:kaldi.ali
gmm-acc-stats-ali final.mdl ark:joint.ark ark:kaldi.ali kaldi.acc"""


def compare_alignment(inputs: Inputs) -> list[Comparison]:
    use_kaldi()
    data, model, directory = (
        ensure_features(inputs.get_corpus()),
        inputs.get_hmm_model(),
        inputs.directory / "alignment",
    )
    hmm = HmmFile.load(str(model)).system.hmm
    if not (directory / "joint.ark").exists():
        directory.mkdir(exist_ok=True)
        export_to_kaldi(hmm, read_keyed(data / "text"), directory)
        run_shell(
            "feat-paste scp:{0}/feats.scp scp:{0}/targets.scp ark:{1}/joint.ark", data, directory
        )
    ours, kaldi = time_alternately(
        make_command(OURS, directory, model, data), make_command(KALDI, directory), rounds=2
    )

    run_shell("cd {}; ali-to-pdf final.mdl ark:kaldi.ali ark:kaldi.pdf", directory)
    theirs = dict(read_table(f"ark:{directory}/kaldi.pdf", ALIGNMENT))
    actual = read_table(f"ark:{directory}/ours.ali", ALIGNMENT)
    # Kaldi drops an utterance that its second beam cannot align. Its frames count as different.
    same = np.concatenate([states == theirs.get(key, -1) for key, states in actual]).mean()
    outputs = check_agreement(same > 0.95, f"same state in {same:.1%} of frames")
    size = f"{inputs.format_duration()}, {hmm.topology.state_count} senones"
    work = f"alignment and accumulation, {size}"
    against = "gmm-align-compiled, gmm-acc-stats-ali"
    return [Comparison(work, against, ours, kaldi, outputs)]
