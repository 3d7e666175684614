"""The changes to encoder models from format version 1 to 2."""

from pyaai.formats.dataclass_file import StoredObject


def move_reference_speaker(stored: StoredObject) -> None:
    """Move the reference speaker's name from the encoder system to the training metadata.

    An encoder that only supplies the factors of a GVP-HMM has no use for it.
    """
    for name, child in stored.fields.items():
        if isinstance(child, StoredObject) and child.class_name == "EncoderSystem":
            reference = child.fields.pop("reference")
            if name == "inverter" and stored.class_name == "Model":
                stored.fields["training"].fields["reference_speaker"] = reference
