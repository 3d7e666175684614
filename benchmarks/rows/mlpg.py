"""Parameter generation, against nnmnkwii with the same windows."""

import itertools
import warnings

import numpy as np

from benchmarks.inputs import Inputs, compute_max_difference, ensure_features
from benchmarks.peers import HERE, use_python_peers
from benchmarks.table import Comparison, check_agreement
from benchmarks.timing import make_program, time_alternately
from pyaai.signal.mlpg import generate_track
from pyaai.tables.reader import read_table
from pyaai.tables.writer import TableWriter

FUNCTION_UTTERANCES = 500
# nnmnkwii ignores the deltas near the ends, where we repeat the end frames.
EDGE_FRAMES = 50
TOLERANCE_MM = 0.01
VARIANCES = np.array([1, 0.1, 0.01], np.float32)


def compare_mlpg(inputs: Inputs) -> list[Comparison]:
    use_python_peers()
    with warnings.catch_warnings(action="ignore"):
        from nnmnkwii import paramgen

        from benchmarks.peer_programs.nnmnkwii_mlpg import WINDOWS

    data, rng = ensure_features(inputs.get_corpus()), np.random.default_rng(0)
    means, variances, actual, expected = (inputs.directory / f"mlpg.{n}.ark" for n in range(4))
    with TableWriter(f"ark:{means}") as mean_table, TableWriter(f"ark:{variances}") as table:
        for key, track in read_table(f"scp:{data}/targets.scp"):
            noise, spread = rng.random((2, *track.shape), dtype=np.float32)
            mean_table.write(key, track + noise - 0.5)
            table.write(key, (0.5 + spread) * VARIANCES.repeat(track.shape[1] // 3))

    tables = zip(read_table(f"ark:{means}"), read_table(f"ark:{variances}"), strict=True)
    pairs = [(m, v) for (_, m), (_, v) in itertools.islice(tables, FUNCTION_UTTERANCES)]
    functions = time_alternately(
        lambda: [generate_track(*pair) for pair in pairs],
        lambda: [paramgen.mlpg(*pair, WINDOWS) for pair in pairs],
        rounds=3,
    )
    ours, theirs = time_alternately(
        make_program("mlpg-gen", f"ark:{means}", f"ark:{variances}", f"ark:{actual}"),
        make_program(
            "python3", HERE / "peer_programs/nnmnkwii_mlpg.py", means, variances, expected
        ),
        rounds=2,
    )
    difference = compute_max_difference(actual, expected, EDGE_FRAMES)
    outputs = check_agreement(
        difference < TOLERANCE_MM, f"within {difference:.1g} mm away from the ends"
    )
    work = f"MLPG as a function, {len(pairs)} utterances"
    return [
        Comparison(work, "nnmnkwii", functions[0], functions[1], outputs),
        Comparison(
            f"`mlpg-gen`, {inputs.format_duration()}",
            "nnmnkwii, kaldiio",
            ours,
            theirs,
            outputs,
        ),
    ]
