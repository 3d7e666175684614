"""Running an exported encoder with onnxruntime, and the cache that holds the exports."""

import hashlib
import logging
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from pyaai.models.encoder.extractor import FeatureExtractor, Runner
from pyaai.utils.arrays import Matrix, Vector

CACHE_VARIABLE = "PYAAI_CACHE_DIR"
# An export is valid only for the code that defined its graph.
GRAPH_SOURCES = ("backbones", "conformer", "conformer_frontend", "network", "onnx_export")

log = logging.getLogger(__name__)


def get_cache_path(extractor: FeatureExtractor) -> Path:
    """Return the file that holds, or will hold, the export of `extractor`."""
    settings = extractor.pretrained.revision, extractor.layers, extractor.head_config
    digest = hashlib.sha256(repr(settings).encode())
    for _, array in sorted(extractor.weights.items()):
        digest.update(array.tobytes())
    for name in GRAPH_SOURCES:
        digest.update(Path(__file__).with_name(f"{name}.py").read_bytes())
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    directory = os.environ.get(CACHE_VARIABLE) or Path(user_cache, "pyaai")
    return Path(directory, "encoders", f"{digest.hexdigest()[:32]}.onnx")


def load_onnx_runner(path: Path) -> Runner | None:
    """Load the export in `path`. Return None if it is missing or damaged."""
    if not os.path.isfile(path):
        return None
    import onnxruntime

    options = onnxruntime.SessionOptions()
    # One window per thread is faster than splitting each product, and survives a fork.
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    try:
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    # onnxruntime's exceptions share no base class other than Exception.
    except Exception as error:
        log.warning("%s: the cached encoder cannot be loaded, so it is rebuilt (%s)", path, error)
        return None
    with suppress(OSError):
        path.touch()  # eviction removes the least recently used exports

    def forward(samples: Vector) -> Matrix:
        return session.run(None, {"samples": samples[None]})[0][0]

    return lambda windows: map_in_threads(forward, windows)


def map_in_threads(
    forward: Callable[[Vector], Matrix],
    windows: list[Vector],
    initializer: Callable[[], object] | None = None,
) -> list[Matrix]:
    """Apply `forward` to `windows` in a thread pool of OMP_NUM_THREADS, or one thread per core."""
    requested = os.environ.get("OMP_NUM_THREADS", "")
    available = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    thread_count = int(requested) if requested.isdecimal() else available
    with ThreadPoolExecutor(thread_count or 1, initializer=initializer) as pool:
        return list(pool.map(forward, windows))
