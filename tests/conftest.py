import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).resolve().parent.parent

# Tools and steps find this checkout's programs, and the interpreter that runs the tests.
os.environ["PATH"] = os.pathsep.join(
    [str(ROOT / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]]
)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def run_tool():
    """Run a tool or a script. The result has bytes for stdout and text for stderr."""

    def run(name, *args, stdin=None, check=True, **options):
        command = [str(name), *map(str, args)]
        result = subprocess.run(command, input=stdin or b"", capture_output=True, **options)
        result.stderr = result.stderr.decode(errors="replace")
        assert "Traceback" not in result.stderr, result.stderr
        assert not check or result.returncode == 0, result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def shared():
    """Real recordings and third-party sample files, which cannot be distributed."""
    path = Path(os.environ.get("PYAAI_SHARED", ROOT.parent / "shared"))
    if not (path / "samples").is_dir():
        pytest.skip("no third-party samples; set PYAAI_SHARED to their directory")
    return path


@pytest.fixture(scope="session")
def kaldi():
    """The directory of Kaldi's programs."""
    program = shutil.which("compute-mfcc-feats", path=os.environ.get("KALDI_BIN"))
    if not program:
        pytest.skip("Kaldi is not on PATH; set KALDI_BIN to its programs' directory")
    return Path(program).parent


@pytest.fixture(scope="session")
def small_corpus(tmp_path_factory, run_tool):
    """train/, dev/ and test/ of two simulated speakers, with features. Tests must not modify it."""
    data = tmp_path_factory.mktemp("small corpus")
    sizes = ["--speakers", 2, "--train", 12, "--dev", 2, "--test", 2]
    run_tool(ROOT / "local/prepare_simulated.sh", *sizes, data)
    for name in ("train", "dev", "test"):
        run_tool(ROOT / "steps/make_feats.sh", "--nj", 1, data / name)
    return data


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """Return a function that gives the directory of a random three-layer encoder of a family."""
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    whisper = {"d_model": 32, "encoder_layers": 3, "decoder_layers": 1, "encoder_ffn_dim": 64}
    whisper |= {"encoder_attention_heads": 2, "decoder_attention_heads": 2, "init_std": 0.1}
    others = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2}
    others |= {"intermediate_size": 64, "conv_dim": [16] * 7, "num_conv_pos_embeddings": 16}

    def get_directory(family):
        path = tmp_path_factory.getbasetemp() / f"tiny {family}"
        if not path.exists():
            name, stable, _ = family.partition("-stable")
            sizes = (
                whisper if name == "whisper" else {**others, "do_stable_layer_norm": bool(stable)}
            )
            torch.manual_seed(0)
            config = transformers.AutoConfig.for_model(name, **sizes)
            transformers.AutoModel.from_config(config).save_pretrained(path)
        return path

    return get_directory


@pytest.fixture(scope="session")
def tiny_streaming_model(tmp_path_factory, run_tool, small_corpus):
    """Return the path of a briefly trained causal model of `small_corpus`."""
    path = tmp_path_factory.mktemp("streaming") / "tiny.aai"
    network = ["--width=32", "--hidden-units=48", "--dilations=1,2", "--bottleneck=16"]
    schedule = ["--epochs=2", "--epoch-steps=40", "--batch-size=4", "--crop-seconds=1"]
    schedule += ["--warmup-steps=5", "--learning-rate=0.01"]
    data = [small_corpus / "train", small_corpus / "dev"]
    run_tool("streaming-train", *network, *schedule, *data, path)
    return path
