"""A model that is loaded and used in one process gives the same track in a worker process."""

import os
import sys
from pathlib import Path

import pytest

STORED = Path(__file__).parents[1] / "reliability/stored/format-1"
# Run as a script: a hang must not stop pytest, and `spawn` imports the main module again.
PROGRAM = """
import multiprocessing, sys, warnings
import numpy as np
import pyaai

warnings.simplefilter("ignore")
audio, *paths = sys.argv[1:]

def invert_inherited(index):
    return models[index].invert(audio)

if __name__ == "__main__":
    models = [pyaai.load_model(path) for path in paths]
    expected = [model.invert(audio).to_matrix() for model in models]
    for method in ("fork", "spawn"):
        with multiprocessing.get_context(method).Pool(1) as pool:
            for index, model in enumerate(models):
                calls = [pool.apply_async(model.invert, [audio])]
                if method == "fork":
                    calls.append(pool.apply_async(invert_inherited, [index]))
                for call in calls:
                    actual = call.get(timeout=120).to_matrix()
                    np.testing.assert_allclose(actual, expected[index], atol=0.1)
"""


@pytest.mark.parametrize(
    ("names", "encoder_family"),
    [
        ("hmm gvp mr-hmm triphones dnn mdn-bn-gvp dsp-se+dnn mt+dnn encoder probe", "whisper"),
        ("encoder-conformer", "conformer"),
    ],
)
def test_models_work_in_forked_and_spawned_workers(run_tool, tmp_path, names, encoder_family):
    pytest.importorskip("transformers")
    (tmp_path / "main.py").write_text(PROGRAM)
    paths = [STORED / f"{name}.aai" for name in names.split()]
    paths.append(STORED.with_name("format-2") / "streaming.aai")
    # The parent's thread pool is what a forked child can deadlock on.
    environment = os.environ | {"OMP_NUM_THREADS": "2"}
    environment["PYAAI_ENCODER_DIR"] = str(STORED / encoder_family)
    run_tool(sys.executable, tmp_path / "main.py", STORED / "speech.flac", *paths, env=environment)
