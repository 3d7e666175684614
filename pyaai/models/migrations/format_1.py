"""The upgrade from format version 1 to 2."""

from pyaai.formats.dataclass_file import StoredObject

CLASS_RENAMES = {
    "Checkpoint": "PretrainedModelSpec",
    "Decoding": "DecodingOptions",
    "Design": "EnhancerConfig",
    "Extractor": "FeatureExtractor",
    "HeadShape": "HeadConfig",
    "Output": "SpeakerHead",
    "Scale": "Normalizer",
    "Scaling": "FactorNormalizer",
    "TrainingData": "TrainingMetadata",
}
# By the class's name in format 1.
FIELD_RENAMES = {
    "DnnEnhancer": {"design": "config"},
    "Extractor": {"shape": "head_config", "checkpoint": "pretrained"},
    "Gvp": {"scaling": "normalizer"},
    "HmmStats": {
        "visits": "occupancies",
        "stays": "self_loop_counts",
        "successions": "bigram_counts",
    },
    "HmmSystem": {"coupling": "cross_stream_model"},
    "MrTransforms": {"scaling": "normalizer"},
    "Network": {"input_scale": "input_normalizer", "output_scale": "output_normalizer"},
    "NetworkSystem": {"speaker_scales": "speaker_normalizers"},
    "Output": {"scale": "normalizer", "positions": "mean", "log_deviations": "log_std"},
    "Scale": {"unit": "scale"},
    "Scaling": {"deviation": "std", "lowest": "minimum", "highest": "maximum"},
    "Topology": {"stay": "self_loop_probs"},
    "TractReference": {"measured": "is_measured"},
    "TrainingData": {"tracts": "tract_references"},
}


def rename_class_and_fields(stored: StoredObject) -> None:
    """Give `stored` the class name and the field names of format 2."""
    renames = FIELD_RENAMES.get(stored.class_name, {})
    stored.fields = {renames.get(name, name): value for name, value in stored.fields.items()}
    stored.class_name = CLASS_RENAMES.get(stored.class_name, stored.class_name)
