"""Choosing what runs an encoder: onnxruntime in 8-bit integers, or torch."""

from pyaai.models.encoder.extractor import FeatureExtractor, Runner
from pyaai.models.encoder.onnx_runner import get_cache_path, load_onnx_runner
from pyaai.models.encoder.pretrained import require_encoder_extra


def create_runner(extractor: FeatureExtractor, device: str) -> Runner:
    """Load the network of `extractor` for `device`, which is "cpu" or "cuda".

    On a CPU, a full-size w2v-BERT is exported to ONNX at its first use. Later processes load the
    cached export, and import neither torch nor the hub's client.
    """
    cache_path = get_cache_path(extractor)
    if device == "cpu" and (runner := load_onnx_runner(cache_path)):
        return runner
    require_encoder_extra()
    from pyaai.models.encoder import onnx_export, torch_runner

    network = torch_runner.build_network(extractor)
    if device == "cpu" and onnx_export.is_exportable(network):
        return onnx_export.export_and_load(network, cache_path)
    return torch_runner.create_torch_runner(network, device)
