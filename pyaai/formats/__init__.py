"""Readers and writers of audio, EMA, label and model files."""
