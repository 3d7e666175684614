"""The recipe gives the same models and tracks however its jobs are split and run."""

import subprocess

import numpy as np
from safetensors.numpy import load_file

from pyaai.tables.reader import read_table

JOB_OPTIONS = {
    "one": ["--nj", "1"],
    "seven": ["--nj", "7"],
    "slurm": ["--nj", "3", "--cmd", "slurm.sh"],
}


def test_hmm_and_gvp_results_do_not_depend_on_the_jobs(root, tmp_path):
    (overrides := tmp_path / "overrides").mkdir()
    (overrides / "states.conf").write_text("--passes=1\n")
    recipe = [root / "egs/mandarin_ema/run.sh", "--systems", "gvp-p2", "--sentences", "14"]
    recipe += ["--use-text", "false", "--overrides", overrides]
    work_dirs = {name: tmp_path / f"{name} 'a' $b 舌" for name in JOB_OPTIONS}
    processes = [
        subprocess.Popen([*recipe, *JOB_OPTIONS[name], "--work", work_dirs[name]])
        for name in JOB_OPTIONS
    ]
    assert [process.wait() for process in processes] == [0, 0, 0]

    one, *others = work_dirs.values()
    assert len(list(others[0].glob("exp/gvp-p2/sim1/log/acc.gvp.*.log"))) == 7
    for other in others:
        for system in ("states", "gvp-p2"):
            expected, actual = (
                load_file(w / "exp" / system / "sim1/final.aai") for w in (one, other)
            )
            assert expected.keys() == actual.keys()
            for name, array in expected.items():
                np.testing.assert_allclose(actual[name], array, rtol=1e-4, atol=1e-5, err_msg=name)
        expected, actual = (
            np.vstack([m for _, m in read_table(f"scp:{w}/exp/gvp-p2/sim1/test/tracks.scp")])
            for w in (one, other)
        )
        print(f"{other.name}: tracks differ by at most {np.abs(expected - actual).max():.1g} mm")
        np.testing.assert_allclose(actual, expected, atol=1e-3)
