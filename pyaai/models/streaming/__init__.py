"""The streaming system: a small causal network on mel features, run by onnxruntime."""
