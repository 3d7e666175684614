"""Inference for every system: audio in and tracks out, for files, batches and streams."""
