"""From a corpus's own layout to validated data directories."""
