"""The structural changes to the HMM classes in format version 2."""

from pyaai.formats.dataclass_file import StoredObject

# By the class's name in format 2.
FIELD_RENAMES = {
    "FactorNormalizer": {"mean": "offset", "std": "scale"},
    "Gvp": {"passes": "pass_count"},
    "Polynomials": {"factors": "factor_count"},
}


def upgrade_hmm_objects(stored: StoredObject) -> None:
    """Upgrade `stored`, which has had the renames of `format_1` applied, in place."""
    for old_name, new_name in FIELD_RENAMES.get(stored.class_name, {}).items():
        if old_name in stored.fields:
            stored.fields[new_name] = stored.fields.pop(old_name)
    if stored.class_name == "MrTransforms":
        # Its normalizer stored an infinite range, so it never clipped.
        fields = stored.fields["normalizer"].fields
        stored.fields["normalizer"] = StoredObject(
            "Normalizer", {name: fields[name] for name in ("offset", "scale")}
        )
